from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.strategies.base import Batch, Networks, Strategy, View, register_strategy
from noisyzoo.strategies.probability import divergence, normalize
from noisyzoo.strategies.selection import weighted_mean

WARMING, SIEVING, RETRAINING = range(3)


@register_strategy("cores")
class Cores(Strategy):
    """Sieves labels with a confidence regulariser, then trains a fresh network semi-supervised. Cheng et al., 2021.

    With `retrain_from=None` it is the sieve alone, CORES²; otherwise CORES²*, whose second stage needs `step`.
    """

    selected: Tensor
    counted: Tensor
    label_counts: Tensor
    prior: Tensor
    prior_epoch: Tensor
    present_beta: Tensor

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        beta: float = 2.0,
        warmup: int = 10,
        ramp: int = 30,
        sieve_from: int = 31,
        retrain_from: int | None = 41,
        consistency: float = 0.4,
    ) -> None:
        super().__init__(num_samples, num_classes, selects=True)
        self.beta, self.consistency = in_range("beta", beta, 0), in_range("consistency", consistency, 0)
        self.warmup, self.ramp = in_range("warmup", warmup, 0), in_range("ramp", ramp, 1)
        self.sieve_from = in_range("sieve_from", sieve_from, 0)
        self.retrain_from = None if retrain_from is None else in_range("retrain_from", retrain_from, sieve_from + 1)
        self.register_buffer("counted", torch.zeros(num_samples, dtype=torch.bool))
        self.register_buffer("label_counts", torch.zeros(num_classes, dtype=torch.long))
        self.register_buffer("prior", torch.zeros(num_classes))
        self.register_buffer("prior_epoch", torch.tensor(-1))
        self.register_buffer("present_beta", torch.tensor(0.0))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        published = {"warmup": 10, "ramp": 30, "sieve_from": 31}
        options = {name: task.scaled(epochs, of=100) for name, epochs in published.items()}
        return options | {
            "retrain_from": task.scaled(41, of=100, at_least=options["sieve_from"] + 1),
            "consistency": 0.2 if task.noise_rate < 0.3 else 0.4 if task.noise_rate < 0.5 else 0.9,
        }

    def schedule(self, epoch: int) -> None:
        self.phase = (epoch >= self.sieve_from) + (self.retrain_from is not None and epoch >= self.retrain_from)
        self.present_beta.fill_(self.beta * min(1, max(0, (epoch - self.warmup) / max(1, self.ramp - 1))))
        if self.prior_epoch != epoch:  # an epoch that is resumed keeps the prior that it began with
            self.prior_epoch.fill_(epoch)
            self.prior.copy_(normalize(self.label_counts.float()))

    def restart_epochs(self, epochs: int) -> tuple[int, ...]:
        return () if self.retrain_from is None else (self.retrain_from,)

    @property
    def views(self) -> tuple[View, ...]:
        return ("weak", "strong") if self.phase == RETRAINING else ("weak",)

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        if self.phase == RETRAINING:
            return super().loss(logits, labels, indices)
        losses = -(logits.softmax(-1) + 1e-8).log()
        given = cross_entropy(logits, labels, reduction="none")
        kept = given <= losses.mean(-1) if self.phase == SIEVING else torch.ones_like(labels, dtype=torch.bool)
        if self.training:
            self.label_counts.index_add_(0, labels, kept.long() - self.counted[indices].long())
        self.remember(self.counted, indices, kept)
        self.remember(self.selected, indices, kept)
        expected = (losses * self.prior).sum(-1)
        return weighted_mean(given - self.present_beta * expected, kept) / (1 + self.present_beta)

    def step(self, networks: Networks, batch: Batch) -> Tensor:
        if self.phase != RETRAINING:
            return super().step(networks, batch)
        (network,) = self.begin(networks, batch)
        weak, strong, kept = network.peek(batch.views[0]), network(batch.views[1]), self.selected[batch.indices]
        supervised = weighted_mean(cross_entropy(strong, batch.labels, reduction="none"), kept)
        return supervised + self.consistency * weighted_mean(divergence(weak, strong), ~kept)
