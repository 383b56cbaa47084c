from typing import Any

import torch
from torch import Tensor

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.losses.base import pick
from noisyzoo.strategies.base import Strategy, register_strategy
from noisyzoo.strategies.selection import weighted_mean


@register_strategy("active_bias")
class ActiveBias(Strategy):
    """Stresses samples whose predicted probability has varied most. Chang et al., 2017."""

    protocol = "foci"
    moments: Tensor

    def __init__(self, num_samples: int, num_classes: int, *, warmup: int = 25, smoothing: float = 0.2) -> None:
        super().__init__(num_samples, num_classes)
        self.warmup, self.smoothing = in_range("warmup", warmup, 0), in_range("smoothing", smoothing, 0, ends="(]")
        self.register_buffer("moments", torch.zeros(num_samples, 3))  # count, mean, sum of squared deviations

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return {"warmup": task.scaled(25, of=100)}

    def schedule(self, epoch: int) -> None:
        self.phase = int(epoch >= self.warmup)

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        losses = -pick(logits.log_softmax(-1), labels)
        count, mean, squares = self.moments[indices].unbind(1)
        surprise = (-losses.detach()).exp() - mean
        updated = [count + 1, mean + surprise / (count + 1), squares + surprise**2 * count / (count + 1)]
        self.remember(self.moments, indices, torch.stack(updated, 1))
        if self.phase == 0:
            return losses.mean()
        variance = squares / count.clamp_min(1)
        return weighted_mean(losses, (variance + variance**2 / (count - 1).clamp_min(1)).sqrt() + self.smoothing)
