"""CORES² against UCSC-REAL/cores: its whole `phase1.py`, and then the training function of its `phase2.py`.

Their second stage draws kept and rejected samples apart. For the comparison, it gets those of our batches.
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np
import torch
import yaml  # type: ignore[import-untyped]
from torch import Tensor, nn

from benchmarks.parity import harness
from benchmarks.parity.departures import Ours, Rows, Trial, long_trial, recipe_options
from benchmarks.parity.harness import Comparison, Trace

SIEVE_EPOCHS = 41
RETRAINING: dict[str, Any] = {"lr": 0.05, "momentum": 0.9, "nesterov": True, "weight_decay": 5e-4}
REPORTS = {"accuracy": lambda *_, **__: torch.zeros(2), "evaluate": lambda **_: (0, 0)}


class OurLoop(Ours):
    def before(self, epoch: int) -> None:
        self.clip_grad = 5 if epoch >= SIEVE_EPOCHS else None
        if epoch in self.strategy.restart_epochs(self.epochs):
            self.networks[0].load_state_dict(self.new_network(1).state_dict())
            self.strategy.restart()


def sieve(trial: Trial, checkout: Path) -> tuple[Trace, Tensor]:
    shares = trial.labels.bincount().numpy() / len(trial)
    dataset = MagicMock(noise_prior=shares, noise_or_not=[], train_labels=trial.labels, train_noisy_labels=trial.labels)
    modules: dict[str, dict] = {
        "data.cifar": dict.fromkeys(("CIFAR10", "CIFAR100")),
        "data.mnist": {"MNIST": None},
        "data.datasets": {"input_dataset": lambda *_: (dataset, None, 10, len(trial))},
        "models": {"ResNet34": lambda _: trial.new_network()},
    }
    loader = harness.Loader(trial, lambda epoch, indices: (trial.view(epoch)[indices], trial.labels[indices], indices))
    flags = f"--model resnet --noise_type instance --n_epoch {SIEVE_EPOCHS}"
    with harness.patched((torch.utils.data, "DataLoader", lambda **_: loader)), harness.backward_losses() as losses:
        script = harness.run_script(checkout / "phase1.py", flags, modules=modules, replace=REPORTS)
    # They divide the rate by 1 + β, and we the loss, which their plain SGD cannot tell apart.
    betas = np.repeat(script.f_beta(np.arange(SIEVE_EPOCHS)), len(loader))
    kept = (script.loss_div_all <= 0) | (np.arange(SIEVE_EPOCHS) <= 30)
    trace = {"losses": list(losses / (1 + betas)), "selections": list(map(harness.selection, kept.T))}
    return trace | trial.outcome(script.model), torch.from_numpy(~np.isin(range(len(trial)), script.idx_last))


def theirs(trial: Trial, rate: float, our_batches: bool, checkout: Path) -> Trace:
    trace, kept = sieve(trial, checkout)
    if trial.epochs == SIEVE_EPOCHS:
        return trace
    config = yaml.safe_load((checkout / "phase2" / "confs" / f"resnet34_ins_{rate}.yaml").read_text("utf-8"))
    modules: dict[str, dict] = {
        "theconf": {"Config": SimpleNamespace(get=lambda: config), "ConfigArgumentParser": None},
        "data": {"get_dataloaders": None},
        "networks": dict.fromkeys(("get_model", "num_class")),
    }
    script = harness.run_script(
        checkout / "phase2" / "phase2.py", modules=modules, replace=REPORTS, until="if __name__"
    )
    network, share = trial.new_network(1), config["batch_unsup"] / (config["batch"] + config["batch_unsup"])
    optimizer = torch.optim.SGD(network.parameters(), **RETRAINING)

    def rejected(epoch: int, rows: list[Tensor]) -> Iterator[tuple[Tensor, ...]]:
        for indices in rows:
            config["batch_unsup"] = len(indices)
            yield trial.view(epoch)[indices], trial.view(epoch, 1)[indices]

    with harness.backward_losses() as losses:
        for epoch in range(SIEVE_EPOCHS, trial.epochs):
            first, second = ([i[side[i]] for i in trial.batches(epoch)] for side in (kept, ~kept))
            if not our_batches:
                size = round(share * trial.batch_size)
                first = [
                    i for i in torch.cat(first).split(trial.batch_size - size) if len(i) + size == trial.batch_size
                ]
                second = [i for i in torch.cat(second).split(size) if len(i) == size]
            labelled = [(trial.view(epoch, 1)[indices], trial.labels[indices]) for indices in first]
            unlabelled = Rows(partial(rejected, epoch, second), trial, trial.batch_size)
            script.run_epoch(
                network, labelled, unlabelled, nn.CrossEntropyLoss(), optimizer, verbose=False, unsupervised=True
            )
            trace["selections"].append(harness.selection(kept))
    return trace | {"losses": trace["losses"] + losses} | trial.outcome(network)


def comparison(trial: Trial, rate: float, our_batches: bool = True) -> Comparison:
    options, optimizer = recipe_options("cores", trial, f"instance:{rate}", 100), harness.sgd(0.1, 0, 0)
    ours = OurLoop("cores", options, trial.epochs, trial, optimizer, selections=True)
    ours.settings_at = lambda epoch: RETRAINING if epoch >= SIEVE_EPOCHS else {}
    return Comparison("cores", f"instance:{rate}, {trial.network}", ours, partial(theirs, trial, rate, our_batches))


def departure(seed: int) -> Comparison:
    return comparison(long_trial(seed, SIEVE_EPOCHS + 20), 0.4, our_batches=False)


COMPARISONS = [
    comparison(Trial(epochs=SIEVE_EPOCHS), 0.4),  # the sieve alone
    *(comparison(Trial(epochs=SIEVE_EPOCHS + 3, network="group norm"), rate) for rate in (0.2, 0.4, 0.6)),
]

if __name__ == "__main__":
    harness.main("UCSC-REAL/cores", COMPARISONS)
