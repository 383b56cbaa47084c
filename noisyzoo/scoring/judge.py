"""From features or held-out probabilities, and partly wrong labels, to the probability of each true class."""

from dataclasses import replace

import torch
from torch import Tensor

from noisyzoo.scoring.class_table import ClassTable, likeliest_classes, row_chunks
from noisyzoo.scoring.leave_one_out import LeaveOneOut
from noisyzoo.scoring.look_alike_noise import errs_on_look_alikes, posterior_with_look_alikes
from noisyzoo.scoring.noise_estimate import NoiseEstimate, estimate_noise
from noisyzoo.scoring.noise_model import Posterior, calibrate, posterior_under

MIN_CLASS_SIZE = 5  # with fewer samples, too little is known about a class to call any of them wrong
# Learning again from corrected labels undoes systematic confusions, but it drifts where classes overlap.
# So the rounds are few, and the given labels keep a share.
ROUNDS, GIVEN_SHARE = 4, 0.15
LOOK_ALIKE_SMOOTHING = 4.0  # where errors gather on look-alikes, the fine detail of the classes' borders is noise


class LabelJudge:
    """Samples with the same number in `groups` cannot vouch for each other, and `verified` labels are right."""

    def __init__(
        self,
        features: Tensor,
        labels: Tensor,
        num_classes: int,
        *,
        groups: Tensor | None = None,
        verified: Tensor | None = None,
    ) -> None:
        self.num_classes = num_classes
        self.present, labels, self.sizes = labels.unique(return_inverse=True, return_counts=True)
        verified = torch.zeros(len(labels), dtype=torch.bool) if verified is None else verified
        regression = LeaveOneOut(features, torch.arange(len(labels)) if groups is None else groups)
        targets = ClassTable.one_hot(labels, len(self.present))
        penalty, look_alikes = regression.best_penalty(targets), False
        for done in range(1, ROUNDS + 1):
            # Regression shrinks the evidence for small classes most; this puts all classes on a like scale.
            self.weights = targets.totals().clamp_min(1).rsqrt()
            chunks = ((rows, evidence * self.weights) for rows, evidence in regression.evidence(targets, penalty))
            scores = likeliest_classes(chunks, labels, len(self.present))
            self.calibration = calibrate(scores, labels, verified)
            logits = self.calibration(scores)
            cautious = posterior_under(logits.softmax(), labels, verified)
            if done == 1 and (look_alikes := errs_on_look_alikes(logits, cautious, labels)):
                penalty *= LOOK_ALIKE_SMOOTHING
            posterior = posterior_with_look_alikes(logits, labels, verified) if look_alikes else cautious
            posterior = _spare(posterior, labels, self.sizes)
            if done < ROUNDS:
                mixed = (1 - GIVEN_SHARE) * posterior.values + GIVEN_SHARE * posterior.at(labels)
                targets = replace(scores, values=mixed)
        self.evidence_of = regression.predictor(targets, penalty)
        self.estimate = estimate_noise(posterior, cautious, labels, verified)
        self.noise_rate, self.noise_range, self.distrust = (
            self.estimate.rate,
            self.estimate.range,
            self.estimate.distrust,
        )
        self.posterior = self._renamed(posterior, self.present[posterior.classes])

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


def judge_probabilities(
    probabilities: Tensor, labels: Tensor, verified: Tensor | None = None
) -> tuple[Posterior, NoiseEstimate]:
    count, num_classes = probabilities.shape
    verified = torch.zeros(count, dtype=torch.bool) if verified is None else verified
    # The floor gives the exact zeros of trees and neighbours a finite logarithm.
    chunks = ((rows, (probabilities[rows] + 0.01 / num_classes).log()) for rows in row_chunks(count, num_classes))
    scores = likeliest_classes(chunks, labels, num_classes)
    logits = calibrate(scores, labels, verified)(scores)
    posterior = cautious = posterior_under(logits.softmax(), labels, verified)
    if errs_on_look_alikes(logits, cautious, labels):
        posterior = posterior_with_look_alikes(logits, labels, verified)
    posterior = _spare(posterior, labels, torch.bincount(labels))
    return posterior, estimate_noise(posterior, cautious, labels, verified)


def _spare(posterior: Posterior, labels: Tensor, class_sizes: Tensor) -> Posterior:
    """In tiny classes, move over half of the belief to the label, which keeps the order of doubt but flags nothing."""
    benefit = 0.51 * (class_sizes[labels, None] < MIN_CLASS_SIZE)
    return replace(posterior, values=(1 - benefit) * posterior.values + benefit * posterior.at(labels))
