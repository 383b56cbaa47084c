"""The whole queue of benchmarks/gpu_figures.sh, rehearsed on the CPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

from helpers import ROOT, python

from benchmarks.gpu_queue import QUEUE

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


def test_the_queue_stops_in_time_resumes_and_runs_every_job(tmp_path):
    state, results = tmp_path / "state", tmp_path / "results"
    folders = ["--rehearse", "--state", str(state), "--results", str(results)]
    stopped = python("-c", STOP_EARLY, "checkpoints", "--minutes", 1, *folders)
    assert stopped.stdout == "complementary_cifar10: stopped at the time limit\nfoci_cifar10: left for next time\n"
    assert stopped.returncode == 0 and (state / "complementary_cifar10/run/state/training.pt").is_file()

    environment = os.environ | {"OUT": str(tmp_path / "out"), "PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    command = ["bash", ROOT / "benchmarks/gpu_figures.sh", *folders]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines() == [f"{job.name}: done" for job in QUEUE], done.stderr
    assert "resuming in epoch" in (results / "complementary_cifar10/log.txt").read_text()
    assert (
        json.loads((results / "foci_cifar100_equal/config.json").read_text())["recipe"]["options"]["weighting"]
        == "equal"
    )
    assert "| noisyzoo" in (results / "speed_loop/log.txt").read_text()
    assert not list(results.rglob("*.safetensors")) and not (tmp_path / "out").exists()


def test_with_a_data_folder_nothing_is_downloaded(tmp_path):
    done = python(ROOT / "benchmarks/gpu_queue.py", "foci_cifar100", "--data", tmp_path, "--state", tmp_path / "state")
    assert done.stdout == f"foci_cifar100: skipped, since {tmp_path} has no cifar-100-python\n"
