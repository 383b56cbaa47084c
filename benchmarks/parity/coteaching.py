"""Co-teaching and `cnn9` against bhanML/Co-teaching, whose whole `main.py` is run."""

import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock, Mock

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np
import torch
from torch import Tensor, nn

import noisyzoo
from benchmarks.parity import harness
from benchmarks.parity.harness import Comparison, Data, Loader, Loop, Trace

DATA, EPOCHS = Data(256, batch_size=128), 11  # the forget rate rises for nine


def adam(groups: Any) -> torch.optim.Optimizer:
    return torch.optim.Adam(groups, 1e-3)


class DividedTwice(Loop):
    """The authors divide each mean loss by the number of kept samples again, which we leave out."""

    def step(self, batch: noisyzoo.Batch) -> Tensor:
        loss = super().step(batch)
        return loss / self.strategy.get_buffer("selected")[batch.indices].sum()


def ours(loop: type[Loop], noise_rate: float) -> Trace:
    return loop("coteaching", {"noise_rate": noise_rate}, EPOCHS, DATA, adam, selections=True)()


class Lookups:
    """Stands in for the table of right labels, in which the authors look up each step's kept samples."""

    def __init__(self) -> None:
        self.kept: list[np.ndarray] = []

    def __getitem__(self, indices: np.ndarray) -> int:
        self.kept.append(indices)
        return 0


def run_main(checkout: Path, arguments: str, module: str, tables: int, **replace: Any) -> Trace:
    """JoCoR's script has the same outline. It makes one look-up and one loss a step, and this one two."""
    networks, lookups = [harness.tiny_network(seed=seed) for seed in (0, 1)], Lookups()
    train = Loader(DATA, lambda epoch, indices: (DATA.view(epoch)[indices], DATA.labels[indices], indices), EPOCHS)
    test = [(DATA.images[:2], DATA.labels[:2], None)]
    datasets = dict.fromkeys(["CIFAR10", "CIFAR100", "MNIST"], lambda **_: MagicMock(noise_or_not=lookups))
    models = {"CNN": Mock(side_effect=networks), "MLPNet": None}
    modules: dict[str, Any] = {"data.cifar": datasets, "data.mnist": datasets, module: models}
    loaders = harness.patched((torch.utils.data, "DataLoader", Mock(side_effect=[train, test])))
    with loaders, harness.backward_losses() as losses:
        harness.run_script(checkout / "main.py", f"--dataset cifar10 {arguments}", modules=modules, replace=replace)
    for_first, steps = lookups.kept[tables - 1 :: tables], len(train)
    epochs = (np.concatenate(for_first[start : start + steps]) for start in range(0, len(for_first), steps))
    return {
        "losses": np.reshape(losses, (-1, tables)).sum(1).tolist(),
        "selections": [harness.selection(np.isin(range(len(DATA)), kept)) for kept in epochs],
        "weights": harness.weights_of(*networks),
    }


def theirs(noise_rate: float, checkout: Path) -> Trace:
    return run_main(checkout, f"--noise_rate {noise_rate}", "model", 2, accuracy=lambda *_, **__: (0, 0))


def their_network(checkout: Path) -> nn.Module:
    """In PyTorch 0.3, which the authors name, `dropout2d` is off unless it is told that it trains."""
    functional = SimpleNamespace(
        **vars(nn.functional) | {"dropout2d": partial(nn.functional.dropout2d, training=False)}
    )
    return harness.run_script(checkout / "model.py", replace={"F": functional}).CNN()


COMPARISONS = [
    *(
        Comparison("coteaching", f"noise {rate}", partial(ours, DividedTwice, rate), partial(theirs, rate))
        for rate in (0.2, 0.45, 0.5)
    ),
    Comparison("coteaching", "divided once", partial(ours, Loop, 0.45), partial(theirs, 0.45), departure=True),
    harness.architecture("cnn9", "32 pixels", their_network),
]

if __name__ == "__main__":
    harness.main("bhanML/Co-teaching", COMPARISONS)
