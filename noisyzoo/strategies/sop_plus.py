from typing import Any

from torch import Tensor

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.strategies.base import Batch, Networks, Strategy, View, register_strategy
from noisyzoo.strategies.probability import divergence
from noisyzoo.strategies.sop import SparseOverParameterization


@register_strategy("sop_plus")
class SparseOverParameterizationPlus(SparseOverParameterization):
    """SOP with consistency under strong augmentation, and a term that balances the classes. Liu et al., 2022."""

    def __init__(
        self, num_samples: int, num_classes: int, *, consistency: float = 0.9, balance: float = 0.1, **options: Any
    ) -> None:
        super().__init__(num_samples, num_classes, **options)
        self.consistency, self.balance = in_range("consistency", consistency, 0), in_range("balance", balance, 0)

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        # u and v grow by a factor at each visit, so a shorter run needs larger steps to take them as far.
        return {name: rate * 300 / task.epochs for name, rate in super().recipe_options(task).items()}

    @property
    def views(self) -> tuple[View, ...]:
        return ("weak", "strong")

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        return Strategy.loss(self, logits, labels, indices)

    def step(self, networks: Networks, batch: Batch) -> Tensor:
        (network,) = self.begin(networks, batch)
        weak, strong = network.on_views(batch.views[:2])
        inconsistency = divergence(weak.detach(), strong).mean()
        return super().loss(weak, batch.labels, batch.indices) + self.consistency * inconsistency

    def label_loss(self, noisy: Tensor, labels: Tensor) -> Tensor:
        return super().label_loss(noisy, labels) - self.balance * noisy.mean(0).log().mean()
