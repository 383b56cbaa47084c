"""ProMix against Justherozen/ProMix, whose whole `Train_promix.py` is run with the flags of its `run.sh`."""

import random
import sys
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np
import scipy.stats
import torch
from torch import Tensor, nn

from benchmarks.parity import harness
from benchmarks.parity.departures import Ours, Rows, Trial, among, long_trial, recipe_options
from benchmarks.parity.harness import Comparison, Trace

FLAG_OF = {"warmup": "pretrain_ep", "ramp": "warmup_ep", "threshold": "tau", "prior_decay": "bias_m"}


def patch_draws(number: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """An FMix mask's spectrum, and its share of the image with the coin that rounds that share."""
    draw = harness.seeded("patch", number)
    return draw.randn(size, size // 2 + 1, 2), draw.rand(2)


class OurLoop(Ours):
    def __call__(self) -> Trace:
        numbers, draws, waiting = count(), harness.Draws(), list[Tensor]()

        def normal(*_: Any, **__: Any) -> Tensor:
            spectrum, shares = patch_draws(next(numbers), self.data.size)
            waiting[:] = [torch.from_numpy(shares), draws.permutation(self.data.batch_size).argsort()]
            return torch.from_numpy(spectrum[:2])

        with harness.patched((torch, "randn", normal), (torch, "rand", lambda *_, **__: waiting.pop(0))):
            trace = super().__call__()
        strategy: Any = self.strategy
        return trace | {
            "heads": harness.weights_of(strategy.auxiliary_heads),
            "priors": strategy.priors.flatten().tolist(),
        }

    def before(self, epoch: int) -> None:
        if epoch == 0:
            for k, head in enumerate(self.strategy.get_submodule("auxiliary_heads").children()):
                harness.fill(head, 2 + k)


class TheirNetwork(nn.Module):
    def __init__(self, trial: Trial, k: int) -> None:
        super().__init__()
        self.layers = trial.new_network(k)
        self.head = trial.new_network(k)[-1]
        harness.fill(self.head, 2 + k)

    def forward(self, images: Tensor, train: bool = False, use_ph: bool = False) -> Any:
        features = self.layers[:-1](images)
        outputs = self.layers[-1](features), self.head(features), None
        return outputs[: 2 + train] if use_ph else outputs[0]


def theirs(trial: Trial, flags: str, checkout: Path) -> Trace:
    Path("checkpoint").mkdir()
    pair, selections = SimpleNamespace(net1=TheirNetwork(trial, 0), net2=TheirNetwork(trial, 1)), []
    mixes, patches, draws, zeros, permutation = count(), count(), harness.Draws(), torch.zeros, torch.randperm
    step: dict[str, Any] = {}  # their variables in the present step, and the draws for its next patch

    def rows(epoch: int, *small_loss: Any) -> Iterator[tuple[Any, ...]]:
        selected = torch.ones(len(trial), dtype=torch.bool)
        for i in trial.batches(epoch):
            given = trial.view(epoch)[i], trial.view(epoch, 1)[i], trial.labels[i]
            yield (*given, *(torch.from_numpy(each)[i] for each in small_loss), None, None)[: 4 + 3 * bool(small_loss)]
            if small_loss:
                selected[i] = step["chosen"][0] & (step["pseudo_label_l"].argmax(1) == trial.labels[i])
        selections.append(harness.selection(selected))

    def run(mode: str, _: Any = None, *small_loss: Any) -> Any:
        if mode in ("eval_train", "test"):
            return [(trial.images, trial.labels, torch.arange(len(trial)))], None
        return Rows(partial(rows, harness.local_variables()["epoch"], *small_loss), trial, trial.batch_size), None

    def partners(_: int) -> Tensor:
        """Each network draws for mixup and then for FMix, first for one head and then for the other."""
        if (turn := next(mixes) % 8) == 0:
            step.update(harness.local_variables())
            step["chosen"] = [torch.isin(torch.arange(trial.batch_size), step[f"idx_chosen{k}"]) for k in ("", "_2")]
        return among(step["chosen"][turn // 4], (draws.permutation if turn % 2 else permutation)(trial.batch_size))

    def share(*_: float) -> float:
        step["spectrum"], (area, step["coin"]) = patch_draws(next(patches), trial.size)
        return area

    modules: dict[str, dict] = {
        "model": {"DualNet": lambda _: SimpleNamespace(cuda=lambda: pair)},
        "dataloader_cifarn": {"cifarn_dataloader": lambda *_, **__: SimpleNamespace(run=run)},
    }
    changes = harness.patched(
        (torch, "zeros", lambda *size, **rest: zeros(*([len(trial)] if size == (50000,) else size), **rest)),
        (torch, "float", torch.double),
        (torch, "save", lambda *_: None),
        (torch, "randperm", partners),
        (scipy.stats.beta, "rvs", share),
        (np.random, "randn", lambda *_: step["spectrum"][None]),
        (random, "random", lambda: step["coin"]),
    )
    flags += f" --dataset cifar{trial.num_classes} --num_class {trial.num_classes} --num_epochs {trial.epochs - 1}"
    flags += f" --batch_size {trial.batch_size} --cosine -lr_decay_rate 1"  # which keeps the rate constant

    def small_patches(**_: Any) -> Any:
        return sys.modules["utils.fmix"].FMix(size=(trial.size, trial.size))

    replace = {"test": lambda *_: None, "FMix": small_patches}
    with changes, harness.backward_losses() as losses:
        script = harness.run_script(checkout / "Train_promix.py", flags, modules=modules, replace=replace)
    priors = torch.cat([script.pi1, script.pi1_unrel, script.pi2, script.pi2_unrel]).tolist()
    trace = {"losses": losses, "selections": selections, "heads": harness.weights_of(pair.net1.head, pair.net2.head)}
    return trace | {"priors": priors} | trial.outcome(pair.net1.layers, pair.net2.layers)


def comparison(trial: Trial, noise: str, flags: str, **shortened: Any) -> Comparison:
    flags += "".join(f" --{FLAG_OF[name]} {value}" for name, value in shortened.items() if name in FLAG_OF)
    flags += f" --start_expand {trial.epochs - shortened['relabel_from']}"
    options = recipe_options("promix", trial, noise, 600) | shortened | {"rest_until": 2 * shortened["ramp"]}
    ours = OurLoop("promix", options, trial.epochs, trial, harness.sgd(0.05), selections=True)
    return Comparison(
        "promix", f"cifar{trial.num_classes} {noise}, {trial.network}", ours, partial(theirs, trial, flags)
    )


def departure(seed: int) -> Comparison:
    return comparison(long_trial(seed, 20), "uniform:0.5", "--rho_range 0.5,0.5", warmup=3, ramp=3, relabel_from=12)


# A threshold that a tiny network reaches, and priors that move within a few epochs.
SHORT: dict[str, Any] = {"warmup": 2, "ramp": 3, "relabel_from": 5, "threshold": 0.3, "prior_decay": 0.9}
GROUP_NORM = partial(Trial, epochs=8, network="group norm")
COMPARISONS = [
    comparison(GROUP_NORM(), "uniform:0.2", "--rho_range 0.7,0.7 --noise_mode sym", **SHORT),
    comparison(GROUP_NORM(), "asymmetric:0.4", "--rho_range 0.5,0.5 --noise_mode asym", **SHORT),
    comparison(
        GROUP_NORM(num_classes=100), "uniform:0.5", "--rho_range 0.5,0.5 --debias_output 0.5 --debias_pl 0.5", **SHORT
    ),
    # The mixed images, of which our batch norm sees more, have no weight yet.
    comparison(Trial(epochs=11, statistics=False), "uniform:0.5", "--rho_range 0.5,0.5", ramp=10**12, relabel_from=11),
]

if __name__ == "__main__":
    harness.main("Justherozen/ProMix", COMPARISONS)
