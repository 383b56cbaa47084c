from typing import Any

import torch
from torch import Tensor

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.losses.base import Loss, register_loss


def corrected_loss(log_probs: Tensor, labels: Tensor, transition: Tensor) -> Tensor:
    return -(log_probs + transition.T[labels].to(log_probs.dtype).clamp_min(1e-30).log()).logsumexp(-1)


@register_loss("forward")
class ForwardCorrection(Loss):
    """−ln (p T)_y for a known T[i][j] = P(label j | true class i). Patrini et al., 2017."""

    transition: Tensor

    def __init__(self, T: Any) -> None:
        super().__init__()
        matrix = torch.as_tensor(T, dtype=torch.float64)
        square = matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1]
        if not (square and (matrix >= 0).all() and ((matrix.sum(1) - 1).abs() < 1e-3).all()):
            raise NoisyzooError("T must be a square matrix of probabilities whose rows sum to 1.")
        self.register_buffer("transition", matrix.float())

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        return corrected_loss(log_probs, labels, self.transition.to(log_probs))
