from typing import Any

import torch
from torch import Tensor

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.losses.base import pick
from noisyzoo.losses.classic import GeneralizedCrossEntropy
from noisyzoo.strategies.base import Batch, Networks, Strategy, View, register_strategy
from noisyzoo.strategies.mixing import Mixer
from noisyzoo.strategies.network import Network
from noisyzoo.strategies.probability import one_hot, soft_cross_entropy
from noisyzoo.strategies.selection import weighted_mean

UNUSED = -1


@register_strategy("disc")
class Disc(Strategy):
    """A threshold for each sample and view sorts labels into clean, hard and corrected. Li et al., 2023."""

    thresholds: Tensor
    views_passed: Tensor
    targets: Tensor

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        warmup: int = 20,
        threshold_decay: float = 0.99,
        margin: float = 0.5,
        hard_weight: float = 1.0,
        q: float = 0.7,
        mixup_alpha: float = 5.0,
    ) -> None:
        super().__init__(num_samples, num_classes, selects=True)
        self.warmup, self.margin = in_range("warmup", warmup, 1), in_range("margin", margin, 0, 1)
        self.threshold_decay = in_range("threshold_decay", threshold_decay, 0, 1)
        self.hard_weight, self.hard_loss = in_range("hard_weight", hard_weight, 0), GeneralizedCrossEntropy(q)
        self.mixer = Mixer(mixup_alpha, dominant=True)
        self.register_buffer("thresholds", torch.full((num_samples, 2), 1 / num_samples))
        self.register_buffer("views_passed", torch.zeros(num_samples, dtype=torch.int8))  # 2 is clean, 1 is hard
        self.register_buffer("targets", torch.full((num_samples,), UNUSED, dtype=torch.int32))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        heavy = task.noise_rate >= 0.6
        decay = 0.95 if heavy or task.class_conditional else 0.99
        return {
            "warmup": task.scaled(15 if task.noise_kind == "instance" else 20, of=200),
            "threshold_decay": round(decay ** (200 / task.epochs), 4),
            "hard_weight": 0.2 if heavy else 1.0,
        }

    def schedule(self, epoch: int) -> None:
        self.phase = int(epoch >= self.warmup)

    @property
    def views(self) -> tuple[View, ...]:
        return ("weak", "strong")

    def step(self, networks: Networks, batch: Batch) -> Tensor:
        (network,) = self.begin(networks, batch)
        views, labels = batch.views[:2], batch.labels
        log_probs = network.on_views(views).log_softmax(-1)
        passed, targets = self.views_passed[batch.indices], self.targets[batch.indices]
        self.sort_for_next_visit(log_probs.detach().exp(), labels, batch.indices)
        cross_entropies = -pick(log_probs, labels).sum(0)
        if self.phase == 0:
            return cross_entropies.mean()

        robust = self.hard_loss.per_sample(log_probs, labels).sum(0)
        unmixed = ((passed == 2) * cross_entropies + (passed == 1) * self.hard_weight * robust).mean()
        return unmixed + self.mixed_loss(network, views[0], targets) + self.mixed_loss(network, views[1], targets)

    def mixed_loss(self, network: Network, images: Tensor, targets: Tensor) -> Tensor:
        used = targets != UNUSED
        mix = self.mixer(len(images)).within(used)
        return weighted_mean(soft_cross_entropy(network(mix(images)), mix(one_hot(targets, self.num_classes))), used)

    def sort_for_next_visit(self, probs: Tensor, labels: Tensor, indices: Tensor) -> None:
        thresholds = self.thresholds[indices]
        passed = (thresholds < pick(probs, labels).T).sum(1)
        confidence, predicted = probs.mean(0).max(-1)
        corrected = predicted.masked_fill(confidence <= (thresholds.mean(1) + self.margin).clamp_max(0.99), UNUSED)
        self.remember(self.views_passed, indices, passed)
        self.remember(self.selected, indices, passed > 0)
        self.remember(self.targets, indices, torch.where(passed > 0, labels, corrected))
        self.remember(self.thresholds, indices, torch.lerp(probs.amax(-1).T, thresholds, self.threshold_decay))
