"""From features or held-out probabilities, and partly wrong labels, to the probability of each true class."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from noisyzoo.scoring.class_faults import ClassFaults, Kind, find_class_faults
from noisyzoo.scoring.class_table import ClassTable, likeliest_classes, row_chunks
from noisyzoo.scoring.leave_one_out import LeaveOneOut, UnitRows
from noisyzoo.scoring.look_alike_noise import errs_on_look_alikes, outweighs_mistakes, posterior_with_look_alikes
from noisyzoo.scoring.noise_estimate import estimate_noise, unknown_noise
from noisyzoo.scoring.noise_model import Posterior, Review, calibrate, posterior_under
from noisyzoo.scoring.recalibration import recalibrated
from noisyzoo.scoring.trust import BLIND, is_blind, mixing_of, why_untrusted
from noisyzoo.scoring.verdict import Verdict

MIN_CLASS_SIZE = 5  # with fewer samples, too little is known about a class to call any of them wrong
# Learning again from corrected labels undoes systematic confusions, but it drifts where classes overlap.
# So the rounds are few, and the given labels keep a share.
ROUNDS, GIVEN_SHARE = 4, 0.15
LOOK_ALIKE_SMOOTHING = 4.0  # where errors gather on look-alikes, the fine detail of the classes' borders is noise
BENEFIT_OF_DOUBT = 0.51  # moved to a label, it keeps the order of doubt but flags nothing
AS_GOOD = 0.9  # the rest keeps the order of doubt
SCORE_OF_A_KIND, SCORE_OF_A_MISFIT = 0.3, 0.1


class LabelJudge:
    """The evidence is `probabilities` that are held out, or else `features` from backbones of these `widths`.

    Samples with the same number in `groups` cannot vouch for each other. `verified` labels are right, and
    `first_labels` are those from before the review, or -1 where they are lost.
    """

    def __init__(
        self,
        labels: Tensor,
        num_classes: int,
        *,
        features: Tensor | None = None,
        widths: Sequence[int] = (),
        probabilities: Tensor | None = None,
        groups: Tensor | None = None,
        verified: Tensor | None = None,
        first_labels: Tensor | None = None,
    ) -> None:
        self.num_classes, self.given = num_classes, labels
        self.present, self.labels, self.sizes = labels.unique(return_inverse=True, return_counts=True)
        self.verified = torch.zeros(len(labels), dtype=torch.bool) if verified is None else verified
        self.groups = torch.arange(len(labels)) if groups is None else groups
        self.distinct = len(self.groups.unique())
        first, forgotten = self._codes(torch.full_like(labels, -1) if first_labels is None else first_labels)
        self.first = torch.where(self.verified & ~forgotten, first, self.labels)
        self.review = Review(self.labels.masked_fill(~self.verified, -1), self.verified & forgotten)
        self.mixing: float | None = None
        self.look_alikes: bool | None = None
        unit: Tensor | None
        if probabilities is None:
            assert features is not None
            posterior, unit = self._learn(features, widths)
        else:
            unit = None if features is None else UnitRows(features, widths)(features)
            # The floor gives the exact zeros of trees and neighbours a finite logarithm.
            parts, floor = row_chunks(*probabilities.shape), 0.01 / num_classes
            scores = ((rows, (probabilities[rows][:, self.present] + floor).log()) for rows in parts)
            posterior = self._weigh(scores, unit)
        self._conclude(posterior, unit)

    @property
    def unjudged(self) -> Tensor:
        """The samples with a label that the judge cannot tell from another."""
        return self.faults.unrecognised[self.labels] | torch.isin(self.labels, self.faults.hosts)

    def _learn(self, features: Tensor, widths: Sequence[int]) -> tuple[Posterior, Tensor]:
        regression, targets = (
            LeaveOneOut(features, self.groups, widths),
            ClassTable.one_hot(self.labels, len(self.present)),
        )
        (self.error, penalty), unit = regression.best_penalty(targets), regression.kernel.unit(features)
        for done in range(1, ROUNDS + 1):
            # Regression shrinks the evidence for small classes most; this puts all classes on a like scale.
            self.weights = targets.totals().clamp_min(1).rsqrt()
            evidence = ((rows, each * self.weights) for rows, each in regression.evidence(targets, penalty))
            posterior = self._weigh(evidence, unit)
            if done == 1 and self.look_alikes:
                penalty *= LOOK_ALIKE_SMOOTHING
            if done < ROUNDS:
                mixed = (1 - GIVEN_SHARE) * posterior.values + GIVEN_SHARE * posterior.at(self.labels)
                targets = ClassTable(posterior.classes, mixed, posterior.num_classes)
        self.evidence_of = regression.predictor(targets, penalty)
        return posterior, unit

    def _weigh(self, evidence: Iterable[tuple[Tensor | slice, Tensor]], unit: Tensor | None) -> Posterior:
        """Each label against held-out scores for its sample.

        The kind of noise is decided the first time, when no score has learnt from the judge's own corrections.
        """
        labels, review, copies = self.first, self.review, len(self.first) / self.distinct
        scores = likeliest_classes(evidence, self.labels, len(self.present))
        self.calibration = calibrate(scores, labels, review, copies=copies)
        logits = self.calibration(scores)
        posterior = posterior_under(logits.softmax(), labels, review)
        if self.look_alikes is None:
            self.first_guesses = logits.best()
            self.mixing = None if unit is None else mixing_of(unit, self.first_guesses, self.groups)
            self.look_alikes = errs_on_look_alikes(logits, posterior, labels, copies=copies) and (
                self.mixing is None or outweighs_mistakes(posterior, labels, self.mixing)
            )
        self.cautious = posterior
        if self.look_alikes:
            posterior = posterior_with_look_alikes(logits, labels, review)
        return _spare(posterior, self.labels, self.sizes < MIN_CLASS_SIZE)

    def _conclude(self, posterior: Posterior, unit: Tensor | None) -> None:
        """Take back the flags that the judge has not earned."""
        faults = self.faults = find_class_faults(
            self.labels, self.first_guesses, posterior, unit, self.groups, self.verified
        )
        earned, cautious = (self._earned(each, self.labels) for each in (posterior, self.cautious))
        blind = is_blind(self.first_guesses, self.labels)
        self.unable = BLIND if blind else why_untrusted(earned, cautious, self.first, self.mixing)
        if self.unable:
            self.faults = ClassFaults(torch.ones_like(faults.unrecognised), torch.full_like(faults.hosts, -1))
            earned = self._earned(posterior, self.labels)
        self.posterior = self._renamed(earned, self.present[earned.classes])
        self.inseparable = [(*self.present[[*pair]].tolist(),) for pair in faults.inseparable if not blind]
        self.kinds = [Kind(int(self.present[label]), rows) for label, rows in self.faults.kinds]
        scores = self._scores(earned)
        self.verdict = replace(
            Verdict.of(self.posterior, self.given), scores=scores, only_ranks=bool(self.unable), unable=self.unable
        )
        if self.unable:
            self.estimate = unknown_noise(posterior, self.labels, self.verified, faults, self.unable)
        else:
            corrected = int(((self.first != self.labels) | self.review.forgotten).sum())
            self.estimate = estimate_noise(
                scores, cautious, self.labels, self.verified, faults, self.distinct, corrected
            )

    def _scores(self, posterior: Posterior) -> Tensor:
        scores, known = self._doubts(posterior, self.labels), self.verified & ~self.review.forgotten
        if known.any():
            first, tiny = self.first, self.sizes < MIN_CLASS_SIZE
            unreviewed = self._earned(_spare(posterior_under(self.cautious.prior, first), first, tiny), first)
            scores = scores.where(
                scores > 0.5, recalibrated(self._doubts(unreviewed, first), known, first != self.labels)
            )
        for kind in self.faults.kinds:
            scores[kind.rows] = scores[kind.rows].clamp_min(SCORE_OF_A_KIND)
        return scores.masked_fill(self.verified, 0)

    def _doubts(self, posterior: Posterior, labels: Tensor) -> Tensor:
        """A sample of no class fits its label badly, although no confusion of two classes explains that."""
        misfit = self._earned(replace(posterior, values=posterior.prior.values), labels).doubts(labels)
        return posterior.doubts(labels).maximum(SCORE_OF_A_MISFIT * misfit)

    def _earned(self, posterior: Posterior, labels: Tensor) -> Posterior:
        """Belief in a class that cannot be told from the label's counts mostly for the label."""
        hosts = self.faults.hosts
        as_good = (
            AS_GOOD * posterior.values * (posterior.at(hosts[labels]) | (hosts[posterior.classes] == labels[:, None]))
        )
        values = posterior.values - as_good + as_good.sum(1, keepdim=True) * posterior.at(labels)
        return _spare(replace(posterior, values=values), labels, self.faults.unrecognised)

    def judge_others(self, features: Tensor, labels: Tensor) -> Posterior:
        """Further labelled samples, such as a test set. They have their own noise, and teach the classifier nothing."""
        codes, unknown = self._codes(labels)
        review = Review(codes.masked_fill(~unknown, -1), unknown)  # a class that was never learnt cannot be doubted
        parts = row_chunks(len(labels), len(self.present))
        chunks = ((rows, self.evidence_of(features[rows]) * self.weights) for rows in parts)
        scores = likeliest_classes(chunks, codes, len(self.present))
        logits = calibrate(scores, codes, review, anchor=self.calibration)(scores)
        posterior = _spare(posterior_under(logits.softmax(), codes, review), codes, self.sizes < MIN_CLASS_SIZE)
        classes = torch.where(scores.at(codes), labels[:, None], self.present[scores.classes])
        return self._renamed(self._earned(posterior, codes), classes)

    def prior_of(self, features: Tensor) -> Tensor:
        """[N, classes] for further samples, in which their labels have no part."""
        logits = self.calibration.scale * self.evidence_of(features) * self.weights + self.calibration.bias
        return torch.zeros(len(features), self.num_classes).index_copy_(1, self.present, logits.softmax(1))

    def _codes(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Each label's place among the classes that are present, and whether it has none."""
        codes = torch.searchsorted(self.present, labels).clamp_max(len(self.present) - 1)
        return codes, self.present[codes] != labels

    def _renamed(self, posterior: Posterior, classes: Tensor) -> Posterior:
        prior = ClassTable(self.present[posterior.classes], posterior.prior.values, self.num_classes)
        return Posterior(classes, posterior.values, self.num_classes, prior)


def _spare(posterior: Posterior, labels: Tensor, classes: Tensor) -> Posterior:
    benefit = BENEFIT_OF_DOUBT * classes[labels, None]
    return replace(posterior, values=(1 - benefit) * posterior.values + benefit * posterior.at(labels))
