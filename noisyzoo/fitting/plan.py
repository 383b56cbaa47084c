"""How much work a fit does, from the machine and the number of photos."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import timm
import torch

from noisyzoo.errors import NoisyzooError
from noisyzoo.models import check_architecture
from noisyzoo.options import in_range
from noisyzoo.recipes.compose import compose
from noisyzoo.recipes.protocols import FINETUNE
from noisyzoo.settings import Settings

DEFAULT_STRATEGY = "complementary"
CPU_MODEL, GPU_MODEL = "resnet18.a1_in1k", FINETUNE.model
CROP_SHARE = 0.875  # networks are pretrained on crops, and expect their subject to be about as large
MAX_MIRRORED = 20_000
# The most epochs, the fewest, and the passes over single photos that lie between them.
LAST_STAGE_BUDGET = (4, 1, 20_000)
FINETUNE_BUDGETS = {"cuda": (FINETUNE.epochs, 5, 3_000_000), "other": (6, 3, 30_000)}


@dataclass(frozen=True)
class Plan:
    """Without a `strategy`, only the last stage is trained."""

    start: Settings  # the network that features come from
    strategy: str | None
    epochs: int
    views: int
    overrides: Mapping[str, Any]

    def finetuning(self, num_classes: int, noise_rate: float, views: int) -> Settings:
        assert self.strategy is not None
        kept = {name: getattr(self.start, name) for name in ("model", "image_size", "resize", "seed")}
        protocol = replace(FINETUNE, **kept)
        overrides = {"recipe.epochs": self.epochs, "recipe.flip": views == 2, **self.overrides}
        return compose(self.strategy, protocol, num_classes, overrides, noise_rate=round(noise_rate, 2))

    def last_stage_recipe(self, views: int) -> dict[str, Any]:
        kept = ("dataset", "noise", "seed", "model", "pretrained", "image_size", "resize")
        described = {"name": "last_stage_custom", "method": "last_stage", "epochs": self.epochs, "flip": views == 2}
        return described | {name: getattr(self.start, name) for name in kept}


def make_plan(
    count: int,
    device: torch.device,
    *,
    model: str | None,
    strategy: str | None,
    epochs: int | None,
    seed: int,
    overrides: Mapping[str, Any],
) -> Plan:
    gpu = device.type == "cuda"
    model, strategy = model or (GPU_MODEL if gpu else CPU_MODEL), strategy or (DEFAULT_STRATEGY if gpu else None)
    start = starting_network(model, seed)
    if overrides and not strategy:
        raise NoisyzooError("--set changes the settings of fine-tuning. Add --strategy.")
    if fixed := sorted(
        {key.removeprefix("recipe.") for key in overrides}
        & {"noise", "subset", "samples_per_class", "holdout", "model", "protocol"}
    ):
        raise NoisyzooError(f"fit does not take --set {fixed[0]}.")
    most, fewest, passes = FINETUNE_BUDGETS["cuda" if gpu else "other"] if strategy else LAST_STAGE_BUDGET
    epochs = min(most, max(fewest, math.ceil(passes / max(count, 1)))) if epochs is None else epochs
    return Plan(start, strategy, in_range("epochs", epochs, 0), 2 if gpu or count <= MAX_MIRRORED else 1, overrides)


def starting_network(model: str, seed: int) -> Settings:
    check_architecture(model)
    pretrained = timm.is_model_pretrained(model.split(".")[0])
    if not pretrained:
        warnings.warn(f"{model} has no pretrained weights, so labels are judged on random features.", stacklevel=4)
    cfg = timm.get_pretrained_cfg(model)
    size = cfg.input_size[-1] if cfg else FINETUNE.image_size
    return Settings(model=model, pretrained=pretrained, image_size=size, resize=round(size / CROP_SHARE), seed=seed)
