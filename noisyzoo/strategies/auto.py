from typing import Any

import torch
from torch import Tensor

from noisyzoo.losses.base import pick
from noisyzoo.method import Task
from noisyzoo.options import in_range
from noisyzoo.strategies.base import Batch, Networks, Strategy, View, register_strategy
from noisyzoo.strategies.mixing import Mixer
from noisyzoo.strategies.probability import normalize, one_hot, soft_cross_entropy

FIT_ROUNDS = 10


@register_strategy("auto")
class Auto(Strategy):
    """Trains on the posterior of the true class, under a noise matrix that it estimates. It needs no noise rate."""

    protocol = "cosine"
    posterior: Tensor
    transition: Tensor
    estimated_noise: Tensor

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        warmup: int = 20,
        sharpness: float = 2.0,
        balance: float = 1.0,
        mixup_alpha: float = 1.0,
        strong: bool = True,
    ) -> None:
        super().__init__(num_samples, num_classes, selects=True)
        self.warmup, self.sharpness = in_range("warmup", warmup, 0), in_range("sharpness", sharpness, 0, ends="(]")
        self.balance, self.strong = in_range("balance", balance, 0), strong
        self.mixer = Mixer(mixup_alpha) if mixup_alpha else None
        self.register_buffer("posterior", torch.zeros(num_samples, num_classes))
        self.register_buffer("transition", torch.eye(num_classes))
        self.register_buffer("estimated_noise", torch.tensor(0.0))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return {"warmup": task.scaled(20, of=200)}

    @classmethod
    def recipe_settings(cls, task: Task) -> dict[str, Any]:
        return {"weight_average": task.epochs / 40}

    def schedule(self, epoch: int) -> None:
        self.phase = int(epoch >= self.warmup)

    @property
    def views(self) -> tuple[View, ...]:
        return ("strong",) if self.strong else ("weak",)

    @property
    def needs_refit(self) -> bool:
        return self.phase > 0

    @torch.no_grad()
    def refit(self, logits: Tensor, labels: Tensor) -> None:
        super().refit(logits, labels)
        prior = (self.sharpness * logits.float()).softmax(-1).clamp_min(1e-12)
        counts = torch.bincount(labels, minlength=self.num_classes).float()
        prior = normalize(prior * ((counts + 1) / (prior.sum(0) + 1)) ** self.balance)
        posterior = prior
        for _ in range(FIT_ROUNDS):
            joint = torch.zeros_like(self.transition).index_add_(0, labels, posterior).T
            self.transition.copy_(normalize(joint + 1 / self.num_classes))
            posterior = normalize(prior * self.transition.T[labels])
        self.posterior.copy_(posterior)
        self.estimated_noise.copy_(1 - pick(posterior, labels).mean())
        assert self.selected is not None
        self.selected.copy_(pick(posterior, labels) >= 0.5)

    def targets(self, labels: Tensor, indices: Tensor) -> Tensor:
        return self.posterior[indices] if self.phase else one_hot(labels, self.num_classes)

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        return soft_cross_entropy(logits, self.targets(labels, indices)).mean()

    def step(self, networks: Networks, batch: Batch) -> Tensor:
        (network,) = self.begin(networks, batch)
        if not self.mixer:
            return super().step([network], batch)
        mix = self.mixer(len(batch.labels))
        return soft_cross_entropy(network(mix(batch.views[0])), mix(self.targets(batch.labels, batch.indices))).mean()

    def label_scores(self, labels: Tensor) -> tuple[Tensor, Tensor] | None:
        if self.refitted_epoch < 0:
            return None
        return self.posterior.argmax(1), (1 - pick(self.posterior, labels)).clamp(0, 1)

    def metrics(self) -> dict[str, float]:
        return {"estimated_noise": float(self.estimated_noise)} if self.phase else {}
