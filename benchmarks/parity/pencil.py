"""PENCIL against yikun2019/PENCIL, whose whole `PENCIL.py` is run. Its network is not in the repository."""

import sys
from pathlib import Path
from unittest.mock import Mock

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np
import torch
from torch import nn

from benchmarks.parity import harness
from benchmarks.parity.harness import Comparison, Data, Loader, Loop, Trace
from noisyzoo.recipes import get_recipe

DATA, WARMUP, FREEZE_FROM, EPOCHS = Data(), 2, 6, 9
RATES = [0.06] * FREEZE_FROM + [0.2, 0.0, 0.0]  # their later rates are divided with //


def ours() -> Trace:
    options = get_recipe("pencil_cifar10", {"warmup": WARMUP, "freeze_from": FREEZE_FROM}).options
    optimizer = harness.sgd(RATES[0], weight_decay=1e-4)
    loop = Loop("pencil", options, EPOCHS, DATA, optimizer, lambda epoch: {"lr": RATES[epoch]})
    trace = loop()
    label_logits = 10 * nn.functional.one_hot(DATA.labels) + loop.strategy.get_buffer("corrections")
    return trace | {"labels": label_logits.flatten().tolist()}


def theirs(checkout: Path) -> Trace:
    network = harness.tiny_network()
    loader = Loader(DATA, lambda epoch, indices: (DATA.view(epoch)[indices], DATA.labels[indices], indices))
    networks = {"preact_resnet32": lambda: network}
    loaders = harness.patched((torch.utils.data, "DataLoader", Mock(return_value=loader)))
    with loaders, harness.backward_losses() as losses:
        harness.run_script(
            checkout / "PENCIL.py",
            f"--stage1 {WARMUP} --stage2 {FREEZE_FROM} --epochs {EPOCHS} --datanum {len(DATA)} --dir run/",
            modules={"models": networks, "resnet": networks},
            replace={"CIFAR10": Mock(), "validate": lambda *_: 0, "accuracy": lambda *_, **__: ([0], [0])},
        )
    labels = np.load("run/y.npy").flatten().tolist()
    return {"losses": losses, "labels": labels, "weights": harness.weights_of(network)}


COMPARISONS = [Comparison("pencil", "cifar10", ours, theirs)]

if __name__ == "__main__":
    harness.main("yikun2019/PENCIL", COMPARISONS)
