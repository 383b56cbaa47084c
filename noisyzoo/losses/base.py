from collections.abc import Iterable
from typing import Literal

import torch
from torch import Tensor, nn

from noisyzoo.method import Method
from noisyzoo.registry import Registry

Reduction = Literal["mean", "sum", "none"]


def at_least_float32(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


def pick(values: Tensor, labels: Tensor) -> Tensor:
    """`values[..., i, labels[i]]` for every sample i."""
    return values.gather(-1, labels.expand(values.shape[:-1]).unsqueeze(-1)).squeeze(-1)


class Loss(nn.Module, Method):
    """A subclass gives `per_sample`. Precision and reduction are handled here."""

    reduction: Reduction = "mean"

    def __init__(self) -> None:
        super().__init__()

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        raise NotImplementedError

    def attach(self, parameters: Iterable[Tensor]) -> None:
        """Show the loss the network's parameters. Only one with a weight penalty looks."""

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        values = self.per_sample(at_least_float32(logits).log_softmax(-1), labels.long())
        if self.reduction == "none":
            return values
        return values.sum() if self.reduction == "sum" else values.mean()


LOSSES = Registry[Loss]("loss")
register_loss = LOSSES.register
