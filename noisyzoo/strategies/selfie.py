import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.losses.base import pick
from noisyzoo.strategies.base import Strategy, register_strategy
from noisyzoo.strategies.history import class_history, votes
from noisyzoo.strategies.selection import smallest, weighted_mean


@register_strategy("selfie")
class Selfie(Strategy):
    """Trains on small-loss samples, and relabels those that are predicted consistently. Song et al., 2019.

    With `round_epochs`, the network restarts after every so many epochs and keeps the refurbished labels.
    """

    protocol = "foci"
    refurbished: Tensor
    clean_fraction: Tensor

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        noise_rate: float,
        warmup: int = 25,
        history: int = 15,
        threshold: float = 0.05,
        round_epochs: int | None = None,
        per_class: bool = False,
    ) -> None:
        super().__init__(num_samples, num_classes, selects=True)
        self.warmup, self.threshold = in_range("warmup", warmup, 0), in_range("threshold", threshold, 0, 1)
        self.round_epochs = None if round_epochs is None else in_range("round_epochs", round_epochs, warmup + 1)
        self.per_class = per_class
        self.predictions = class_history(num_samples, in_range("history", history, 1), num_classes)
        self.register_buffer("refurbished", torch.full((num_samples,), -1, dtype=torch.int32))
        self.register_buffer("clean_fraction", torch.tensor(1.0 - in_range("noise_rate", noise_rate, 0, 1, ends="[)")))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return {"warmup": task.scaled(25, of=100), "history": task.scaled(15, of=100, at_least=2)}

    def schedule(self, epoch: int) -> None:
        self.phase = int((epoch % self.round_epochs if self.round_epochs else epoch) >= self.warmup)

    def restart_epochs(self, epochs: int) -> tuple[int, ...]:
        return tuple(range(self.round_epochs, epochs, self.round_epochs)) if self.round_epochs else ()

    def restart(self) -> None:
        self.predictions.clear()
        self.clean_fraction.copy_(self.clean_fraction.maximum((self.refurbished >= 0).float().mean()))

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        classes, filled = self.predictions.read(indices)
        self.predictions.append(indices, logits.argmax(-1))
        refurbished = self.refurbished[indices].long()
        if self.phase == 0:
            return cross_entropy(logits, torch.where(refurbished >= 0, refurbished, labels))

        agreeing, spread = votes(classes, filled)
        consistent = filled.any(1) & (spread / math.log(self.num_classes) <= self.threshold)
        refurbished = torch.where(consistent, pick(classes, agreeing.argmax(1)).long(), refurbished)
        given_losses = cross_entropy(logits.detach(), labels, reduction="none")
        used = smallest(given_losses, self.clean_fraction, within=labels if self.per_class else None)
        used, targets = used | (refurbished >= 0), torch.where(refurbished >= 0, refurbished, labels)
        self.remember(self.refurbished, indices, refurbished)
        self.remember(self.selected, indices, used & (targets == labels))
        return weighted_mean(cross_entropy(logits, targets, reduction="none"), used)
