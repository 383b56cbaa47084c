"""The posterior of each sample's true class, from held-out class scores and its given label.

The true class z follows softmax(scale · scores + bias), and the given label y follows a matrix of confusions
P(y | z). Expectation maximisation fits all three to the given labels. Fitting the scale matters: a classifier
trained on noisy labels is underconfident, and its raw probabilities would explain the noise away.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from noisyzoo.scoring.class_table import ClassTable

ITERATIONS = 40
# Confusions are smoothed with imagined samples that have the overall noise rate.
IMAGINED_PER_RIVAL, MAX_IMAGINED_PER_LABEL, IMAGINED_PER_CLASS = 4, 40, 15
START_NOISE, START_SCALE = 0.3, 2.0
NOISE_RANGE = (0.002, 0.9)
CLUSTER_PULL, FEW_CLASSES = 80, 16
SURE_ENOUGH = 0.7


@dataclass(frozen=True)
class Posterior(ClassTable):
    weak: bool = False
    """The scores alone would name the true class too seldom to tell their own mistakes from wrong labels."""


class NoiseModel:
    """Each call of `posterior` continues from the parameters that the last one found."""

    def __init__(self, labels: Tensor, num_classes: int) -> None:
        self.labels, self.num_classes = labels, num_classes
        self.counts = torch.bincount(labels, minlength=num_classes).float()
        self.shares = self.counts / len(labels)
        self.scale, self.bias = torch.tensor(START_SCALE), self.shares.log()
        self.noise_rate = torch.tensor(START_NOISE)

    def posterior(self, table: ClassTable) -> Posterior:
        classes, scores = table.classes, table.values / _spread(table.values)
        # Only the confusions that some sample could have are stored, never the whole matrix.
        pairs, cells = (classes * self.num_classes + self.labels[:, None]).unique(return_inverse=True)
        true, given = pairs // self.num_classes, pairs % self.num_classes
        confusions = (1 - self.noise_rate) * (true == given) + self.noise_rate * self.shares[given]

        def infer() -> tuple[Tensor, Tensor]:
            prior = self._prior(classes, scores)
            joint = (prior * confusions[cells]).clamp_min(1e-30)
            return prior, joint / joint.sum(1, keepdim=True)

        for _ in range(ITERATIONS):
            prior, posterior = infer()
            seen = torch.bincount(cells.flatten(), posterior.flatten(), len(pairs))
            confusions, sizes = self._update_confusions(true, given, seen)
            self._update_scale(scores, prior, posterior)
            predicted_sizes = ClassTable(classes, self._prior(classes, scores), self.num_classes).totals()
            self.bias = self.bias + (sizes / predicted_sizes.clamp_min(1e-6)).log()
        prior, posterior = infer()
        return Posterior(classes, posterior, self.num_classes, weak=bool(prior.amax(1).mean() < SURE_ENOUGH))

    def _prior(self, classes: Tensor, scores: Tensor) -> Tensor:
        return (self.scale * scores + self.bias[classes]).softmax(1)

    def _update_confusions(self, true: Tensor, given: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        """P(given | true) for each pair, and the size of every true class.

        Smoothing within each given label stops a rare class from being explained as mistakes about a common one.
        Smoothing within each true class stops it from swallowing the unusual members of a common one.
        """
        rate = self.noise_rate = (seen[true != given].sum() / len(self.labels)).clamp(*NOISE_RANGE)
        shares, agree = self.shares, true == given
        per_label = min(MAX_IMAGINED_PER_LABEL, IMAGINED_PER_RIVAL * (self.num_classes - 1))
        kept = self.counts / (self.counts + per_label)
        right, wrong = per_label * kept * (1 - rate), per_label * kept * rate / (1 - shares)
        smoothed = seen * kept[given] + torch.where(agree, right[given], wrong[given] * shares[true])
        sizes = torch.bincount(true, seen * kept[given], self.num_classes) + right + shares * (wrong.sum() - wrong)
        typical = torch.where(agree, 1 - rate, rate * shares[given] / (1 - shares[true]))
        return (smoothed + IMAGINED_PER_CLASS * typical) / (sizes[true] + IMAGINED_PER_CLASS), sizes

    def _update_scale(self, scores: Tensor, prior: Tensor, posterior: Tensor) -> None:
        """One bounded Newton step on the logarithm of the scale."""
        expected = (prior * scores).sum(1, keepdim=True)
        slope = self.scale * ((posterior - prior) * scores).sum()
        curvature = self.scale**2 * (prior * (scores - expected).square()).sum()
        if self.num_classes <= FEW_CLASSES:
            # With few classes, the labels alone cannot tell noise from an unsure classifier. The clusters can.
            pull = CLUSTER_PULL / (self.num_classes - 1)
            slope, curvature = slope + pull * (_cluster_scale(scores, posterior) / self.scale).log(), curvature + pull
        self.scale = self.scale * (slope / curvature.clamp_min(1e-6)).clamp(-0.3, 0.3).exp()


def _spread(scores: Tensor) -> Tensor:
    return (scores - scores.mean(1, keepdim=True)).std().clamp_min(1e-6)


def _cluster_scale(scores: Tensor, posterior: Tensor) -> Tensor:
    """The scale that would be exact if each class's scores were a round Gaussian cloud: distance over variance."""
    count, num_classes = scores.shape
    centred, sizes = scores - scores.mean(1, keepdim=True), posterior.sum(0)[:, None].clamp_min(1e-6)
    means = posterior.T @ centred / sizes
    variance = (centred.square().sum() - (sizes * means.square()).sum()) / (count * (num_classes - 1))
    distance = (means.diag() - means.mean(0)).mean() * num_classes / (num_classes - 1)
    return (distance / variance.clamp_min(1e-6)).clamp(0.01, 50)
