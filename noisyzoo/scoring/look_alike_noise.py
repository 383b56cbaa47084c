"""People's kind of noise: labels that are wrong mostly where a sample looks like another class.

A matrix of confusions alone takes those errors for hard samples, and finds about half of them.
"""

from dataclasses import replace

import torch
from torch import Tensor

from noisyzoo.scoring.agreement import SURE_ENOUGH
from noisyzoo.scoring.class_table import ClassTable
from noisyzoo.scoring.noise_model import FEW_CLASSES, ITERATIONS, Posterior, Review, cluster_scale, posterior_under
from noisyzoo.scoring.trust import mistakes_at

SHARPNESS = 3.0  # of the true classes over the labeller's glance; the labels cannot tell, so it is assumed
LEAST_NOISE, LEAST_TREND, TREND_SHARE = 0.03, 0.04, 0.8


def errs_on_look_alikes(
    logits: ClassTable, cautious: Posterior, labels: Tensor, sure: float = SURE_ENOUGH, *, copies: float = 1
) -> bool:
    """Whether labels are wrong more often the less typical the sample, as people's are and random flips are not.

    Clean labels, two classes or a weak classifier would show such a trend only through the classifier's mistakes.
    """
    if logits.num_classes <= 2 or cautious.doubts(labels).mean() < LEAST_NOISE:
        return False
    if logits.num_classes <= FEW_CLASSES:  # well-separated clusters mean fewer mistakes than the labels suggest
        logits = replace(
            logits, values=logits.values * cluster_scale(logits.values, cautious.values).clamp(1, SHARPNESS)
        )
    slope, error = trend(logits, labels)
    return bool(logits.softmax().values.amax(1).mean() >= sure) and slope - error * copies**0.5 > LEAST_TREND


def outweighs_mistakes(cautious: Posterior, labels: Tensor, mixing: float) -> bool:
    """Whether the disputes that the cautious account leaves open are more than the classifier's own mistakes."""
    disputed = (cautious.prior.best() != labels).double().mean()
    return bool(disputed - cautious.doubts(labels).mean() > mistakes_at(mixing))


def posterior_with_look_alikes(
    logits: ClassTable, labels: Tensor, review: Review | None = None, *, iterations: int = ITERATIONS
) -> Posterior:
    """The logits that fit the labels describe the labeller's glance, and the true classes are sharper than that."""
    return posterior_under(logits.softmax(SHARPNESS), labels, review, glance=logits.softmax(), iterations=iterations)


def trend(logits: ClassTable, labels: Tensor) -> tuple[float, float]:
    """How much more often labels are wrong on a class's less typical samples than on its clearest, with the error.

    It is the slope of disagreement over the rank of sureness within each predicted class, less the mistakes that
    the classifier expects of itself. The least sure samples are left out, since those mistakes dominate there.
    """
    predicted, (first, second) = logits.best(), logits.values.topk(2).values.T
    order = (second - first).argsort(stable=True)
    order = order[predicted[order].argsort(stable=True)]
    classes, sizes = predicted[order], torch.bincount(predicted)
    ranks, kept = torch.arange(len(order)) - (sizes.cumsum(0) - sizes)[classes], (TREND_SHARE * sizes).floor()
    sure = ranks < kept[classes]
    rows, classes = order[sure], classes[sure]
    position = (ranks[sure] + 0.5) / kept[classes] - 0.5
    disagrees = (classes != labels[rows]).float()
    rates = (torch.bincount(classes, disagrees, len(sizes)) / kept.clamp_min(1))[classes]
    excess = disagrees - (1 - logits.softmax().values.amax(1)[rows]) * (1 - rates)
    weight = position.square().sum().clamp_min(1e-6)
    error = (position.square() * rates * (1 - rates)).sum().sqrt()
    return float((position * excess).sum() / weight), float(error / weight)
