"""Cross-entropy, the absolute error, and the losses that lie between them."""

import math
from typing import Any

from torch import Tensor

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.losses.base import PickedLoss, pick, register_loss

LOG_ZERO = math.log(1e-4)  # as in the released code of SCE and APL; the papers quote −4


def miss(log_probs: Tensor, labels: Tensor) -> Tensor:
    """1 − p_y."""
    return 1 - pick(log_probs, labels).exp()


@register_loss("ce")
class CrossEntropy(PickedLoss):
    """Cross-entropy, −ln p_y."""

    protocol = "foci"

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        return -pick(log_probs, labels)


@register_loss("mae")
class MeanAbsoluteError(PickedLoss):
    """Absolute error, scale·(1 − p_y); the default is the L1 distance. Ghosh et al., 2017."""

    def __init__(self, scale: float = 2.0) -> None:
        super().__init__()
        self.scale = in_range("scale", scale, 0)

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        return self.scale * miss(log_probs, labels)


@register_loss("gce")
class GeneralizedCrossEntropy(PickedLoss):
    """Generalised cross-entropy, (1 − p_y^q) / q. Zhang and Sabuncu, 2018."""

    def __init__(self, q: float = 0.7) -> None:
        super().__init__()
        self.q = in_range("q", q, 0, 1, ends="(]")

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        return (1 - (self.q * pick(log_probs, labels)).exp()) / self.q


@register_loss("rce")
class ReverseCrossEntropy(PickedLoss):
    """Reverse cross-entropy, −scale·log_zero·(1 − p_y). Wang et al., 2019."""

    def __init__(self, scale: float = 1.0, log_zero: float = LOG_ZERO) -> None:
        super().__init__()
        self.scale = in_range("scale", scale, 0)
        self.steepness = in_range("−log_zero", -log_zero, 0, ends="(]")

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        return self.scale * self.steepness * miss(log_probs, labels)


class WeightedPair(PickedLoss):
    """alpha times one loss plus beta times another."""

    def __init__(self, alpha: float, first: PickedLoss, beta: float, second: PickedLoss) -> None:
        super().__init__()
        self.alpha, self.beta = in_range("alpha", alpha, 0), in_range("beta", beta, 0)
        self.first, self.second = first, second

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        first, second = self.first.per_sample(log_probs, labels), self.second.per_sample(log_probs, labels)
        return self.alpha * first + self.beta * second


@register_loss("sce")
class SymmetricCrossEntropy(WeightedPair):
    """Symmetric cross-entropy, alpha·CE + beta·RCE. Wang et al., 2019."""

    def __init__(self, alpha: float = 0.1, beta: float = 1.0, log_zero: float = LOG_ZERO) -> None:
        super().__init__(alpha, CrossEntropy(), beta, ReverseCrossEntropy(log_zero=log_zero))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return {"alpha": 6.0, "beta": 0.1} if task.many_classes else {}
