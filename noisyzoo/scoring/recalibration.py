"""What a review shows about the scores: how often labels that the judge believes are wrong all the same."""

from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

# People may verify only the errors that they happened to see, so the correction is bounded, and flags nothing.
SLOPES, SHIFTS, SQUASHED_FROM = (0.5, 1.3), (-1.0, 1.2), 0.4
PULL = 4.0  # towards the scores as they are


def recalibrated(scores: Tensor, reviewed: Tensor, were_wrong: Tensor) -> Tensor:
    """Along a logistic curve through the reviewed labels' outcomes, which holds although the scores chose those."""
    odds, outcomes = scores[reviewed].logit(1e-6), were_wrong[reviewed].double()

    def loss(curve: list[float]) -> float:
        slope, shift = curve
        misfit = binary_cross_entropy_with_logits(slope * odds + shift, outcomes, reduction="sum")
        return float(misfit) + PULL * ((slope - 1) ** 2 + shift**2)

    slope, shift = minimize(loss, [1.0, 0.0], bounds=[SLOPES, SHIFTS]).x.tolist()
    moved, room = (slope * scores.logit() + shift).sigmoid(), 0.5 - SQUASHED_FROM
    return moved.minimum(SQUASHED_FROM + room * ((moved - SQUASHED_FROM).clamp_min(0) / room).tanh())
