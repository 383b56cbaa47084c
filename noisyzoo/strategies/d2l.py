import math
from statistics import fmean, pstdev
from typing import Any

import torch
from torch import Tensor

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.strategies.base import Batch, Networks, Strategy, register_strategy
from noisyzoo.strategies.neighbours import batch_neighbours
from noisyzoo.strategies.probability import one_hot, soft_cross_entropy


@register_strategy("d2l")
class DimensionalityDriven(Strategy):
    """Blends labels with predictions once the features' intrinsic dimension turns upwards. Ma et al., 2018."""

    measurements: Tensor
    slot: Tensor
    label_share: Tensor

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        warmup: int = 45,
        horizon: int = 120,
        pace: float = 1.0,
        window: int = 5,
        neighbours: int = 20,
    ) -> None:
        super().__init__(num_samples, num_classes)
        self.warmup, self.horizon = in_range("warmup", warmup, 0), in_range("horizon", horizon, 1)
        self.pace = in_range("pace", pace, 0, ends="(]")
        self.window, self.neighbours = in_range("window", window, 2), in_range("neighbours", neighbours, 2)
        self.register_buffer("measurements", torch.zeros(horizon, 2))  # each epoch's sum of dimensions, and their count
        self.register_buffer("slot", torch.zeros(1, dtype=torch.long))
        self.register_buffer("label_share", torch.tensor(1.0))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        warmup = task.scaled(65, of=200) if task.many_classes else task.scaled(45, of=120)
        return {"warmup": warmup, "horizon": task.epochs, "window": min(5, task.scaled(5, of=120, at_least=2))}

    def dimensions(self, epochs: int) -> dict[int, float]:
        """The mean dimension in each of the first epochs."""
        return {
            epoch: total / count for epoch, (total, count) in enumerate(self.measurements[:epochs].tolist()) if count
        }

    def schedule(self, epoch: int) -> None:
        slot = min(epoch, self.horizon - 1)
        measured = self.dimensions(slot)
        values = list(measured.values())
        turned = any(
            values[k] > fmean(earlier := values[k - self.window : k]) + 2 * pstdev(earlier)
            for k, at in enumerate(measured)
            if k >= self.window and at + 1 >= self.warmup
        )
        expansion = values[-1] / min(values) if turned else 0
        self.label_share.fill_(math.exp(-self.pace * slot / self.horizon * expansion))
        self.slot.fill_(slot)

    def step(self, networks: Networks, batch: Batch) -> Tensor:
        (network,) = self.begin(networks, batch)
        logits, features = network.with_features(batch.views[0])
        if self.training and len(features) > 2:
            dimensions = local_dimensions(features.detach(), self.neighbours)
            usable = dimensions.isfinite() & (dimensions > 0)  # copies of an image are at distance zero
            measured = torch.stack([dimensions.masked_fill(~usable, 0).sum(), usable.sum()])
            self.measurements.index_add_(0, self.slot, measured[None])
        predicted, given = (one_hot(each, self.num_classes) for each in (logits.argmax(-1), batch.labels))
        return soft_cross_entropy(logits, torch.lerp(predicted, given, self.label_share)).mean()

    def metrics(self) -> dict[str, float]:
        dimension = self.dimensions(self.horizon).get(int(self.slot))
        return {"label_share": float(self.label_share)} | ({"dimension": dimension} if dimension else {})


def local_dimensions(features: Tensor, neighbours: int) -> Tensor:
    """The maximum-likelihood estimate from the distances to each row's nearest others."""
    distances, _ = batch_neighbours(features, neighbours)
    return 1 / (distances[:, -1:] / distances).log().mean(1)
