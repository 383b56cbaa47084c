"""From features or held-out probabilities, and partly wrong labels, to the probability of each true class."""

from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor

from noisyzoo.scoring.class_table import ClassTable, likeliest_classes, row_chunks
from noisyzoo.scoring.leave_one_out import LeaveOneOut
from noisyzoo.scoring.look_alike_noise import errs_on_look_alikes, posterior_with_look_alikes
from noisyzoo.scoring.noise_estimate import estimate_noise
from noisyzoo.scoring.noise_model import Posterior, calibrate, posterior_under

MIN_CLASS_SIZE = 5  # with fewer samples, too little is known about a class to call any of them wrong
# Learning again from corrected labels undoes systematic confusions, but it drifts where classes overlap.
# So the rounds are few, and the given labels keep a share.
ROUNDS, GIVEN_SHARE = 4, 0.15
LOOK_ALIKE_SMOOTHING = 4.0  # where errors gather on look-alikes, the fine detail of the classes' borders is noise


class LabelJudge:
    """The evidence is either `features`, or `probabilities` from a model that did not see the sample.

    Samples with the same number in `groups` cannot vouch for each other, and `verified` labels are right.
    """

    def __init__(
        self,
        labels: Tensor,
        num_classes: int,
        *,
        features: Tensor | None = None,
        probabilities: Tensor | None = None,
        groups: Tensor | None = None,
        verified: Tensor | None = None,
    ) -> None:
        self.num_classes = num_classes
        self.present, self.labels, self.sizes = labels.unique(return_inverse=True, return_counts=True)
        self.verified = torch.zeros(len(labels), dtype=torch.bool) if verified is None else verified
        self.look_alikes: bool | None = None
        if features is not None:
            posterior = self._learn(LeaveOneOut(features, torch.arange(len(labels)) if groups is None else groups))
        else:
            assert probabilities is not None
            # The floor gives the exact zeros of trees and neighbours a finite logarithm.
            parts, floor = row_chunks(*probabilities.shape), 0.01 / num_classes
            posterior = self._weigh((rows, (probabilities[rows][:, self.present] + floor).log()) for rows in parts)
        self.estimate = estimate_noise(posterior, self.cautious, self.labels, self.verified)
        self.posterior = self._renamed(posterior, self.present[posterior.classes])

    def _learn(self, regression: LeaveOneOut) -> Posterior:
        targets = ClassTable.one_hot(self.labels, len(self.present))
        penalty = regression.best_penalty(targets)
        for done in range(1, ROUNDS + 1):
            # Regression shrinks the evidence for small classes most; this puts all classes on a like scale.
            self.weights = targets.totals().clamp_min(1).rsqrt()
            posterior = self._weigh((rows, each * self.weights) for rows, each in regression.evidence(targets, penalty))
            if done == 1 and self.look_alikes:
                penalty *= LOOK_ALIKE_SMOOTHING
            if done < ROUNDS:
                mixed = (1 - GIVEN_SHARE) * posterior.values + GIVEN_SHARE * posterior.at(self.labels)
                targets = ClassTable(posterior.classes, mixed, posterior.num_classes)
        self.evidence_of = regression.predictor(targets, penalty)
        return posterior

    def _weigh(self, evidence: Iterable[tuple[Tensor | slice, Tensor]]) -> Posterior:
        """Each label against held-out scores for its sample. The kind of noise is decided the first time."""
        labels, verified = self.labels, self.verified
        scores = likeliest_classes(evidence, labels, len(self.present))
        self.calibration = calibrate(scores, labels, verified)
        logits = self.calibration(scores)
        posterior = self.cautious = posterior_under(logits.softmax(), labels, verified)
        if self.look_alikes is None:
            self.look_alikes = errs_on_look_alikes(logits, self.cautious, labels)
        if self.look_alikes:
            posterior = posterior_with_look_alikes(logits, labels, verified)
        return _spare(posterior, labels, self.sizes)

    def judge_others(self, features: Tensor, labels: Tensor) -> Posterior:
        """Further labelled samples, such as a test set. They have their own noise, and teach the classifier nothing."""
        codes = torch.searchsorted(self.present, labels).clamp_max(len(self.present) - 1)
        unknown = self.present[codes] != labels  # a class that was never learnt cannot be doubted
        parts = row_chunks(len(labels), len(self.present))
        chunks = ((rows, self.evidence_of(features[rows]) * self.weights) for rows in parts)
        scores = likeliest_classes(chunks, codes, len(self.present))
        logits = calibrate(scores, codes, unknown, anchor=self.calibration)(scores)
        posterior = _spare(posterior_under(logits.softmax(), codes, unknown), codes, self.sizes)
        return self._renamed(posterior, torch.where(scores.at(codes), labels[:, None], self.present[scores.classes]))

    def _renamed(self, posterior: Posterior, classes: Tensor) -> Posterior:
        prior = ClassTable(self.present[posterior.classes], posterior.prior.values, self.num_classes)
        return Posterior(classes, posterior.values, self.num_classes, prior)


def _spare(posterior: Posterior, labels: Tensor, class_sizes: Tensor) -> Posterior:
    """In tiny classes, move over half of the belief to the label, which keeps the order of doubt but flags nothing."""
    benefit = 0.51 * (class_sizes[labels, None] < MIN_CLASS_SIZE)
    return replace(posterior, values=(1 - benefit) * posterior.values + benefit * posterior.at(labels))
