from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.strategies.base import Strategy, register_strategy
from noisyzoo.strategies.probability import entropy, one_hot


@register_strategy("pencil")
class Pencil(Strategy):
    """Learns a distribution over each sample's label by gradient descent. Yi and Wu, 2019.

    It steps the batch's rows itself: through an optimiser, every step would touch all samples.
    """

    corrections: Tensor

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        warmup: int = 70,
        freeze_from: int = 200,
        alpha: float = 0.4,
        beta: float = 0.1,
        label_lr: float = 600.0,
    ) -> None:
        super().__init__(num_samples, num_classes, selects=True)
        self.warmup, self.freeze_from = in_range("warmup", warmup, 0), in_range("freeze_from", freeze_from, warmup)
        self.alpha, self.beta = in_range("alpha", alpha, 0), in_range("beta", beta, 0)
        self.label_lr = in_range("label_lr", label_lr, 0)
        self.register_buffer("corrections", torch.zeros(num_samples, num_classes))  # label logits minus 10·one-hot

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        stages = {"warmup": task.scaled(70, of=320), "freeze_from": task.scaled(200, of=320)}
        return stages | {"label_lr": 10_000.0 if task.many_classes else 600.0}

    def schedule(self, epoch: int) -> None:
        self.phase = (epoch >= self.warmup) + (epoch >= self.freeze_from)

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        if self.phase == 0:
            return cross_entropy(logits, labels)
        given, corrections = one_hot(labels, self.num_classes), self.corrections[indices]
        log_labels, log_probs = (10 * given + corrections).log_softmax(-1), logits.log_softmax(-1)
        probs = log_probs.exp()
        self.remember(self.selected, indices, log_labels.argmax(-1) == labels)
        losses = (probs * (log_probs - log_labels)).sum(-1) / self.num_classes
        if self.phase == 2:
            return losses.mean()

        # The α term sees the label distribution through a second softmax, as in the released code, for which the
        # published α was chosen.
        soft_labels = log_labels.exp()
        pull = soft_labels.softmax(-1) - given
        through_softmax = soft_labels * (pull - (soft_labels * pull).sum(-1, keepdim=True))
        gradient = ((soft_labels - probs) / self.num_classes + self.alpha * through_softmax) / len(labels)
        self.remember(self.corrections, indices, corrections - self.label_lr * gradient)
        compatibility = cross_entropy(soft_labels, labels)
        return (losses + self.beta * entropy(probs) / self.num_classes).mean() + self.alpha * compatibility
