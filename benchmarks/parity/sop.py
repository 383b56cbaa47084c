"""SOP and SOP+ against shengliu66/SOP, whose `train.py` is run with its one configuration file, for CIFAR-100."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import torch
from torch import Tensor, nn

from benchmarks.parity import harness
from benchmarks.parity.departures import Ours, Trial, recipe_options
from benchmarks.parity.elr import cosine, run_trainer
from benchmarks.parity.harness import Comparison, Trace

TRIAL = Trial(num_classes=100, epochs=12)
SPREAD = 0.05  # of u and v at the start. From the published 1e-8, they would take many epochs to matter


def start(variables: Any, **_: float) -> None:
    variables.data = torch.from_numpy(SPREAD * harness.seeded("start").randn(*variables.shape))


class OurLoop(Ours):
    def __call__(self) -> Trace:
        return super().__call__() | variables_of(self.strategy)

    def before(self, epoch: int) -> None:
        if epoch == 0:
            start(self.strategy.u)
            start(self.strategy.v)


def variables_of(owner: Any) -> Trace:
    return {"u": owner.u.flatten().tolist(), "v": owner.v.abs().amax(1).tolist()}


def theirs(flags: str, checkout: Path) -> Trace:
    def row(epoch: int, indices: Tensor) -> tuple[Any, ...]:
        return TRIAL.view(epoch)[indices], TRIAL.view(epoch, 1)[indices], TRIAL.labels[indices], indices, None

    config = json.loads((checkout / "config_cifar100.json").read_text("utf-8")) | {"comet": {"api": None}}
    loaders = [harness.Loader(TRIAL, row)]
    with harness.patched((nn.init, "normal_", start)):
        trainer, losses = run_trainer(checkout, config, TRIAL.epochs, loaders, TRIAL.new_network, flags)
    return {"losses": losses} | TRIAL.outcome(trainer.model) | variables_of(trainer.train_criterion)


def comparison(method: str, noise: str, flags: str) -> Comparison:
    optimizer, schedule = harness.sgd(0.02, weight_decay=1e-3), partial(cosine, period=300, lowest=2e-4)
    ours = OurLoop(method, recipe_options(method, TRIAL, noise, 300), TRIAL.epochs, TRIAL, optimizer, schedule)
    return Comparison(method, noise, ours, partial(theirs, flags + " --consist 0 --balance 0" * (method == "sop")))


COMPARISONS = [
    comparison(method, noise, flags)
    for method in ("sop", "sop_plus")
    for noise, flags in [("uniform:0.5", "--lr_u 1 --lr_v 10"), ("asymmetric:0.4", "--lr_u 0.1 --lr_v 100")]
]

if __name__ == "__main__":
    harness.main("shengliu66/SOP", COMPARISONS)
