"""How many labels are wrong, within which bounds, and when not to believe it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from noisyzoo.scoring.agreement import SURE_ENOUGH
from noisyzoo.scoring.class_faults import ClassFaults
from noisyzoo.scoring.noise_model import Posterior
from noisyzoo.scoring.trust import BLIND, PASSING_SHARE

# Shares of all labels that the model disputes but does not count as wrong. Two classes give it less to go by.
MAX_UNSETTLED, MAX_UNSETTLED_OF_TWO, MAX_UNSETTLED_IF_OVERRULED = 0.1, 0.05, 0.025
LEAST_REVIEWED = 0.02  # fewer verified labels hardly change what is left
BELIEVED_PER_CORRECTED = 0.3  # wrong labels that the model believes, beside those that a review found
HIDING_SHARE = 0.3  # of the classifier's own mistakes, which may hide wrong labels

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
TWO_KINDS = (
    "A label covers two distinct kinds of sample, so a whole class may be filed under it. Check a few of each kind."
)
INSEPARABLE = (
    "The model cannot tell two classes apart, so labels are not judged between them. They may be one class under two "
    "names."
)
ONLY_RANKS = "So the labels are only ranked, and none is flagged or changed. A stronger model may do better."
REVIEWED = (
    "More labels are verified than are still thought wrong. A review removes the errors that the model can see, and "
    "leaves those that it believes, so the noise may be higher than estimated. Check a random sample of the rest."
)


@dataclass(frozen=True)
class NoiseEstimate:
    rate: float
    range: tuple[float, float]
    distrust: tuple[str, ...]


def estimate_noise(
    doubts: Tensor,
    cautious: Posterior,
    labels: Tensor,
    verified: Tensor,
    faults: ClassFaults,
    distinct: int,
    corrected: int,
) -> NoiseEstimate:
    """Labels alone cannot say who is right where they disagree with an unsure classifier.

    The range runs from the `cautious` posterior, which blames the classifier as much as it can, to blaming the
    label every time. So many of the samples are `distinct`, and the rest their copies. A review has
    `corrected` so many.
    """
    if verified.all():
        return NoiseEstimate(0.0, (0.0, 0.0), ())
    predicted, sureness = cautious.prior.best(), cautious.prior.values.amax(1)
    disputed = ((predicted != labels) & ~verified).double()
    rate, count = float(doubts.mean()), len(labels)
    unsure = float(((1 - sureness) * ~verified).mean())
    low = min(rate, float(cautious.doubts(labels).mean())) - PASSING_SHARE * unsure
    high = (
        max(rate + HIDING_SHARE * unsure, float(disputed.mean() + HIDING_SHARE * (disputed - doubts).mean()))
        + (faults.in_question + BELIEVED_PER_CORRECTED * corrected) / count
    )

    unsettled = torch.bincount(labels, disputed - doubts) / count
    overruled = torch.bincount(labels, disputed) > torch.bincount(labels) / 2
    distrust = [TWO_KINDS] * bool(faults.kinds) + [INSEPARABLE] * bool(faults.inseparable)
    if sureness.mean() < SURE_ENOUGH:
        distrust, low = [*distrust, WEAK], 0.0
    elif unsettled[overruled & (faults.hosts < 0)].sum() > MAX_UNSETTLED_IF_OVERRULED:
        distrust.append(OVERRULED)
    elif unsettled[faults.hosts < 0].sum() > (MAX_UNSETTLED_OF_TWO if cautious.num_classes == 2 else MAX_UNSETTLED):
        distrust.append(OVERLAP)
    elif verified.double().mean() > max(rate, LEAST_REVIEWED):
        distrust.append(REVIEWED)
    return NoiseEstimate(rate, _widened(low, high, distinct), (*distrust,))


def unknown_noise(
    posterior: Posterior, labels: Tensor, verified: Tensor, faults: ClassFaults, reason: str
) -> NoiseEstimate:
    """Of a judge that has not earned trust."""
    unverified, rate = float((~verified).double().mean()), float(posterior.doubts(labels).mean())
    disputed = float(((posterior.prior.best() != labels) & ~verified).double().mean())
    high = (
        unverified
        if reason == BLIND
        else _widened(0, max(rate, disputed) + faults.in_question / len(labels), len(labels))[1]
    )
    return NoiseEstimate(min(rate, high), (0.0, high), (f"{reason} {ONLY_RANKS}",))


def _widened(low: float, high: float, count: int) -> tuple[float, float]:
    """By two standard errors."""
    low, high = max(0.0, low), min(1.0, high)
    below, above = (2 * (share * (1 - share) / count) ** 0.5 for share in (low, high))
    return max(0.0, low - below), min(1.0, high + above)
