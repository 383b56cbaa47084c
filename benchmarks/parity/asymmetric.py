"""AGCE, AUL and their pairs against hitcszx/ALFs, whose whole `lnl/main.py` is run."""

import sys
from argparse import ArgumentParser
from functools import partial
from pathlib import Path
from unittest.mock import Mock

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import math

from benchmarks.parity import harness
from benchmarks.parity.active_passive import DATA, loader_for, loop_for
from benchmarks.parity.harness import Comparison, Trace

NAMES = {"agce": "AGCE", "aul": "AUL", "nce_agce": "NCEandAGCE", "nce_aul": "NCEandAUL"}
COSINE = {"cifar10": (0.01, 120), "cifar100": (0.1, 200)}


def ours(loss: str, dataset: str) -> Trace:
    lr, epochs = COSINE[dataset]
    loop = loop_for(loss, dataset)
    loop.settings_at = lambda epoch: {"lr": lr * (1 + math.cos(math.pi * epoch / epochs)) / 2}
    return loop()


def theirs(loss: str, dataset: str, checkout: Path) -> Trace:
    network = harness.tiny_network(DATA[dataset].num_classes)
    loaders = Mock(getDataLoader=lambda: {"train_dataset": loader_for(dataset), "test_dataset": None})
    Path(f"results/{dataset.upper()}/symmetric").mkdir(parents=True)
    # The script reads two of its arguments from the parser by mistake.
    mended = harness.patched((ArgumentParser, "loss", ""), (ArgumentParser, "dataset", ""))
    with mended, harness.backward_losses() as losses:
        harness.run_script(
            checkout / "lnl/main.py",
            f"--dataset {dataset.upper()} --loss {NAMES[loss]}",
            modules={"dataset": {"DatasetGenerator": lambda **_: loaders}, "seaborn": {"set_style": Mock()}},
            replace=dict.fromkeys(["CNN", "ResNet34"], lambda **_: network) | {"plt": Mock(), "evaluate": lambda *_: 0},
        )
    return {"losses": losses, "weights": harness.weights_of(network)}


COMPARISONS = [
    Comparison(loss, dataset, partial(ours, loss, dataset), partial(theirs, loss, dataset))
    for loss in NAMES
    for dataset in DATA
]

if __name__ == "__main__":
    harness.main("hitcszx/ALFs", COMPARISONS)
