"""Keeping a network from giving one class's samples to another."""

import torch
from torch import Tensor

from noisyzoo.scoring.agreement import information

ITERATIONS = 30
HARDNESS = 3.0  # so much sharper probabilities count the samples that each class wins
MAX_SHIFT = 20.0  # in those sharper logits, which keeps every product within float32
BENEFIT_OF_DOUBT = 3.0  # about as many standard errors of the information


def balanced(logits: Tensor, labels: Tensor) -> Tensor:
    """Shift each class's logits until it wins its share of the given labels, by Sinkhorn's iteration.

    Noise can change the classes' shares, so half of the shift or none is taken where that clearly fits them better.
    """
    wanted, shift = torch.bincount(labels, minlength=logits.shape[1]) + 1, torch.zeros(logits.shape[1])
    odds = (logits - logits.amax(1, keepdim=True)).mul_(HARDNESS).clamp_min_(-2 * MAX_SHIFT).exp_()
    for _ in range(ITERATIONS):
        won = shift.exp() * ((odds @ shift.exp()).reciprocal() @ odds)
        shift = (shift + (wanted / (won + 1)).log()).clamp(-MAX_SHIFT, MAX_SHIFT)
    shift /= HARDNESS

    def merit(share: float) -> float:
        return information((logits + share * shift).argmax(1), labels) + share * BENEFIT_OF_DOUBT / len(labels) ** 0.5

    return logits + max((1.0, 0.5, 0.0), key=merit) * shift
