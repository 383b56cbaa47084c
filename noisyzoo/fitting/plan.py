"""What a fit trains, and for how long."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.options import in_range
from noisyzoo.core.settings import Settings
from noisyzoo.fitting.start import Start
from noisyzoo.recipes.compose import compose, sort_overrides
from noisyzoo.recipes.protocols import FINETUNE

GPU_STRATEGY = "complementary"  # what --set refers to on a GPU, where it needs no --strategy
NOT_SETTABLE = {"noise", "subset", "samples_per_class", "holdout", "model", "protocol"}
HEAD_EPOCHS, HEAD_RATE = 10, 3e-3
CROP_SHARE = 0.875
RATE_WITHOUT_BATCH_NORM = 1e-5  # transformers lose their pretraining at the rates that suit ResNets
# The most epochs of fine-tuning, the fewest, and the passes over single photos that lie between them.
FINETUNE_BUDGETS = {"cuda": (FINETUNE.epochs, 5, 3_000_000), "other": (6, 3, 30_000)}


@dataclass(frozen=True)
class Plan:
    """Without a `strategy`, only a head is trained."""

    start: Start
    strategy: str | None
    epochs: int
    seed: int
    overrides: Mapping[str, Any]

    def head(self) -> Settings:
        return replace(
            self.start.settings,
            protocol="fit",
            noise="none",
            seed=self.seed,
            epochs=HEAD_EPOCHS if self.strategy else max(1, self.epochs),
            lr=HEAD_RATE,
            weight_decay=0.0,  # the loss has a penalty of its own
        )

    def finetuning(self, num_classes: int, noise_rate: float, flip: bool, network: nn.Module | None = None) -> Settings:
        kept = {name: getattr(self.start.settings, name) for name in ("model", "model_args", "image_size")}
        protocol = replace(FINETUNE, **kept, resize=round(kept["image_size"] / CROP_SHARE), seed=self.seed)
        if network and not any(isinstance(module, nn.BatchNorm2d) for module in network.modules()):
            protocol = replace(protocol, lr=RATE_WITHOUT_BATCH_NORM)
        if self.start.own_weights:
            protocol = replace(protocol, pretrained=False)
        assert self.strategy is not None
        given = sort_overrides(self.strategy, self.overrides)[0]
        planned = {"epochs": self.epochs, "flip": flip}
        overrides = {f"recipe.{name}": value for name, value in planned.items() if name not in given} | {
            **self.overrides
        }
        return compose(self.strategy, protocol, num_classes, overrides, noise_rate=round(noise_rate, 2))


def make_plan(
    start: Start,
    count: int,
    device: torch.device,
    *,
    strategy: str | None,
    epochs: int | None,
    seed: int,
    overrides: Mapping[str, Any],
) -> Plan:
    gpu = device.type == "cuda"
    if overrides and not strategy:
        if not gpu:
            raise NoisyzooError("--set changes the settings of fine-tuning. Add --strategy.")
        strategy = GPU_STRATEGY
    if fixed := sorted({key.removeprefix("recipe.") for key in overrides} & NOT_SETTABLE):
        raise NoisyzooError(f"fit does not take --set {fixed[0]}.")
    if epochs is None:
        most, fewest, passes = FINETUNE_BUDGETS["cuda" if gpu else "other"]
        epochs = min(most, max(fewest, math.ceil(passes / max(count, 1)))) if strategy else HEAD_EPOCHS
    plan = Plan(start, strategy, in_range("epochs", epochs, 0), seed, overrides)
    plan.head()  # checks the seed
    return plan
