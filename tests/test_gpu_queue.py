"""The whole queue of benchmarks/gpu_figures.sh, rehearsed on the CPU."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import torch
from helpers import ROOT, python

import noisyzoo
from benchmarks.gpu_queue import QUEUE, hand_over

# The time is up once the first job has taken a step, which then waits for the signal.
STOP_EARLY = """
import multiprocessing, signal, sys, time
from benchmarks import gpu_queue
from noisyzoo.training.step import Step
context = multiprocessing.get_context("fork")
stepping, join, step = context.Event(), context.Process.join, Step.__call__
def wait_for_the_signal(*arguments):
    step(*arguments)
    note, arrived = signal.getsignal(signal.SIGTERM), []
    signal.signal(signal.SIGTERM, lambda *received: arrived.append(note(*received)))
    stepping.set()
    while not arrived:
        time.sleep(0.01)
def run_out_of_time(process, _):
    stepping.wait()
    context.Process.join, gpu_queue.monotonic = join, lambda: float("inf")
Step.__call__, context.Process.join = wait_for_the_signal, run_out_of_time
sys.exit(gpu_queue.main(sys.argv[1:]))
"""


def unpack(results):
    subprocess.run("cat results.tar.* | tar x", shell=True, check=True, cwd=results)


def test_the_queue_stops_in_time_resumes_and_runs_every_job(tmp_path):
    state, results = tmp_path / "state", tmp_path / "results"
    folders = ["--rehearse", "--state", str(state), "--results", str(results)]
    stopped = python("-c", STOP_EARLY, "checkpoints", "--minutes", 10, *folders)
    assert stopped.stdout == "complementary_cifar10: stopped at the time limit\nfoci_cifar10: left for next time\n"
    assert stopped.returncode == 0 and (state / "complementary_cifar10/run/state/training.pt").is_file()

    environment = os.environ | {"OUT": str(tmp_path / "out"), "PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    command = ["bash", ROOT / "benchmarks/gpu_figures.sh", *folders]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    proof, *others = done.stdout.splitlines()
    assert others == [f"{job.name}: done" for job in QUEUE[1:]], done.stderr
    assert proof == "proof: " + ("done" if torch.cuda.is_available() else "skipped, since no test found a GPU")
    unpack(results)
    assert "resuming in epoch" in (results / "complementary_cifar10/log.txt").read_text()
    assert (
        json.loads((results / "foci_cifar100_equal/run/config.json").read_text())["recipe"]["options"]["weighting"]
        == "equal"
    )
    assert "| noisyzoo" in (results / "speed_loop/log.txt").read_text()
    weighted = sorted(path.parents[1].name for path in results.rglob("*.safetensors"))
    assert weighted == ["complementary_cifar10", "foci_cifar10"] and not (tmp_path / "out").exists()
    assert noisyzoo.create_model(results / "foci_cifar10/run").num_classes == 10


def test_weights_of_45_megabytes_come_back_whole_in_small_pieces(tmp_path):
    weights = tmp_path / "state/complementary_cifar10/run/model.safetensors"
    weights.parent.mkdir(parents=True)
    weights.write_bytes(content := random.Random(0).randbytes(45_000_000))
    (results := tmp_path / "results").mkdir()
    (results / "results.tar.3").write_text("of an earlier, longer archive")
    hand_over(tmp_path / "state", results)
    sizes = [path.stat().st_size for path in results.iterdir()]
    assert len(sizes) == 3 and max(sizes) <= 16 * 1024 * 1024
    unpack(results)
    assert (results / "complementary_cifar10/run/model.safetensors").read_bytes() == content


def test_no_job_falls_back_to_the_cpu(tmp_path):
    jobs = ["foci_cifar10", "speed_loop"]
    done = python(ROOT / "benchmarks/gpu_queue.py", *jobs, "--state", tmp_path, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 1 and not list(tmp_path.rglob("done"))
    assert all("finds no device 'cuda'" in (tmp_path / job / "log.txt").read_text() for job in jobs)


def test_with_a_data_folder_nothing_is_downloaded(tmp_path):
    done = python(ROOT / "benchmarks/gpu_queue.py", "foci_cifar100", "--data", tmp_path, "--state", tmp_path / "state")
    assert done.stdout == f"foci_cifar100: skipped, since {tmp_path} has no cifar-100-python\n"
