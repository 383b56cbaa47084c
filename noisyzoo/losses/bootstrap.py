"""Cross-entropy against a blend of the label and the network's own prediction. Reed et al., 2015."""

from torch import Tensor

from noisyzoo.core.options import in_range
from noisyzoo.losses.base import PickedLoss, pick, register_loss


@register_loss("bootstrap_soft")
class SoftBootstrap(PickedLoss):
    """beta·CE + (1 − beta)·entropy of the prediction. Reed et al., 2015."""

    def __init__(self, beta: float = 0.95) -> None:
        super().__init__()
        self.beta = in_range("beta", beta, 0, 1)

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        return -self.beta * pick(log_probs, labels) - (1 - self.beta) * (log_probs.exp() * log_probs).sum(-1)


@register_loss("bootstrap_hard")
class HardBootstrap(PickedLoss):
    """beta·CE + (1 − beta)·CE against the predicted class. Reed et al., 2015."""

    def __init__(self, beta: float = 0.8) -> None:
        super().__init__()
        self.beta = in_range("beta", beta, 0, 1)

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        return -self.beta * pick(log_probs, labels) - (1 - self.beta) * log_probs.amax(-1)
