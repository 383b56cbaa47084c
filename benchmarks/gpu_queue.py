"""Everything that needs a GPU, most valuable first, for a machine that is rented by the minute.

    bash benchmarks/gpu_figures.sh --minutes 30 --data DATA --results RESULTS

It stops cleanly before the time is up, and the same command goes on from there.
"""

import argparse
import io
import multiprocessing
import os
import runpy
import sys
import tarfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from xml.etree import ElementTree

STARTED = monotonic()  # the imports take a minute on a fresh machine
ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # or a library that asks for a GPU would spoil CUDA for the forks

# Every job is forked from here, and so starts without importing.
import matplotlib.figure  # noqa: F401
import psutil
import sklearn.datasets  # noqa: F401

import noisyzoo.runs.commands  # noqa: F401
from noisyzoo.core.files import write_bytes
from noisyzoo.core.hardware import usable_cores
from noisyzoo.data.benchmarks import BENCHMARKS
from noisyzoo.data.benchmarks.cifar import Cifar

SECONDS_TO_STOP = 25
SMALL_RESULTS = ("log.txt", "run/results.json", "run/metrics.jsonl", "run/config.json")
WEIGHTS = "run/model.safetensors"
PIECE_BYTES = 16 * 2**20
REHEARSAL = ("--device", "cpu", "--set", "model=small_cnn", "--set", "model.width=4")


@dataclass(frozen=True)
class Job:
    part: str
    name: str
    command: str  # `train RECIPE ...`, `speed WHAT ...` or `proof`
    needs_seconds: int = 15  # a run can resume, so it is worth starting whenever it can take a few steps


QUEUE = [
    Job("tests", "proof", "proof", 90),
    Job("checkpoints", "complementary_cifar10", "train complementary_cifar10"),
    Job("checkpoints", "foci_cifar10", "train foci_cifar10 --set compile=on"),
    Job("speed", "speed_loop", "speed loop", 180),
    Job("speed", "speed_strategies", "speed strategies --set compile=off --steps 50", 60),
    Job("speed", "speed_jpeg", "speed jpeg --set compile=off --steps 200", 60),
    Job("speed", "speed_samples", "speed samples --steps 100", 30),
    Job("table", "foci_cifar100", "train foci_cifar100 --set compile=on"),
    Job("table", "ce_cifar10", "train ce_cifar10 --set compile=on"),
    Job("table", "ce_cifar100", "train ce_cifar100 --set compile=on"),
    Job("table", "foci_cifar100_equal", "train foci_cifar100 --set compile=on --set weighting=equal"),
    Job("table", "foci_cifar100_eval", "train foci_cifar100 --set compile=on --set scoring=eval"),
    *(
        Job("table", f"{method}_cifar10", f"train {method}_cifar10 --set compile=on")
        for method in ("active_bias", "selfie", "coteaching")
    ),
    Job("auto", "auto_cifar10_worst", "train auto_cifar10 --noise human:worst"),
    Job("auto", "auto_cifar100_pair", "train auto_cifar100 --noise pair:0.4"),
]


def command_line(job: Job, folder: Path, asked: argparse.Namespace) -> list[str]:
    """A module or script, and its arguments."""
    kind, *words = job.command.split()
    if kind == "proof":
        processes = 0 if asked.rehearse else min(16, usable_cores())
        options = ["-q", "-n", str(processes), "--dist", "worksteal", f"--junitxml={folder / 'tests.xml'}"]
        return ["pytest", str(ROOT / "tests/test_cuda.py"), *options]
    words += [] if asked.rehearse else ["--device", "cuda"]
    if kind == "speed":
        small = ("--set", "image_size=16", "--set", "resize=16") if words[0] == "jpeg" else ()
        brief = (*REHEARSAL, *small, "--set", "batch_size=8", "--steps", "1", "--samples", "1000")
        return [str(ROOT / "benchmarks/speed.py"), *words, *(brief if asked.rehearse else ())]
    words += ["--out", str(folder / "run"), "--resume", *(["--data", str(asked.data)] if asked.data else [])]
    if asked.rehearse:
        words = [word.replace("compile=on", "compile=off") for word in words]
        words += [*REHEARSAL, "--epochs", "2", "--subset", "200"]
        if not asked.data:
            words = [f"{words[0].rpartition('_')[0]}_digits", *words[1:], "--noise", "pair:0.4"]
    return ["noisyzoo", "train", *words]


def missing_data(job: Job, data: Path | None) -> str | None:
    """With --data, nothing is downloaded."""
    if not (data and job.command.startswith("train")):
        return None
    benchmark = BENCHMARKS[job.command.split()[1].rpartition("_")[2]]
    if not any((data / folder).is_dir() for folder in benchmark.folders):
        return benchmark.folders[0]
    assert issubclass(benchmark, Cifar)
    labels = benchmark.human_file[0]
    return labels if "human:" in job.command and not (data / labels).is_file() else None


def execute(command: list[str], log: Path) -> None:
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.stdout = sys.stderr = os.fdopen(1, "w", buffering=1, encoding="utf-8")
    sys.argv = command
    if command[0] == "pytest":  # its conftest must come before the libraries that are imported here
        os.execv(sys.executable, [sys.executable, "-m", *command])
    (runpy.run_path if command[0].endswith(".py") else runpy.run_module)(command[0], run_name="__main__")


def attempt(job: Job, asked: argparse.Namespace, seconds: float) -> str:
    folder = asked.state / job.name
    if (folder / "done").exists():
        return "done"
    if missing := missing_data(job, asked.data):
        return f"skipped, since {asked.data} has no {missing}"
    if seconds < job.needs_seconds:
        return "left for next time"
    folder.mkdir(parents=True, exist_ok=True)
    arguments = (command_line(job, folder, asked), folder / "log.txt")
    process = multiprocessing.get_context("fork").Process(target=execute, args=arguments)
    process.start()
    process.join(min(seconds, 10**6))
    if process.is_alive():
        helpers = psutil.Process(process.pid).children(recursive=True)
        process.terminate()  # a run saves its state on this signal
        process.join(SECONDS_TO_STOP - 10)
        for each in helpers:  # or they would keep their part of the GPU
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.kill()
        return "stopped at the time limit"
    if process.exitcode:
        return f"failed: see {folder / 'log.txt'}"
    if job.command == "proof" and all(
        case.find("skipped") is not None for case in ElementTree.parse(folder / "tests.xml").iter("testcase")
    ):
        return f"{'skipped' if asked.rehearse else 'failed'}, since no test found a GPU"
    (folder / "done").touch()
    return "done"


def hand_over(state: Path, results: Path) -> None:
    """One archive of the logs, the figures and the founding checkpoints, in pieces that any channel carries."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for job in QUEUE:
            for name in (*SMALL_RESULTS, *[WEIGHTS] * (job.part == "checkpoints")):
                if (path := state / job.name / name).is_file():
                    archive.add(path, f"{job.name}/{name}")
    results.mkdir(parents=True, exist_ok=True)
    starts = range(0, content.tell(), PIECE_BYTES)
    for number, start in enumerate(starts):
        write_bytes(results / f"results.tar.{number}", content.getbuffer()[start : start + PIECE_BYTES])
    for stale in results.glob(f"results.tar.[{len(starts)}-9]"):
        stale.unlink()


def main(arguments: list[str] | None = None) -> int:
    parts = [*dict.fromkeys(job.part for job in QUEUE)]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("only", nargs="*", help=f"names of jobs, or of parts: {', '.join(parts)}. Default: all")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="the time limit")
    parser.add_argument("--data", type=Path, help="the folder with the benchmarks; jobs that it lacks are skipped")
    parser.add_argument("--state", type=Path, help="where runs and logs are kept. Default: runs/gpu")
    parser.add_argument("--results", type=Path, help="a folder for results.tar.*, the archive of all that was made")
    parser.add_argument("--rehearse", action="store_true", help="tiny jobs on the CPU; on the digits without --data")
    asked = parser.parse_args(arguments)
    if unknown := set(asked.only) - {*parts, *(job.name for job in QUEUE)}:
        parser.error(f"no part or job is called {min(unknown)}; the jobs are {', '.join(job.name for job in QUEUE)}")
    if asked.data and not asked.data.is_dir():
        parser.error(f"the data folder {asked.data} does not exist")
    asked.state = asked.state or ROOT / "runs" / ("gpu-rehearsal" if asked.rehearse else "gpu")

    deadline, failed = STARTED + 60 * asked.minutes - SECONDS_TO_STOP, False
    for job in QUEUE:
        if asked.only and not {job.part, job.name} & set(asked.only):
            continue
        outcome = attempt(job, asked, deadline - monotonic())
        failed |= outcome.startswith("failed")
        print(f"{job.name}: {outcome}", flush=True)
        if asked.results and outcome != "left for next time":
            hand_over(asked.state, asked.results)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
