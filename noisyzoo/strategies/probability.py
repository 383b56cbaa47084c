"""Small formulas that several methods share."""

import torch
from torch import Tensor


def one_hot(labels: Tensor, num_classes: int) -> Tensor:
    return (labels[..., None] == torch.arange(num_classes, device=labels.device)).float()


def entropy(probs: Tensor) -> Tensor:
    return -(probs * probs.clamp_min(1e-30).log()).sum(-1)


def soft_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return -(targets * logits.log_softmax(-1)).sum(-1)


def divergence(target_logits: Tensor, logits: Tensor) -> Tensor:
    """KL(target ‖ prediction) for each row."""
    log_targets = target_logits.log_softmax(-1)
    return (log_targets.exp() * (log_targets - logits.log_softmax(-1))).sum(-1)


def normalize(weights: Tensor) -> Tensor:
    return weights / weights.sum(-1, keepdim=True).clamp_min(1e-30)


def imbalance(logits: Tensor) -> Tensor:
    """−mean ln p̄ for the batch's mean prediction p̄, which is smallest when all classes are predicted alike."""
    return -logits.softmax(-1).mean(0).clamp_min(1e-12).log().mean()
