"""How many labels are wrong, within which bounds, and when not to believe it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from noisyzoo.scoring.agreement import LEAST_KAPPA, SURE_ENOUGH, agreement
from noisyzoo.scoring.noise_model import Posterior

# Shares of all labels that the model disputes but does not count as wrong. Two classes give it less to go by.
MAX_UNSETTLED, MAX_UNSETTLED_OF_TWO, MAX_UNSETTLED_IF_OVERRULED = 0.1, 0.05, 0.025
LEAST_REVIEWED = 0.02  # fewer verified labels hardly change what is left
MISREAD_SHARE = 0.3  # of the classifier's own mistakes, which may pass for wrong labels or hide them

WEAK = (
    "The classes are hard to tell apart with this model, so the noise estimate may be far off and many suspects may "
    "be right. Trust the ranking more than the flags, or use a stronger model."
)
OVERRULED = (
    "The model disagrees with most labels of some class, but cannot tell whether they are wrong or the class is "
    "hard to see, so the noise may be much higher than estimated. Check a sample of the top of the ranking."
)
OVERLAP = (
    "The classes overlap, and there wrong labels cannot be told from hard samples, so the noise may be anywhere in "
    "its range. Check a sample of the top of the ranking."
)
REVIEWED = (
    "More labels are verified than are still thought wrong. A review removes the errors that the model can see, and "
    "leaves those that it believes, so the noise may be higher than estimated. Check a random sample of the rest."
)


@dataclass(frozen=True)
class NoiseEstimate:
    rate: float
    range: tuple[float, float]
    distrust: tuple[str, ...]


def estimate_noise(posterior: Posterior, cautious: Posterior, labels: Tensor, verified: Tensor) -> NoiseEstimate:
    """Labels alone cannot say who is right where they disagree with an unsure classifier.

    The range runs from the `cautious` posterior, which blames the classifier as much as it can, to blaming the
    label every time. Both ends are widened by two standard errors.
    """
    doubts, predicted, sureness = posterior.doubts(labels), posterior.prior.best(), cautious.prior.values.amax(1)
    disputed = ((predicted != labels) & ~verified).double()
    rate, count = float(doubts.mean()), len(labels)
    misread = MISREAD_SHARE * float(((1 - sureness) * ~verified).mean())
    low = max(0.0, min(rate, float(cautious.doubts(labels).mean())) - misread)
    high = min(1.0, max(rate + misread, float(disputed.mean())))

    unsettled = torch.bincount(labels, disputed - doubts) / count
    overruled = torch.bincount(labels, disputed) > torch.bincount(labels) / 2
    distrust: tuple[str, ...] = ()
    if verified.all():
        return NoiseEstimate(0.0, (0.0, 0.0), distrust)
    if sureness.mean() < SURE_ENOUGH or agreement(predicted, sureness, labels).kappa < LEAST_KAPPA:
        distrust, low = (WEAK,), 0.0
    elif unsettled[overruled].sum() > MAX_UNSETTLED_IF_OVERRULED:
        distrust = (OVERRULED,)
    elif unsettled.sum() > (MAX_UNSETTLED_OF_TWO if posterior.num_classes == 2 else MAX_UNSETTLED):
        distrust = (OVERLAP,)
    elif verified.double().mean() > max(rate, LEAST_REVIEWED):
        distrust = (REVIEWED,)

    def error(share: float) -> float:
        return 2 * (share * (1 - share) / count) ** 0.5

    return NoiseEstimate(rate, (max(0.0, low - error(low)), min(1.0, high + error(high))), distrust)
