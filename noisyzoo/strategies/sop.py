from typing import Any

import torch
from torch import Tensor

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.losses.base import pick
from noisyzoo.strategies.base import Strategy, register_strategy
from noisyzoo.strategies.probability import normalize, one_hot


@register_strategy("sop")
class SparseOverParameterization(Strategy):
    """Gives each sample sparse variables that absorb its label's error. Liu et al., 2022.

    It steps the batch's rows itself: through an optimiser, every step would touch all samples.
    """

    scheduled = False
    u: Tensor
    v: Tensor

    def __init__(self, num_samples: int, num_classes: int, *, lr_u: float = 10.0, lr_v: float = 10.0) -> None:
        super().__init__(num_samples, num_classes, selects=True)
        self.lr_u, self.lr_v = in_range("lr_u", lr_u, 0), in_range("lr_v", lr_v, 0)
        start = torch.Generator().manual_seed(0)  # zeros would never move
        self.register_buffer("u", torch.empty(num_samples, 1).normal_(0, 1e-8, generator=start))
        self.register_buffer("v", torch.empty(num_samples, num_classes).normal_(0, 1e-8, generator=start))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        if not task.many_classes:
            return {"lr_u": 10.0, "lr_v": 10.0}
        return {"lr_u": 0.1, "lr_v": 100.0} if task.class_conditional else {"lr_u": 1.0, "lr_v": 10.0}

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        u, v = self.u[indices], self.v[indices]
        if self.training:
            with torch.enable_grad():
                rows = [u.clone().requires_grad_(), v.clone().requires_grad_()]
                of_u, of_v = torch.autograd.grad(self.objective(logits.detach(), labels, *rows), rows)
            self.remember(self.u, indices, u - self.lr_u * of_u)
            self.remember(self.v, indices, v - self.lr_v * of_v)
            self.remember(self.selected, indices, u[:, 0] ** 2 < 0.5)
        return self.objective(logits, labels, u, v)

    def objective(self, logits: Tensor, labels: Tensor, u: Tensor, v: Tensor) -> Tensor:
        given = one_hot(labels, self.num_classes)
        added, removed = u.square().clamp_max(1) * given, v.square().clamp_max(1) * (1 - given)
        noisy = normalize((logits.softmax(-1) + added - removed.detach()).clamp_min(1e-4)).clamp_min(1e-4)
        residual = one_hot(logits.argmax(-1), self.num_classes) + added - removed - given
        return residual.square().sum(-1).mean() + self.label_loss(noisy, labels)

    def label_loss(self, noisy: Tensor, labels: Tensor) -> Tensor:
        return -pick(noisy, labels).log().mean()
