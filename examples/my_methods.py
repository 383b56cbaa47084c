"""A loss and a strategy from outside the package.

python examples/my_methods.py    # checks them
noisyzoo compare ce_digits taylor_digits small_loss_digits --plugin examples/my_methods.py
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, nll_loss

import noisyzoo


@noisyzoo.register_loss("taylor")
class TaylorCrossEntropy(noisyzoo.Loss):
    """The first terms of the series of −ln p_y: one gives the absolute error, and many give cross-entropy."""

    def __init__(self, terms: int = 2) -> None:
        super().__init__()
        self.terms = terms

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        miss = 1 - (-nll_loss(log_probs, labels, reduction="none")).exp()
        return torch.stack([miss**power / power for power in range(1, self.terms + 1)]).sum(0)


@noisyzoo.register_strategy("small_loss")
class SmallLoss(noisyzoo.Strategy):
    """Keeps the smallest losses of each batch."""

    def __init__(self, num_samples: int, num_classes: int, *, noise_rate: float, warmup: int = 10) -> None:
        super().__init__(num_samples, num_classes, selects=True)
        self.noise_rate, self.warmup = noise_rate, warmup

    @classmethod
    def recipe_options(cls, task: noisyzoo.Task) -> dict[str, Any]:
        return {"warmup": task.scaled(10, of=100)}

    def schedule(self, epoch: int) -> None:
        self.phase = int(epoch >= self.warmup)

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        losses = cross_entropy(logits, labels, reduction="none")
        kept = noisyzoo.smallest(losses, 1 - self.noise_rate if self.phase else 1.0)
        self.remember(self.selected, indices, kept)
        return noisyzoo.weighted_mean(losses, kept)


if __name__ == "__main__":
    for name in ("taylor", "small_loss"):
        noisyzoo.testing.check_strategy(name)
        print(f"{name} keeps the contract.")
