import warnings
from typing import Any

import torch
from torch import Tensor

from noisyzoo.core.method import Task
from noisyzoo.losses import Loss
from noisyzoo.losses.classic import MeanAbsoluteError, ReverseCrossEntropy
from noisyzoo.losses.normalized import NceRce
from noisyzoo.strategies.base import Batch, Networks, View, register_strategy
from noisyzoo.strategies.complementary import Complementary
from noisyzoo.strategies.mixing import Mix, Mixer
from noisyzoo.strategies.probability import one_hot, soft_cross_entropy
from noisyzoo.strategies.selection import weighted_mean


@register_strategy("complementary_mixup")
class ComplementaryMixup(Complementary):
    """The complementary losses on two views of each image, with mixup. Wang et al., 2021."""

    def __init__(
        self, num_samples: int, num_classes: int, *, mixup_alpha: float = 4.0, mix_robust: bool = False, **options: Any
    ) -> None:
        super().__init__(num_samples, num_classes, **options)
        self.mixer, self.mix_robust = Mixer(mixup_alpha, dominant=True), mix_robust

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return super().recipe_options(task) | {"mix_robust": False}

    @property
    def views(self) -> tuple[View, ...]:
        return ("weak", "weak") if self.phase == 2 else ("weak",)

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        if self.phase == 2:
            warnings.warn("Logits cannot be mixed, so this is the plain complementary loss. Use step().", stacklevel=2)
        return super().loss(logits, labels, indices)

    def step(self, networks: Networks, batch: Batch) -> Tensor:
        (network,) = self.begin(networks, batch)
        if self.phase < 2:
            return super().step([network], batch)
        size, images, labels = len(batch.labels), torch.cat(list(batch.views[:2])), batch.labels.repeat(2)
        pseudo_labels, easy, hard = self.split(network.peek(batch.views[0]).softmax(-1), batch.labels, batch.indices)

        rows = (~easy).byte().argsort(stable=True)[: self.easy_count(size)]
        mix = self.mixer(2 * len(rows))
        targets = mix(one_hot(pseudo_labels[rows].repeat(2), self.num_classes))
        loss = soft_cross_entropy(network(mix(images[torch.cat([rows, rows + size])])), targets).mean()
        if self.robust_loss is None:
            return loss
        if self.mix_robust:
            mix = self.mixer(2 * size)
            robust = self.mixed_loss(self.robust_loss, network(mix(images)).log_softmax(-1), labels, mix)
        else:
            robust = self.robust_loss.per_sample(network(images).log_softmax(-1), labels)
        return loss + self.alpha * weighted_mean(robust, hard.repeat(2))

    def mixed_loss(self, loss: Loss, log_probs: Tensor, labels: Tensor, mix: Mix) -> Tensor:
        """The authors put the mixed label into MAE and RCE, which differs from mixing their values."""
        targets = mix(one_hot(labels, self.num_classes))
        match loss:
            case NceRce():
                nce, rce = (self.mixed_loss(part, log_probs, labels, mix) for part in (loss.first, loss.second))
                return loss.alpha * nce + loss.beta * rce
            case MeanAbsoluteError():
                return loss.scale / 2 * (log_probs.exp() - targets).abs().sum(-1)
            case ReverseCrossEntropy():
                return -loss.scale * (log_probs.exp() * targets.log().clamp_min(-loss.steepness)).sum(-1)
        own, partner = (loss.per_sample(log_probs, each) for each in (labels, labels[mix.partners]))
        return mix.weight * own + (1 - mix.weight) * partner
