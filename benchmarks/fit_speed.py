"""The time and memory of a first `fit` and of a refit, beside the backbone's bare forward passes.

    python benchmarks/fit_speed.py PHOTOS --photos 1000 10000 [--model NAME] [--image-size N] [--synthetic]

Each fit is a new process, on a sample of PHOTOS and with a feature cache of its own. The refit reads the first run's
labels.csv. `--synthetic` puts made-up features in the cache beforehand, to time all the rest. It needs Linux.
"""

import argparse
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

from noisyzoo.core.cells import write_csv
from noisyzoo.core.hardware import choose_device, describe_hardware
from noisyzoo.data.digests import image_digests
from noisyzoo.data.images import StreamedImages
from noisyzoo.data.user.listing import Listing
from noisyzoo.data.user.read import list_user_data
from noisyzoo.features.backbone import Backbone
from noisyzoo.features.cache import SHARD_ROWS, STORED_AS, FeatureCache
from noisyzoo.recipes.fit import head_recipe
from noisyzoo.training.build import load_backbone

SECONDS_OF_FORWARD_PASSES = 5
SYNTHETIC_NOISE, SYNTHETIC_SPREAD = 0.2, 1.5


def seconds_a_forward_pass(backbone: Backbone) -> np.ndarray:
    """On the clock, and in processor time."""
    side = backbone.preprocessing.resize
    pixels = torch.randint(256, (backbone.batch_size, side, side, 3), dtype=torch.uint8, device=backbone.device)
    backbone.embed(pixels)
    started, done = np.array([time.perf_counter(), time.process_time()]), 0
    while time.process_time() - started[1] < SECONDS_OF_FORWARD_PASSES:
        done += len(backbone.embed(pixels))
    return ([time.perf_counter(), time.process_time()] - started) / done


def cache_synthetic_features(backbone: Backbone, listing: Listing, rows: np.ndarray) -> None:
    """A Gaussian cloud for each class. Some photos lie in a random class's cloud, so their labels are wrong."""
    torch.manual_seed(0)
    labels = torch.from_numpy(np.unique(listing.labels, return_inverse=True)[1][rows])
    true = torch.where(torch.rand(len(rows)) < SYNTHETIC_NOISE, labels[torch.randperm(len(rows))], labels)
    centres, steps = torch.randn(int(labels.max()) + 1, backbone.width), backbone.preprocessing
    features = (centres[true] + SYNTHETIC_SPREAD * torch.randn(len(rows), backbone.width)).to(STORED_AS)
    keys, cache = (
        image_digests(StreamedImages(listing.source, steps.resize, rows, steps.interpolation)),
        FeatureCache(backbone),
    )
    cache.folder.mkdir(parents=True)
    for start in range(0, len(rows), SHARD_ROWS):
        cache._write(keys[start : start + SHARD_ROWS], features[start : start + SHARD_ROWS])


def timed_fit(*arguments: object) -> tuple[np.ndarray, float]:
    """Seconds on the clock and of processor time, and the peak memory in GB."""
    command = [sys.executable, "-m", "noisyzoo", "fit", *map(str, arguments)]
    environment, started = os.environ | {"HF_HOME": HF_HOME, "PYTHONPATH": str(ROOT)}, time.perf_counter()
    process = os.posix_spawn(sys.executable, command, environment, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
    _, status, usage = os.wait4(process, 0)
    if status:
        sys.exit("The fit failed.")
    return np.array([time.perf_counter() - started, usage.ru_utime + usage.ru_stime]), usage.ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("--photos", type=int, nargs="+", default=[1000])
    parser.add_argument("--model")
    parser.add_argument("--image-size", type=int)
    parser.add_argument("--synthetic", action="store_true")
    options = parser.parse_args()
    chosen = {"--model": options.model, "--image-size": options.image_size}
    flags = [f"{flag}={value}" for flag, value in chosen.items() if value]
    listing = list_user_data(options.path)
    backbone = load_backbone(head_recipe(options.model, options.image_size), 2, choose_device())
    print(describe_hardware(backbone.device))
    print("| Photos | Run | Seconds | CPU seconds | Peak GB |\n|---|---|---|---|---|")

    def show(count: int, run: str, seconds: np.ndarray, peak: str = "") -> None:
        print(f"| {count:,} | {run} | {seconds[0]:.0f} | {seconds[1]:.0f} | {peak} |", flush=True)

    for count in options.photos:
        rows = np.random.default_rng(0).permutation(len(listing.names))[:count]
        show(len(rows), "bare forward passes", len(rows) * seconds_a_forward_pass(backbone))
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_CACHE_HOME"] = scratch
            columns = {"path": np.array(listing.names)[rows], "label": np.array(listing.labels)[rows]}
            write_csv(data := Path(scratch, "photos.csv"), columns | {"root": str(listing.root)})
            if options.synthetic:
                cache_synthetic_features(backbone, listing, rows)
            for run in ["synthetic"] if options.synthetic else ["first", "refit"]:
                seconds, peak = timed_fit(data, "--out", Path(scratch, run), *flags)
                show(len(rows), run, seconds, f"{peak:.1f}")
                data = Path(scratch, run, "labels.csv")


if __name__ == "__main__":
    main()
