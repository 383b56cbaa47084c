from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.strategies.base import Strategy, register_strategy
from noisyzoo.strategies.probability import normalize


@register_strategy("elr")
class EarlyLearningRegularization(Strategy):
    """Pulls predictions towards their own moving average; the loss may be negative. Liu et al., 2020."""

    scheduled = False
    targets: Tensor

    def __init__(self, num_samples: int, num_classes: int, *, beta: float = 0.7, strength: float = 3.0) -> None:
        super().__init__(num_samples, num_classes)
        self.beta, self.strength = in_range("beta", beta, 0, 1, ends="[)"), in_range("strength", strength, 0)
        self.register_buffer("targets", torch.zeros(num_samples, num_classes))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        beta, strength = (0.9, 7.0) if task.many_classes else (0.9, 1.0) if task.class_conditional else (0.7, 3.0)
        return {"beta": beta, "strength": strength}

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        probs = logits.softmax(-1).clamp(1e-4, 1 - 1e-4)
        targets = self.beta * self.targets[indices] + (1 - self.beta) * normalize(probs.detach())
        self.remember(self.targets, indices, targets)
        return cross_entropy(logits, labels) + self.strength * (1 - (targets * probs).sum(-1)).log().mean()
