"""MLNT against LiJunnan1992/MLNT, whose `main.py` is for Clothing1M and keeps its schedule within one epoch.

That epoch is made of all of ours. `main.py` is taken from two commits: the authors' last, and a later one in which a
contributor's repair for newer PyTorch makes the gradient second-order.
"""

import random
import subprocess
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import Mock

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.parity import harness
from benchmarks.parity.departures import Ours, Rows, Trial, long_trial, recipe_options
from benchmarks.parity.harness import Comparison, Trace

COMMITS = {False: "e2b02ac", True: "40f163d"}  # by whether the gradient is second-order
LR, INNER_LR, NEIGHBOURS = 0.02, 0.2, 10


class Relabelling:
    """The n-th trial's order of the batch, whose first half is relabelled, and each row's choice of a neighbour."""

    def __init__(self) -> None:
        self.numbers = count()

    def draw(self, size: int) -> tuple[Tensor, Tensor]:
        draw = harness.seeded("trial", next(self.numbers))
        self.order = torch.from_numpy(draw.permutation(size))
        self.choices = torch.from_numpy(draw.randint(NEIGHBOURS, size=size))
        return self.order, self.choices


class OurLoop(Ours):
    def __call__(self) -> Trace:
        draws = Relabelling()
        choices = (torch, "randint", lambda _, size, **__: draws.draw(*size)[1])
        with harness.patched(choices, (torch, "rand", lambda *_, **__: draws.order)):
            return super().__call__()


class TheirNetwork(nn.Module):
    """Like their ResNet-50, it can give its features, and run under other weights with its own statistics."""

    def __init__(self, layers: nn.Sequential) -> None:
        super().__init__()
        self.layers = layers

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "fc":  # they put on a head for 14 classes
            super().__setattr__(name, value)

    def forward(self, images: Tensor, weights: Mapping[str, Tensor] | None = None, get_feat: bool = False) -> Any:
        if weights:
            return torch.func.functional_call(self, dict(weights), (images,))
        features = self.layers[:-1](images)
        return (self.layers[-1](features), features) if get_feat else self.layers[-1](features)


def theirs(trial: Trial, options: Mapping[str, Any], checkout: Path) -> Trace:
    source = subprocess.check_output(["git", "-C", checkout, "show", f"{COMMITS[options['second_order']]}:main.py"])
    Path("main.py").write_bytes(source)
    Path("checkpoint").mkdir()
    warmup, ramp, steps = (len(trial.batches(0)) * each for each in (options["warmup"], options["ramp"], trial.epochs))
    draws, gradient = Relabelling(), torch.autograd.grad

    def rows() -> Iterator[tuple[Tensor, Tensor]]:
        for epoch in range(trial.epochs):
            for indices in trial.batches(epoch):
                if epoch < options["warmup"]:  # they load the network that finds neighbours from another run
                    script.pretrain_net.load_state_dict(script.net.state_dict())
                yield trial.view(epoch)[indices], trial.labels[indices]

    loaders = Rows(rows, trial, trial.batch_size), None, None
    modules: dict[str, dict] = {
        "models": {"resnet50": lambda **_: TheirNetwork(trial.new_network())},
        "dataloader": {"clothing_dataloader": lambda **_: Mock(run=lambda: loaders)},
    }
    changes = harness.patched(
        (torch, "load", lambda _: {"state_dict": TheirNetwork(trial.new_network()).state_dict()}),
        (torch, "randperm", lambda size: draws.draw(size)[0]),
        (random, "randint", lambda low, _: low + draws.choices[harness.local_variables()["idx"]]),
        # Today's PyTorch detaches no view in place.
        (torch.autograd, "grad", lambda *each, **rest: [slope.clone() for slope in gradient(*each, **rest)]),
    )
    flags = f"--lr {LR} --meta_lr {INNER_LR} --start_iter {warmup - 1} --mid_iter {warmup + ramp - 1}"
    reports = dict.fromkeys(("val", "val_tch"), Mock())
    with changes, harness.backward_losses() as losses:
        script = harness.run_script(
            Path("main.py").resolve(), flags, modules=modules, replace=reports, until="for epoch"
        )
        script.train(1)
    summed = [*losses[:warmup], *np.reshape(losses[warmup:], (steps - warmup, -1)).sum(1)]
    return {"losses": summed} | trial.outcome(script.net.layers)


def comparison(trial: Trial, second_order: bool, warmup: int = 1, ramp: int = 2) -> Comparison:
    options = recipe_options("mlnt", trial, "uniform:0.4", 120) | {"warmup": warmup, "ramp": ramp}
    options |= {"eta": 1 / trial.num_classes, "second_order": second_order}  # their KL is a mean over the classes
    ours = OurLoop("mlnt", options, trial.epochs, trial, harness.sgd(LR, weight_decay=1e-3))
    return Comparison("mlnt", "second order" if second_order else "first order", ours, partial(theirs, trial, options))


def departure(seed: int) -> Comparison:
    return comparison(long_trial(seed, 15), second_order=False, warmup=2, ramp=3)


COMPARISONS = [comparison(Trial(statistics=False), second_order) for second_order in (False, True)]

if __name__ == "__main__":
    harness.main("LiJunnan1992/MLNT", COMPARISONS)
