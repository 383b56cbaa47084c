"""From a network's logits and noisy labels to the probability of each sample's true class."""

import torch
from torch import Tensor

from noisyzoo.strategies.probability import normalize

FIT_ROUNDS = 10
SUREST_SHARE = 0.25


def balanced(prior: Tensor, labels: Tensor) -> Tensor:
    """Shift each class towards its share of the given labels, so that none is starved."""
    given = torch.bincount(labels, minlength=prior.shape[1])
    return normalize(prior * (given + 1) / (prior.sum(0) + 1))


def posterior_of(prior: Tensor, labels: Tensor) -> Tensor:
    """P(class | image, label), under the matrix P(label | class) that expectation-maximisation fits."""
    classes, posterior = prior.shape[1], prior
    for _ in range(FIT_ROUNDS):
        joint = prior.new_zeros(classes, classes).index_add_(0, labels, posterior).T
        posterior = normalize(prior * normalize(joint + 1 / classes).T[labels])
    return posterior


def reliability(prior: Tensor, labels: Tensor) -> Tensor:
    """How often the network agrees with the labels, beyond chance, as a share of how often it does where it is surest.

    Wrong labels lower both counts alike, and the network's own mistakes mostly the first.
    """
    confidence, predicted = prior.max(1)
    lift = (predicted == labels).float() - 1 / prior.shape[1]
    surest = confidence.topk(max(1, round(SUREST_SHARE * len(labels)))).indices
    return (lift.mean() / lift[surest].mean().clamp_min(1e-6)).clamp(0, 1)
