"""What a classifier's agreement with partly wrong labels says about the classifier, and about the labels."""

from dataclasses import dataclass

import torch
from torch import Tensor

SUREST_SHARE = 0.25
# Below this kappa, reliability or mean top probability, a classifier is no judge of labels.
LEAST_KAPPA, RELIABLE, SURE_ENOUGH = 0.15, 0.7, 0.8
BEYOND_CHANCE = 3  # standard errors


@dataclass(frozen=True)
class Agreement:
    kappa: float
    """Cohen's: 0 at chance, which is also where it is put if chance could explain it, and 1 for every label."""
    reliability: float
    """Agreement beyond chance, as a share of that on the surest samples: about how often the classifier is right.

    Wrong labels lower both alike, and the classifier's own mistakes mostly the first.
    """
    surest_disagreement: float
    """Where the classifier is surest it seldom errs, so this is about the share of wrong labels."""


def agreement(predicted: Tensor, sureness: Tensor, labels: Tensor) -> Agreement:
    chance = torch.bincount(labels, minlength=int(predicted.max()) + 1)[predicted] / len(labels)
    agrees = (predicted == labels).float()
    lift, surest = agrees - chance, sureness.topk(max(1, round(SUREST_SHARE * len(labels)))).indices
    disagreement = 1 - float(agrees[surest].mean())
    if lift.sum() <= BEYOND_CHANCE * (chance * (1 - chance)).sum().sqrt():
        return Agreement(0.0, 0.0, disagreement)
    kappa, reliability = lift.sum() / (1 - chance).sum(), lift.mean() / lift[surest].mean().clamp_min(lift.mean())
    return Agreement(float(kappa), float(reliability), disagreement)


def information(predicted: Tensor, labels: Tensor) -> float:
    """The mutual information, which is higher the better some matrix of confusions explains the labels."""

    def entropy(values: Tensor) -> float:
        return float(torch.special.entr(values.unique(return_counts=True)[1].double() / len(values)).sum())

    return entropy(predicted) + entropy(labels) - entropy(predicted * (labels.max() + 1) + labels)
