"""Cross-entropy against what the audit believes of each photo, as a strategy for the one loop."""

import math

import torch
from torch import Tensor

from noisyzoo.scoring.class_table import ClassTable
from noisyzoo.strategies import Batch, Strategy
from noisyzoo.strategies.base import Networks

PENALTY_PER_FEATURE = 0.1


class JudgedLabels(Strategy):
    """For a linear head this is logistic regression on soft labels, with an L2 penalty that fades as the set grows.

    An epoch passes over a small set several times, until it has `min_steps`, so that the head converges.
    """

    scheduled = False
    classes: Tensor
    beliefs: Tensor

    def __init__(self, targets: ClassTable, *, min_steps: int = 1, penalised: bool = False) -> None:
        super().__init__(len(targets), targets.num_classes)
        self.min_steps, self.penalised = min_steps, penalised
        self.register_buffer("classes", targets.classes.contiguous(), persistent=False)
        self.register_buffer("beliefs", targets.values.float(), persistent=False)

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        return -(logits.log_softmax(1).gather(1, self.classes[indices]) * self.beliefs[indices]).sum(1).mean()

    def step(self, networks: Networks, batch: Batch) -> Tensor:
        networks = self.begin(networks, batch)
        loss = super().step(networks, batch)
        if not self.penalised:
            return loss
        weight = networks[0].module.get_parameter("weight")
        return loss + PENALTY_PER_FEATURE * weight.shape[1] * weight.square().sum() / (2 * self.num_samples)

    def epoch_batches(self, batch_size: int, generator: torch.Generator) -> Tensor:
        one_pass = super().epoch_batches
        passes = math.ceil(self.min_steps / max(1, self.num_samples // batch_size))
        return torch.cat([one_pass(batch_size, generator) for _ in range(passes)])
