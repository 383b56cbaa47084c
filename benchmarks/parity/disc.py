"""DISC against JackYFL/DISC, whose class `DISC` is trained with its own configuration for CIFAR."""

import io
import sys
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np
import torch
from torch import Tensor
from torch.optim.lr_scheduler import MultiStepLR

from benchmarks.parity import harness
from benchmarks.parity.departures import Ours, Trial, among, long_trial, recipe_options
from benchmarks.parity.harness import Comparison, Trace

KINDS = {"uniform": "sym", "asymmetric": "asym", "instance": "ins"}


def theirs(trial: Trial, noise: str, checkout: Path) -> Trace:
    modules: dict[str, dict] = {
        "models": {"InceptionResNetV2": None},
        "utils": {"get_model": lambda *_: trial.new_network()},
    }
    kind = harness.run_script(checkout / "algorithms" / "DISC.py", modules=modules, root=checkout).DISC
    kind.get_gt_labels = lambda *_: [0] * 50000  # they feed its reports only
    name, rate = noise.split(":")
    config = vars(harness.run_script(checkout / "configs" / "DISC_CIFAR.py"))
    config |= {"dataset": f"cifar-{trial.num_classes}", "num_classes": trial.num_classes, "gpu": None}
    config |= {"noise_type": KINDS[name], "percent": float(rate), "momentum": 0.99}  # as `main.py` sets them
    disc: Any = None
    visited, permutation, selections = [], torch.randperm, []

    def row(epoch: int, indices: Tensor) -> tuple[Any, ...]:
        visited.append(indices)
        return [trial.view(epoch, number)[indices] for number in range(2)], trial.labels[indices], indices

    changes = harness.patched(
        (
            torch.optim.lr_scheduler,
            "MultiStepLR",
            lambda optimizer, milestones, **_: MultiStepLR(optimizer, milestones),
        ),
        (torch.distributions.Beta, "sample", lambda beta: np.random.beta(beta.concentration1, beta.concentration0)),
        (torch, "randperm", lambda _: among(disc.weak_flags[visited[-1]], permutation(trial.batch_size))),
    )
    with changes, redirect_stderr(io.StringIO()), harness.backward_losses() as losses:
        disc, loader = kind(config, num_classes=trial.num_classes), harness.Loader(trial, row)
        for thresholds in (disc.w_prev_confidence, disc.s_prev_confidence):
            thresholds *= disc.N / len(trial)
        disc.get_labels(harness.Loader(trial, row))
        for epoch in range(trial.epochs):
            disc.train(loader, epoch)
            selections.append(harness.selection(disc.selected_flags[: len(trial)]))
    return {"losses": losses, "selections": selections} | trial.outcome(disc.model_scratch)


def comparison(trial: Trial, noise: str) -> Comparison:
    options, optimizer = recipe_options("disc", trial, noise, 200), harness.sgd(0.1, 0, 1e-3)
    ours = Ours("disc", options, trial.epochs, trial, optimizer, selections=True)
    return Comparison("disc", f"cifar{trial.num_classes} {noise}, {trial.network}", ours, partial(theirs, trial, noise))


def departure(seed: int) -> Comparison:
    return comparison(long_trial(seed, 40), "asymmetric:0.4")


COMPARISONS = [
    comparison(Trial(epochs=20), "uniform:0.4"),  # the warm-up alone
    comparison(Trial(epochs=23, network="group norm"), "uniform:0.4"),
    comparison(Trial(epochs=23, network="group norm"), "asymmetric:0.4"),
    comparison(Trial(epochs=18, network="group norm"), "instance:0.4"),
    comparison(Trial(num_classes=100, epochs=23, network="group norm"), "uniform:0.6"),
]

if __name__ == "__main__":
    harness.main("JackYFL/DISC", COMPARISONS)
