from typing import Any

from torch import Tensor

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.losses.base import pick
from noisyzoo.strategies.base import register_strategy
from noisyzoo.strategies.coteaching import CoTeaching
from noisyzoo.strategies.selection import weighted_mean


@register_strategy("jocor")
class JoCoR(CoTeaching):
    """Two networks pulled to agree, trained on the samples with a small joint loss. Wei et al., 2020."""

    def __init__(self, num_samples: int, num_classes: int, *, agreement: float = 0.9, **options: Any) -> None:
        super().__init__(num_samples, num_classes, **options)
        self.agreement = in_range("agreement", agreement, 0, 1, ends="[)")

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        agreement = 0.85 if task.many_classes else 0.65 if task.noise_rate >= 0.8 else 0.9
        halved = {"noise_rate": task.noise_rate / 2} if task.noise_kind == "asymmetric" else {}  # as the authors do
        return super().recipe_options(task) | {"agreement": agreement} | halved

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        first, second = log_probs = logits.log_softmax(-1)
        symmetric_kl = ((first.exp() - second.exp()) * (first - second)).sum(-1)
        losses = -(1 - self.agreement) * pick(log_probs, labels).sum(0) + self.agreement * symmetric_kl
        kept = self.small_losses(losses, labels)
        self.remember(self.selected, indices, kept)
        return weighted_mean(losses, kept)
