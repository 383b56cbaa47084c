"""Choosing samples with masks, so that shapes stay static."""

import torch
from torch import Tensor

ROUNDING_SLACK = 1e-4  # 0.6 × 100 must give 60, whichever way floating point errs


def smallest(values: Tensor, fraction: float | Tensor, *, within: Tensor | None = None, up: bool = True) -> Tensor:
    """Mask of the smallest `fraction` of the values, rounded `up` or down and at least one; ties go by position.

    `within` gives each value's class, and then each class keeps that fraction.
    """
    rank = values.detach().argsort(stable=True).argsort()
    if within is None:
        size = torch.full_like(rank, len(values))
    else:
        same_class = within[:, None] == within
        rank, size = (same_class & (rank < rank[:, None])).sum(1), same_class.sum(1)
    wanted = fraction * size
    kept = (wanted - ROUNDING_SLACK).ceil() if up else (wanted + ROUNDING_SLACK).floor()
    return rank < kept.clamp_min(1)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Zero where all weights are."""
    weights = weights.to(values.dtype)
    return (values * weights).sum() / weights.sum().clamp_min(1e-12)
