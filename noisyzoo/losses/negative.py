"""Active negative losses. Ye et al., 2023."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.losses.base import PickedLoss, pick, register_loss
from noisyzoo.losses.classic import WeightedPair
from noisyzoo.losses.normalized import NormalizedCrossEntropy


@register_loss("nnce")
class NormalizedNegativeCrossEntropy(PickedLoss):
    """Normalised negative cross-entropy, 1 − t_y / Σ t with t = ln p − ln min_prob. Ye et al., 2023."""

    def __init__(self, min_prob: float = 1e-7) -> None:
        super().__init__()
        self.floor = math.log(in_range("min_prob", min_prob, 0, 1, ends="()"))

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        heights = (log_probs - self.floor).clamp_min(0)
        return 1 - pick(heights, labels) / heights.sum(-1).clamp_min(1e-12)


@register_loss("anl_ce")
class ActiveNegativeLoss(WeightedPair):
    """alpha·NCE + beta·NNCE + delta·‖θ‖₁; for the last, call `attach(model.parameters())`. Ye et al., 2023."""

    def __init__(self, alpha: float = 5.0, beta: float = 5.0, delta: float = 0.0, min_prob: float = 1e-7) -> None:
        super().__init__(alpha, NormalizedCrossEntropy(), beta, NormalizedNegativeCrossEntropy(min_prob))
        self.delta = in_range("delta", delta, 0)
        self.penalized: list[Tensor] = []

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return {"alpha": 10.0, "beta": 1.0, "delta": 5e-7} if task.many_classes else {"delta": 5e-5}

    @classmethod
    def recipe_settings(cls, task: Task) -> dict[str, Any]:
        return {"weight_decay": 0.0}

    def attach(self, parameters: Iterable[Tensor]) -> None:
        self.penalized = list(parameters)

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        losses = super().per_sample(log_probs, labels)
        if not self.delta:
            return losses
        if not self.penalized:
            raise NoisyzooError("anl_ce with delta above 0 needs the weights: call attach(model.parameters()) on it.")
        return losses + self.delta * torch.stack([weights.abs().sum() for weights in self.penalized]).sum()
