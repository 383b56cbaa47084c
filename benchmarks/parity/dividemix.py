"""DivideMix against LiJunnan1992/DivideMix, whose whole `Train_cifar.py` is run.

Their networks take an epoch each in turn. For the comparison, their `train` is called one step at a time for each.
"""

import sys
from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np
import torch
from sklearn.mixture import GaussianMixture
from torch import Tensor

from benchmarks.parity import harness
from benchmarks.parity.departures import Ours, Rows, Trial, long_trial, recipe_options
from benchmarks.parity.harness import Comparison, Trace
from noisyzoo import Batch


def drawn(trial: Trial, epoch: int, network: int, side: Any) -> Tensor:
    """Half-batches from one side of a split, for as many steps as any epoch takes."""
    draw, pool = harness.seeded("split", trial.seed, epoch, network), np.flatnonzero(side)
    order = np.concatenate([draw.permutation(pool) for _ in range(len(trial) // len(pool) + 1)])
    return torch.from_numpy(order[: len(trial)]).view(-1, trial.batch_size // 2)


class OurLoop(Ours):
    def batches(self, epoch: int) -> Iterable[Batch]:
        if self.strategy.phase == 0:
            return super().batches(epoch)
        strategy: Any = self.strategy
        steps = len(strategy.epoch_batches(self.data.batch_size, torch.Generator()))
        splits = enumerate(strategy.clean > strategy.threshold)
        rows = torch.cat([drawn(self.data, epoch, k, side) for k, split in splits for side in (split, ~split)], 1)
        views = [self.data.view(epoch, number) for number in range(2)]
        return (Batch([view[row] for view in views], self.data.labels[row], row) for row in rows[:steps])


class TheirLoaders:
    def __init__(self, trial: Trial, together: bool) -> None:
        self.trial, self.together, self.part = trial, together, trial.batch_size // 2
        self.splits: list[list[np.ndarray]] = []
        self.waiting: list[tuple] = []

    def run(self, mode: str, split: Any = None, clean: Any = None) -> Any:
        trial, self.scope = self.trial, harness.local_variables()
        epoch, views = self.scope["epoch"], [trial.view(self.scope["epoch"], number) for number in range(2)]
        if mode == "test":
            self.splits.append([])
            if self.together and epoch == 0:
                self.scope["train"] = partial(self.train_together, self.scope["train"])
            return None
        if mode == "eval_train":
            return [(trial.images, trial.labels, torch.arange(len(trial)))]
        if mode == "warmup":
            orders = map(trial.batches, count(epoch, 0 if self.together else 500))
            return Rows(lambda: [(views[0][i], trial.labels[i], i) for i in next(orders)], trial, trial.batch_size)
        labelled, unlabelled = (drawn(trial, epoch, len(self.splits[-1]), side) for side in (split, ~split))
        self.splits[-1].append(split)
        rows = labelled if self.together else labelled.flatten()[: split.sum()].split(self.part)
        given = [(views[0][i], views[1][i], trial.labels[i], torch.from_numpy(clean)[i]) for i in rows if len(i) > 1]
        return Rows(lambda: given, range(split.sum()), self.part), Cursor(
            [views[0][i], views[1][i]] for i in unlabelled
        )

    def train_together(self, train: Callable[..., None], epoch: int, *arguments: Any) -> None:
        self.waiting.append(arguments)
        if len(self.waiting) < 2:
            return
        for step in range(max(split.sum() for split in self.splits[-1]) // self.part):
            self.scope["enumerate"] = lambda loader, step=step: [(step, list(loader)[step])]
            peers = [deepcopy(each[1]) for each in self.waiting]
            for peer, (network, _, optimizer, labelled, unlabelled) in zip(peers, self.waiting, strict=True):
                train(epoch, network, peer, optimizer, labelled, unlabelled)
        del self.scope["enumerate"], self.waiting[:]


class Cursor:
    """An iterator with the `next` method of old PyTorch's."""

    def __init__(self, rows: Iterable[Any]) -> None:
        self.next = iter(rows).__next__

    def __iter__(self) -> "Cursor":
        return self

    def __next__(self) -> Any:
        return self.next()


def theirs(trial: Trial, flags: str, together: bool, checkout: Path) -> Trace:
    Path("checkpoint").mkdir()
    loaders, numbers, zeros = TheirLoaders(trial, together), count(), torch.zeros
    modules: dict[str, dict] = {
        "PreResNet": {"ResNet18": lambda num_classes: trial.new_network(next(numbers))},
        "dataloader_cifar": {"cifar_dataloader": lambda *_, **__: SimpleNamespace(run=loaders.run)},
    }
    replace = {"GaussianMixture": partial(GaussianMixture, random_state=0), "test": lambda *_: None}
    flags += f" --dataset cifar{trial.num_classes} --num_class {trial.num_classes}"
    flags += f" --num_epochs {trial.epochs - 1} --batch_size {loaders.part}"
    fewer_samples = (torch, "zeros", lambda *size, **rest: zeros(*([len(trial)] if size == (50000,) else size), **rest))
    with harness.patched(fewer_samples), harness.backward_losses() as losses:
        script = harness.run_script(checkout / "Train_cifar.py", flags, modules=modules, replace=replace)
    if not together:
        return trial.outcome(script.net1, script.net2)
    in_turn, in_step = np.split(losses, [2 * script.warm_up * len(trial.batches(0))])
    return trial.outcome(script.net1, script.net2) | {
        "losses": [*in_turn.reshape(script.warm_up, 2, -1).sum(1).flat, *in_step.reshape(-1, 2).sum(1)],
        "selections": [harness.selection(each[0] if each else [True] * len(trial)) for each in loaders.splits],
    }


def comparison(trial: Trial, noise: str, flags: str, together: bool = True) -> Comparison:
    ours = OurLoop("dividemix", recipe_options("dividemix", trial, noise, 300), trial.epochs, trial, selections=True)
    return Comparison("dividemix", f"cifar{trial.num_classes} {noise}", ours, partial(theirs, trial, flags, together))


def departure(seed: int) -> Comparison:
    return comparison(long_trial(seed, 30), "uniform:0.5", "", together=False)


COMPARISONS = [
    comparison(Trial(epochs=13), "uniform:0.5", ""),
    comparison(Trial(epochs=13), "asymmetric:0.4", "--noise_mode asym --r 0.4 --lambda_u 0"),
    comparison(Trial(num_classes=100, epochs=37), "uniform:0.9", "--r 0.9 --lambda_u 150 --p_threshold 0.6"),
]

if __name__ == "__main__":
    harness.main("LiJunnan1992/DivideMix", COMPARISONS)
