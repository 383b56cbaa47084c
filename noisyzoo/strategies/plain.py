from torch import Tensor

from noisyzoo.core.options import in_range
from noisyzoo.losses import Loss
from noisyzoo.losses.classic import CrossEntropy
from noisyzoo.strategies.base import Batch, Networks, Strategy


class PlainLoss(Strategy):
    """A loss as the strategy with no state, after `warmup` epochs of cross-entropy."""

    takes_soft_labels = True

    def __init__(self, num_samples: int, num_classes: int, criterion: Loss, warmup: int = 0) -> None:
        super().__init__(num_samples, num_classes)
        self.criterion, self.warmup = criterion, in_range("warmup", warmup, 0)
        self.scheduled, self.warmup_criterion = warmup > 0, CrossEntropy()

    def schedule(self, epoch: int) -> None:
        self.phase = int(0 < self.warmup <= epoch)

    def step(self, networks: Networks, batch: Batch) -> Tensor:
        networks = self.begin(networks, batch)
        self.criterion.attach(networks[0].module.parameters())
        return super().step(networks, batch)

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        return (self.warmup_criterion if self.warmup and not self.phase else self.criterion)(logits, labels)
