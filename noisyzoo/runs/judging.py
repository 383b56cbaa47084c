"""The judge of a photo set's labels, and whether a second backbone joins it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from noisyzoo.data.photos import Photos
from noisyzoo.scoring.annotators import find_consensus
from noisyzoo.scoring.class_table import ClassTable
from noisyzoo.scoring.judge import LabelJudge
from noisyzoo.scoring.verdict import Verdict


@dataclass(frozen=True)
class Evidence:
    """A row for each photo: the features of backbones side by side, and any held-out probabilities that outdo them."""

    features: Tensor
    judges: tuple[str, ...] = ()
    widths: tuple[int, ...] = ()
    probabilities: Tensor | None = None

    @classmethod
    def joining(cls, views: Mapping[str, Tensor]) -> "Evidence":
        return cls(torch.cat([*views.values()], 1), (*views,), tuple(view.shape[1] for view in views.values()))


class Judgement(NamedTuple):
    rows: np.ndarray
    judge: LabelJudge
    beliefs: ClassTable  # about each one's class
    verdict: Verdict
    annotators: list[tuple[str, int, float]]  # the name, votes and reliability of each

    @property
    def lesson(self) -> ClassTable:
        """What a model is to learn."""
        if self.verdict.unable:
            return ClassTable.one_hot(self.verdict.labels, self.beliefs.num_classes)
        return self.beliefs


def judge_rows(photos: Photos, evidence: Evidence, rows: np.ndarray) -> Judgement:
    labels, verified = photos.labels[rows], torch.from_numpy(photos.verified[rows])
    judge = LabelJudge(
        labels,
        len(photos.class_names),
        features=evidence.features[rows],
        probabilities=None if evidence.probabilities is None else evidence.probabilities[rows],
        widths=evidence.widths,
        groups=torch.from_numpy(photos.groups[rows]),
        verified=verified,
        first_labels=None if photos.first_labels is None else photos.first_labels[rows],
    )
    ballots = () if photos.votes is None else photos.votes[rows]
    if not (votes := [(at, *vote) for at, cast in enumerate(ballots) for vote in cast.items() if vote[1] >= 0]):
        return Judgement(rows, judge, judge.posterior, judge.verdict, [])
    positions, annotators, classes = zip(*votes, strict=True)
    names, who, counts = np.unique(annotators, return_inverse=True, return_counts=True)
    table, prior = torch.from_numpy(np.stack([positions, who, classes], 1)), judge.posterior.prior
    # Where the judge has not earned trust, it leaves the consensus to the votes.
    prior = replace(prior, values=prior.values.masked_fill(judge.unjudged[:, None], 1 / prior.values.shape[1]))
    consensus = find_consensus(prior, table, torch.where(verified, labels, -1))
    found = sorted(zip(names.tolist(), counts.tolist(), consensus.reliability.tolist(), strict=True), key=itemgetter(2))
    return Judgement(rows, judge, consensus.posterior, Verdict.of(consensus.posterior, labels), found)


def judge_others(photos: Photos, evidence: Evidence, rows: np.ndarray, learnt: Judgement) -> ClassTable:
    """Photos that teach the judge nothing, and have their own noise."""
    if evidence.probabilities is not None:
        return judge_rows(photos, evidence, rows).beliefs
    return learnt.judge.judge_others(evidence.features[rows], photos.labels[rows])


def joining_helps(photos: Photos, alone: Evidence, joined: Evidence) -> bool:
    """Both backbones must predict the given labels better than the first, unless by learning the labellers' mistakes.

    Those can be learnt where they follow a photo's looks, and there the better features find fewer of them.
    """
    first, both = (judge_rows(photos, each, np.arange(len(photos))).judge for each in (alone, joined))
    return both.error < first.error and not (first.look_alikes and both.look_alikes)
