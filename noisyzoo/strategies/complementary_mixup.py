import warnings
from typing import Any

import torch
from torch import Tensor

from noisyzoo.core.method import Task
from noisyzoo.losses.classic import MeanAbsoluteError
from noisyzoo.strategies.base import Batch, Networks, View, register_strategy
from noisyzoo.strategies.complementary import Complementary
from noisyzoo.strategies.mixing import Mix, Mixer
from noisyzoo.strategies.probability import one_hot, soft_cross_entropy
from noisyzoo.strategies.selection import share_of, weighted_mean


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
        unmixed = network(images) if self.robust_loss is not None and not self.mix_robust else None
        first_view = network.peek(batch.views[0]) if unmixed is None else unmixed[:size]
        pseudo_labels, doubt, _, hard = self.split(first_view.softmax(-1), batch.labels, batch.indices)

        easy = doubt.argsort(stable=True)[: share_of(size, self.easy_fraction)]
        mix = self.mixer(2 * len(easy))
        targets = mix(one_hot(pseudo_labels[easy].repeat(2), self.num_classes))
        loss = soft_cross_entropy(network(mix(images[torch.cat([easy, easy + size])])), targets).mean()
        if self.robust_loss is None:
            return loss
        if unmixed is None:
            mix = self.mixer(2 * size)
            robust = self.mixed_robust_loss(network(mix(images)).log_softmax(-1), labels, mix)
        else:
            robust = self.robust_loss.per_sample(unmixed.log_softmax(-1), labels)
        return loss + self.alpha * weighted_mean(robust, hard.repeat(2))

    def mixed_robust_loss(self, log_probs: Tensor, labels: Tensor, mix: Mix) -> Tensor:
        assert self.robust_loss is not None
        if isinstance(self.robust_loss, MeanAbsoluteError):
            return self.robust_loss.scale / 2 * (log_probs.exp() - mix(one_hot(labels, self.num_classes))).abs().sum(-1)
        own, partner = (self.robust_loss.per_sample(log_probs, each) for each in (labels, labels[mix.partners]))
        return mix.weight * own + (1 - mix.weight) * partner
