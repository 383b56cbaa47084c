"""ELR and ELR+ against shengliu66/ELR, whose two `train.py` are run with their own configuration files.

ELR+'s networks take an epoch each in turn. For the comparison, their trainer is called one step at a time for each.
"""

import io
import json
import math
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr
from copy import deepcopy
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import Mock

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np
import torch
from torch import Tensor

from benchmarks.parity import harness
from benchmarks.parity.departures import Ours, Rows, Trial, long_trial, recipe_options
from benchmarks.parity.harness import Comparison, Trace

RAMP = 3  # epochs


def run_trainer(
    folder: Path,
    config: dict[str, Any],
    epochs: int,
    loaders: list[Any],
    new_network: Callable[[int], Any],
    flags: str = "",
    train: Callable[[Any], None] = lambda trainer: trainer.train(),
) -> tuple[Any, list[float]]:
    """Run a `train.py` of the template that ELR and SOP share, and return its trainer and its losses."""
    config["trainer"] |= {"epochs": epochs, "save_dir": "saved", "monitor": "off", "verbosity": 0}
    Path("config.json").write_text(json.dumps(config), "utf-8")
    trainers, numbers, waiting = [], count(), iter([*loaders, Mock()])
    for loader in loaders:
        loader.split_validation = lambda: None

    def new_trainer(*arguments: Any, **options: Any) -> Mock:
        trainers.append(sys.modules["trainer"].Trainer(*arguments, **options | {"test_data_loader": None}))
        return Mock(train=lambda: train(trainers[0]))

    modules: dict[str, dict] = {name: {} for name in ("mlflow", "mlflow.pytorch", "comet_ml", "requests")} | {
        "data_loader.data_loaders": {config["data_loader"]["type"]: lambda *_, **__: next(waiting)},
        "model.model": dict.fromkeys(("resnet34", "PreActResNet18"), lambda **_: new_network(next(numbers))),
    }
    one_device = harness.patched((torch.cuda, "device_count", lambda: 1))
    with one_device, redirect_stderr(io.StringIO()), harness.backward_losses() as losses:
        harness.run_script(
            folder / "train.py", f"-c config.json {flags}", modules=modules, replace={"Trainer": new_trainer}
        )
    return trainers[0], losses


def row(trial: Trial, epoch: int, indices: Tensor) -> tuple[Any, ...]:
    return trial.view(epoch)[indices], trial.labels[indices], indices, None


def their_elr(trial: Trial, name: str, checkout: Path) -> Trace:
    config = json.loads((checkout / "ELR" / f"config_{name}.json").read_text("utf-8"))
    loader = harness.Loader(trial, partial(row, trial))
    trainer, losses = run_trainer(checkout / "ELR", config, trial.epochs, [loader], trial.new_network)
    return {"losses": losses} | trial.outcome(trainer.model)


def train_together(trial: Trial, trainer: Any) -> None:
    for epoch in range(trial.epochs):
        for indices in trial.batches(epoch):
            loader = Rows(partial(list, [row(trial, epoch, indices)]), trial, trial.batch_size)
            for k, peer in [(1, deepcopy(trainer.model_ema2)), (2, deepcopy(trainer.model_ema1))]:
                network, teacher, criterion, optimizer = (
                    getattr(trainer, f"{part}{k}") for part in ("model", "model_ema", "train_criterion", "optimizer")
                )
                trainer._train_epoch(epoch + 1, network, teacher, peer, loader, criterion, optimizer, Mock())
            trainer.global_step += 1


def their_elr_plus(trial: Trial, name: str, ramp: int, together: bool, checkout: Path) -> Trace:
    config = json.loads((checkout / "ELR_plus" / f"config_{name}.json").read_text("utf-8"))
    config |= {key: ramp * len(trial.batches(0)) for key in ("ema_step", "coef_step") if config[key]}
    loaders = [harness.Loader(trial, partial(row, trial), epoch=first - 1) for first in (0, 500)]
    run = partial(run_trainer, checkout / "ELR_plus", config, trial.epochs, loaders)
    if together:  # each network is followed by its teacher and by a spare, which get its first weights
        trainer, losses = run(lambda number: trial.new_network(number // 3), train=partial(train_together, trial))
    else:
        trainer, losses = run(lambda number: trial.new_network({0: 0, 3: 1}.get(number, number + 2)))
    return {"losses": np.reshape(losses, (-1, 2)).sum(1).tolist()} | trial.outcome(trainer.model1, trainer.model2)


def cosine(epoch: int, period: int = 10, lowest: float = 1e-3) -> Mapping[str, float]:
    return {"lr": lowest + (0.02 - lowest) * (1 + math.cos(math.pi * epoch / period)) / 2}


def elr(trial: Trial, name: str, noise: str) -> Comparison:
    options = recipe_options("elr", trial, noise, 150)
    ours = Ours("elr", options, trial.epochs, trial, harness.sgd(0.02, weight_decay=1e-3))
    if name == "cifar10":
        ours.settings_at = cosine
    return Comparison("elr", name, ours, partial(their_elr, trial, name))


def elr_plus(trial: Trial, name: str, noise: str, ramp: int = RAMP, together: bool = True) -> Comparison:
    ours = Ours("elr_plus", recipe_options("elr_plus", trial, noise, 200) | {"ramp": ramp}, trial.epochs, trial)
    return Comparison("elr_plus", name, ours, partial(their_elr_plus, trial, name, ramp, together))


def departure(seed: int) -> Comparison:
    return elr_plus(long_trial(seed, 30), "cifar10", "uniform:0.4", ramp=17, together=False)


CASES = [
    (Trial(), "cifar10", "uniform:0.8"),
    (Trial(), "cifar10_asym", "asymmetric:0.4"),
    (Trial(num_classes=100), "cifar100", "uniform:0.6"),
]
COMPARISONS = [*(elr(*case) for case in CASES), *(elr_plus(*case) for case in CASES)]

if __name__ == "__main__":
    harness.main("shengliu66/ELR", COMPARISONS)
