"""M-correction against PaulAlbert31/LabelNoiseCorrection, whose whole `train.py` is run for 201 epochs."""

import sys
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import Mock

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import torch

from benchmarks.parity import harness
from benchmarks.parity.harness import Comparison, Data, Loader, Loop, Trace
from noisyzoo.recipes import get_recipe

DATA, EPOCHS = Data(100, batch_size=100), 201  # the phases are fixed in their code, and the last starts at 199


def ours() -> Trace:
    optimizer = harness.sgd(0.1, weight_decay=1e-4)
    options = get_recipe("m_correction_cifar10").options
    rates = [0.1] * 100 + [0.01] * 150
    return Loop("m_correction", options, EPOCHS, DATA, optimizer, lambda at: {"lr": rates[at]}, selections=True)()


def theirs(augmented: bool, checkout: Path) -> Trace:
    """Their loader for the mixture's losses augments. Ours does not, which `augmented` measures."""
    network, selected = harness.tiny_network(), torch.ones(EPOCHS, len(DATA), dtype=torch.bool)
    train = Loader(DATA, lambda epoch, indices: (DATA.view(epoch)[indices], DATA.labels[indices]))
    track = Loader(DATA, lambda epoch, at: ((DATA.view(epoch, 1) if augmented else DATA.images)[at], DATA.labels[at]))

    def watch(step: dict[str, Any]) -> None:
        if "B" in step:
            selected[train.epoch, DATA.batches(train.epoch)[step["batch_idx"]]] = step["B"] < 0.5

    idle = dict.fromkeys(["datasets", "get_data_cifar_2", "add_noise_cifar_w"], Mock())
    loaders = harness.patched((torch.utils.data, "DataLoader", Mock(side_effect=[train, track, None])))
    with loaders, harness.backward_losses(watch) as losses:
        harness.run_script(
            checkout / "train.py",
            # They step the scheduler first, so today's PyTorch needs 101 where theirs had 100.
            f"--Mixup Dynamic --epochs {EPOCHS} --M 101 251 --reg-term 1.0",
            modules={"PreResNet": {"ResNet18": lambda num_classes: network}},
            replace=idle | {"test_cleaning": lambda *_: ([0], [0])},
        )
    selections = [harness.selection(mask) for mask in selected]
    return {"losses": losses, "selections": selections, "weights": harness.weights_of(network)}


COMPARISONS = [
    Comparison("m_correction", "MD-DYR-SH", ours, partial(theirs, False)),
    Comparison("m_correction", "mixture of augmented losses", ours, partial(theirs, True), departure=True),
]

if __name__ == "__main__":
    harness.main("PaulAlbert31/LabelNoiseCorrection", COMPARISONS)
