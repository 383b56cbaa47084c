"""The time and memory of a first `fit` and of a refit, beside the backbone's bare forward passes.

    python benchmarks/fit_speed.py PHOTOS --photos 1000 10000 [--model NAME]

Each fit is a new process, on a sample of PHOTOS and with a feature cache that starts empty. The refit reads the
first run's labels.csv, so its time is that of everything but the features. It needs Linux.
"""

import argparse
import csv
import os
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

import numpy as np
import torch
from huggingface_hub.constants import HF_HOME

from noisyzoo.cells import as_cell
from noisyzoo.data.user.photos import list_user_data
from noisyzoo.fitting.start import choose_start
from noisyzoo.runtime.hardware import choose_device, describe_hardware

SECONDS_OF_FORWARD_PASSES = 5


def seconds_a_forward_pass(model: str | None) -> float:
    backbone = choose_start(model, None).backbone(2, choose_device())
    side = backbone.preprocessing.resize
    pixels = torch.randint(256, (backbone.batch_size, side, side, 3), dtype=torch.uint8, device=backbone.device)
    backbone.embed(pixels)
    started, done = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < SECONDS_OF_FORWARD_PASSES:
        done += len(backbone.embed(pixels))
    return seconds / done


def timed_fit(data: Path, out: Path, model: str | None) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of processor time, and the peak memory in GB."""
    command = [
        sys.executable,
        "-m",
        "noisyzoo",
        "fit",
        str(data),
        "--out",
        str(out),
        *(["--model", model] if model else []),
    ]
    environment = os.environ | {"XDG_CACHE_HOME": str(out.parent), "HF_HOME": HF_HOME, "PYTHONPATH": str(ROOT)}
    started = time.perf_counter()
    process = os.posix_spawn(sys.executable, command, environment, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
    _, status, usage = os.wait4(process, 0)
    if status:
        sys.exit("The fit failed.")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("--photos", type=int, nargs="+", default=[1000])
    parser.add_argument("--model")
    options = parser.parse_args()
    listing, forward = list_user_data(options.path), seconds_a_forward_pass(options.model)
    print(describe_hardware(choose_device()))
    print("| Photos | Run | Seconds | CPU seconds | Peak GB | Times the forward passes |\n|---|---|---|---|---|---|")
    for count in options.photos:
        rows = np.random.default_rng(0).permutation(len(listing.names))[:count]
        with tempfile.TemporaryDirectory() as scratch:
            with (data := Path(scratch, "photos.csv")).open("w", encoding="utf-8", newline="") as file:
                cells = [(as_cell(listing.names[row]), as_cell(listing.labels[row]), listing.root) for row in rows]
                csv.writer(file).writerows([("path", "label", "root"), *cells])
            for run in ("first", "refit"):
                seconds, cpu, peak = timed_fit(data, Path(scratch, run), options.model)
                ratio, data = seconds / (forward * len(rows)), Path(scratch, run, "labels.csv")
                print(f"| {len(rows):,} | {run} | {seconds:.0f} | {cpu:.0f} | {peak:.1f} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
