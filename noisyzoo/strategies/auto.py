from typing import Any

import torch
from torch import Tensor

from noisyzoo.losses.base import pick
from noisyzoo.method import Task
from noisyzoo.options import in_range
from noisyzoo.strategies.base import Batch, Networks, Strategy, View, register_strategy
from noisyzoo.strategies.mixing import Mixer
from noisyzoo.strategies.posterior import balanced, posterior_of, reliability
from noisyzoo.strategies.probability import one_hot, soft_cross_entropy

# Below this range the labels stay as given: a weak network takes its own mistakes for noise, and then learns them.
UNRELIABLE, RELIABLE = 0.5, 0.7


@register_strategy("auto")
class Auto(Strategy):
    """Trains on the posterior of the true class, under a noise matrix that it estimates. It needs no noise rate."""

    protocol = "cosine"
    posterior: Tensor
    trust: Tensor
    estimated_noise: Tensor

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        warmup: int = 20,
        sharpness: float = 2.0,
        cautious: bool = True,
        mixup_alpha: float = 1.0,
        strong: bool = True,
    ) -> None:
        super().__init__(num_samples, num_classes, selects=True)
        self.warmup, self.sharpness = in_range("warmup", warmup, 0), in_range("sharpness", sharpness, 0, ends="(]")
        self.cautious, self.strong = cautious, strong
        self.mixer = Mixer(mixup_alpha) if mixup_alpha else None
        self.register_buffer("posterior", torch.zeros(num_samples, num_classes))
        self.register_buffer("trust", torch.tensor(0.0))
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
        prior = balanced((self.sharpness * logits.float()).softmax(1).clamp_min(1e-12), labels)
        self.posterior.copy_(posterior_of(prior, labels))
        earned = (reliability(prior, labels) - UNRELIABLE) / (RELIABLE - UNRELIABLE)
        self.trust.copy_(earned.clamp(0 if self.cautious else 1, 1))
        label_is_right = pick(self.posterior, labels)
        self.estimated_noise.copy_(1 - label_is_right.mean())
        assert self.selected is not None
        self.selected.copy_(label_is_right >= 0.5)

    def targets(self, labels: Tensor, indices: Tensor) -> Tensor:
        given = one_hot(labels, self.num_classes)
        return torch.lerp(given, self.posterior[indices], self.trust) if self.phase else given

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        return soft_cross_entropy(logits, self.targets(labels, indices)).mean()

    def step(self, networks: Networks, batch: Batch) -> Tensor:
        if not self.mixer:
            return super().step(networks, batch)
        (network,) = self.begin(networks, batch)
        mix = self.mixer(len(batch.labels))
        return soft_cross_entropy(network(mix(batch.views[0])), mix(self.targets(batch.labels, batch.indices))).mean()

    def label_scores(self, labels: Tensor) -> tuple[Tensor, Tensor] | None:
        if self.refitted_epoch < 0:
            return None
        return self.posterior.argmax(1), (1 - pick(self.posterior, labels)).clamp(0, 1)

    def metrics(self) -> dict[str, float]:
        return {"estimated_noise": float(self.estimated_noise), "trust": float(self.trust)} if self.phase else {}
