from typing import Any

import torch
from torch import Tensor

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.losses.base import pick
from noisyzoo.strategies.base import Strategy, register_strategy
from noisyzoo.strategies.selection import smallest, weighted_mean


@register_strategy("coteaching")
class CoTeaching(Strategy):
    """Two networks, each trained on the samples to which the other gives a small loss. Han et al., 2018."""

    protocol = "foci"
    num_networks = 2
    kept_fraction: Tensor

    def __init__(
        self, num_samples: int, num_classes: int, *, noise_rate: float, ramp: int = 9, per_class: bool = False
    ) -> None:
        super().__init__(num_samples, num_classes, selects=True)
        self.noise_rate = in_range("noise_rate", noise_rate, 0, 1, ends="[)")
        self.ramp, self.per_class = in_range("ramp", ramp, 1), per_class
        self.register_buffer("kept_fraction", torch.tensor(1.0))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return {"ramp": task.scaled(15, of=100)}

    def schedule(self, epoch: int) -> None:
        self.kept_fraction.fill_(1 - self.noise_rate * min((epoch + 1) / self.ramp, 1))  # the authors count from 1

    def small_losses(self, losses: Tensor, labels: Tensor) -> Tensor:
        return smallest(losses, self.kept_fraction, within=labels if self.per_class else None, up=False)

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        first, second = -pick(logits.log_softmax(-1), labels)
        for_first = self.small_losses(second, labels)
        self.remember(self.selected, indices, for_first)
        return weighted_mean(first, for_first) + weighted_mean(second, self.small_losses(first, labels))
