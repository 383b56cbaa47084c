"""Asymmetric losses, alone and beside NCE. Zhou et al., 2021."""

from typing import Any

from torch import Tensor

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.losses.base import PickedLoss, pick, register_loss
from noisyzoo.losses.classic import WeightedPair
from noisyzoo.losses.normalized import NormalizedCrossEntropy


@register_loss("agce")
class AsymmetricGce(PickedLoss):
    """Asymmetric GCE, ((a + 1)^q − (a + p_y)^q) / q. Zhou et al., 2021."""

    def __init__(self, a: float = 0.6, q: float = 0.6) -> None:
        super().__init__()
        self.a, self.q = in_range("a", a, 0, ends="(]"), in_range("q", q, 0, ends="(]")

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        return ((self.a + 1) ** self.q - (self.a + pick(log_probs, labels).exp()) ** self.q) / self.q


@register_loss("aul")
class AsymmetricUnhinged(PickedLoss):
    """Asymmetric unhinged loss, ((a − p_y)^q − (a − 1)^q) / q. Zhou et al., 2021."""

    def __init__(self, a: float = 5.5, q: float = 3.0) -> None:
        super().__init__()
        self.a, self.q = in_range("a", a, 1, ends="(]"), in_range("q", q, 0, ends="(]")

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        return ((self.a - pick(log_probs, labels).exp()) ** self.q - (self.a - 1) ** self.q) / self.q


@register_loss("nce_agce")
class NceAgce(WeightedPair):
    """alpha·NCE + beta·AGCE. Zhou et al., 2021."""

    def __init__(self, alpha: float = 1.0, beta: float = 4.0, a: float = 6.0, q: float = 1.5) -> None:
        super().__init__(alpha, NormalizedCrossEntropy(), beta, AsymmetricGce(a, q))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return {"alpha": 10.0, "beta": 0.1, "a": 1.8, "q": 3.0} if task.many_classes else {}


@register_loss("nce_aul")
class NceAul(WeightedPair):
    """alpha·NCE + beta·AUL. Zhou et al., 2021."""

    def __init__(self, alpha: float = 1.0, beta: float = 4.0, a: float = 6.3, q: float = 1.5) -> None:
        super().__init__(alpha, NormalizedCrossEntropy(), beta, AsymmetricUnhinged(a, q))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return {"alpha": 10.0, "beta": 0.015, "a": 6.0, "q": 3.0} if task.many_classes else {}
