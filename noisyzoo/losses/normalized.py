"""Normalised losses and their active-passive pairs. Ma et al., 2020."""

from typing import Any

import torch
from torch import Tensor

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.losses.base import PickedLoss, pick, register_loss
from noisyzoo.losses.classic import LOG_ZERO, MeanAbsoluteError, ReverseCrossEntropy, WeightedPair


@register_loss("nce")
class NormalizedCrossEntropy(PickedLoss):
    """Normalised cross-entropy, scale·ln p_y / Σ ln p. Ma et al., 2020."""

    def __init__(self, scale: float = 1.0) -> None:
        super().__init__()
        self.scale = in_range("scale", scale, 0)

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        return self.scale * pick(log_probs, labels) / log_probs.sum(-1)


@register_loss("nfl")
class NormalizedFocalLoss(PickedLoss):
    """Normalised focal loss; the focal factors carry no gradient. Ma et al., 2020."""

    def __init__(self, gamma: float = 0.5, scale: float = 1.0) -> None:
        super().__init__()
        self.gamma, self.scale = in_range("gamma", gamma, 0), in_range("scale", scale, 0)

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        focal = (-torch.expm1(log_probs.detach())) ** self.gamma * log_probs
        return self.scale * pick(focal, labels) / focal.sum(-1)


@register_loss("nce_rce")
class NceRce(WeightedPair):
    """alpha·NCE + beta·RCE. Ma et al., 2020."""

    def __init__(self, alpha: float = 1.0, beta: float = 1.0, log_zero: float = LOG_ZERO) -> None:
        super().__init__(alpha, NormalizedCrossEntropy(), beta, ReverseCrossEntropy(log_zero=log_zero))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return {"alpha": 10.0, "beta": 0.1} if task.many_classes else {}


@register_loss("nce_mae")
class NceMae(WeightedPair):
    """alpha·NCE + beta·(1 − p_y). Ma et al., 2020."""

    def __init__(self, alpha: float = 1.0, beta: float = 1.0) -> None:
        super().__init__(alpha, NormalizedCrossEntropy(), beta, MeanAbsoluteError(scale=1.0))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return {"alpha": 10.0} if task.many_classes else {}


@register_loss("nfl_rce")
class NflRce(WeightedPair):
    """alpha·NFL + beta·RCE. Ma et al., 2020."""

    def __init__(self, alpha: float = 1.0, beta: float = 1.0, gamma: float = 0.5, log_zero: float = LOG_ZERO) -> None:
        super().__init__(alpha, NormalizedFocalLoss(gamma), beta, ReverseCrossEntropy(log_zero=log_zero))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return NceRce.recipe_options(task)
