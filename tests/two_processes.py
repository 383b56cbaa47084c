"""Trains into the folder given, alone or under torchrun. `test_distributed.py` compares the two."""

import sys
from pathlib import Path

import torch
from helpers import CPU, run_recipe, write_clothing1m
from timm.models import register_model
from torch import nn

from noisyzoo import create_strategy
from noisyzoo.core.processes import from_leader, is_leader, process_group, shard, world_size
from noisyzoo.models.base import Classifier, small_image_cfg
from noisyzoo.recipes import get_recipe

METHODS = ("foci", "coteaching", "dividemix", "sop", "auto", "promix", "elr_plus", "mlnt", "lccn")


def no_batch_norm(pretrained=False, num_classes=10, **_):
    model = Classifier([nn.Conv2d(3, 32, 8), nn.Tanh()], 32, num_classes, "avg")
    model.pretrained_cfg = small_image_cfg("features.0", architecture="no_batch_norm")
    return model


def own_loop():
    torch.manual_seed(0)
    features, labels, model = torch.randn(16, 5), torch.arange(16) % 3, nn.Linear(5, 3)
    wrapped = nn.parallel.DistributedDataParallel(model) if world_size() > 1 else model
    strategy = create_strategy("foci", num_samples=16, num_classes=3, noise_rate=0.3, warmup=2, history=3)
    optimizer = torch.optim.SGD(model.parameters(), 0.3)
    for epoch in range(6):
        strategy.set_epoch(epoch)
        for indices in map(shard, torch.randperm(16).split(8)):
            optimizer.zero_grad(), strategy(wrapped(features[indices]), labels[indices], indices).backward()
            optimizer.step()
    return model.state_dict() | strategy.state_dict()


def train_all(out):
    # Odd sizes, so that batches and evaluation need padding.
    shared = {"model": "no_batch_norm", "epochs": 4, "batch_size": 15, "precision": "fp32"}
    for method in METHODS:
        run_recipe(get_recipe(f"{method}_digits", shared | {"subset": 61}), out / method, device="cpu")
    from_leader(lambda: write_clothing1m(out / "data"))
    streamed = get_recipe("foci_clothing1m", shared | {"batch_size": 7, "image_size": 8, "resize": 10, "workers": 0})
    run_recipe(streamed, out / "streamed", data_root=out / "data", device="cpu")
    torch.save(own_loop(), out / ("leader.pt" if is_leader() else "follower.pt"))


if __name__ == "__main__":
    register_model(no_batch_norm)  # only here, or importing this file would add it to other tests' lists
    with process_group(CPU):
        train_all(Path(sys.argv[1]))
