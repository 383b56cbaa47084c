from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.strategies.base import Strategy, register_strategy

BURNING_IN, HARD, SOFT = range(3)


@register_strategy("mentornet")
class MentorNet(Strategy):
    """The predefined curriculum: weights samples by their loss against a moving quantile. Jiang et al., 2018."""

    moving_quantile: Tensor

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        warmup: int = 18,
        soft_from: int = 90,
        quantile: float = 0.75,
        warmup_dropout: float = 0.5,
        dropout: float = 0.05,
    ) -> None:
        super().__init__(num_samples, num_classes, selects=True)
        self.warmup, self.soft_from = in_range("warmup", warmup, 0), in_range("soft_from", soft_from, warmup)
        self.quantile = in_range("quantile", quantile, 0, 1, ends="(]")
        self.warmup_dropout = in_range("warmup_dropout", warmup_dropout, 0, 1, ends="[)")
        self.dropout = in_range("dropout", dropout, 0, 1, ends="[)")
        self.register_buffer("moving_quantile", torch.tensor(0.0))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        stages = {"warmup": task.scaled(18, of=100), "soft_from": task.scaled(90, of=100)}
        return stages | {"quantile": 0.5 if task.noise_rate >= 0.8 else 0.75}

    def schedule(self, epoch: int) -> None:
        self.phase = (epoch >= self.warmup) + (epoch >= self.soft_from)

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        losses = cross_entropy(logits, labels, reduction="none")
        of_batch = losses.detach().sort().values[round(self.quantile * (len(losses) - 1))]
        moving = (self.moving_quantile + of_batch) / 2
        if self.training:
            self.moving_quantile.copy_(moving)
        excess = losses.detach() - moving
        if self.phase == BURNING_IN:
            weights = torch.ones_like(excess)
        else:
            weights = (excess <= 0).to(excess.dtype) if self.phase == HARD else (1 - excess).clamp(0, 1)
        self.remember(self.selected, indices, weights > 0.5)
        dropped = torch.rand_like(weights) < (self.warmup_dropout if self.phase == BURNING_IN else self.dropout)
        return (weights * ~dropped * losses).mean()
