"""All that the features say about a photo set: strays, wrong labels and classes that look alike."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from noisyzoo.data.photos import Photos
from noisyzoo.data.sampling import Cut
from noisyzoo.scoring.annotators import find_consensus
from noisyzoo.scoring.class_table import ClassTable
from noisyzoo.scoring.judge import LabelJudge
from noisyzoo.scoring.look_alikes import look_alike_classes
from noisyzoo.scoring.near_copies import NEIGHBOURS
from noisyzoo.scoring.neighbours import nearest_neighbours
from noisyzoo.scoring.noise_estimate import NoiseEstimate
from noisyzoo.scoring.strays import TypicalPhotos, find_strays
from noisyzoo.scoring.verdict import Verdict

GUESSES = 5


class Lesson(NamedTuple):
    """Some rows, and what is believed of each one's class."""

    rows: np.ndarray
    beliefs: ClassTable


@dataclass(frozen=True)
class Audit:
    """Every array has an entry for each photo."""

    photos: Photos
    features: Tensor
    first: Lesson  # judged without the held-out labels
    holdout: np.ndarray
    whole: Lesson
    verdict: Verdict
    guesses: np.ndarray  # the likeliest classes, best first
    likeness: np.ndarray
    stray: np.ndarray
    sure_stray: np.ndarray
    typical: TypicalPhotos
    look_alikes: list[tuple[int, int]]
    noise: NoiseEstimate
    annotators: list[tuple[str, int, float]]  # the name, votes and reliability of each


def audit_photos(photos: Photos, features: Tensor, cut: Cut) -> Audit:
    count, num_classes, labels = len(photos), len(photos.class_names), photos.labels
    scored = np.concatenate([cut.train, cut.holdout])
    neighbours, groups = nearest_neighbours(features[scored], NEIGHBOURS), torch.from_numpy(photos.groups[scored])
    strays = find_strays(features[scored], labels[scored], num_classes, groups, neighbours)
    likeness, stray, sure = np.ones(count), np.zeros(count, bool), np.zeros(count, bool)
    likeness[scored], stray[scored], sure[scored] = strays.likeness, strays.likely, strays.sure
    stray, sure = stray & ~photos.verified, sure & ~photos.verified

    holdout = cut.holdout[~sure[cut.holdout]]
    judge, first, annotators = judge_rows(photos, features, cut.train[~sure[cut.train]])
    judge, whole, annotators = (
        judge_rows(photos, features, scored[~sure[scored]]) if len(holdout) else (judge, first, annotators)
    )

    scores, rivals = torch.zeros(count, dtype=torch.double), labels.clone()
    guesses = np.full((count, min(GUESSES, num_classes)), -1)
    others = (rows for rows in (np.flatnonzero(sure), photos.rows("test")) if len(rows))
    for rows, beliefs in [whole, *(Lesson(rows, judge.judge_others(features[rows], labels[rows])) for rows in others)]:
        found, best = Verdict.of(beliefs, labels[rows]), beliefs.values.topk(min(GUESSES, beliefs.values.shape[1]))
        scores[rows], rivals[rows] = found.scores, found.rivals
        guesses[rows, : best.indices.shape[1]] = beliefs.classes.gather(1, best.indices)
    scores[sure], rivals[sure] = 1, labels[sure]  # a stray keeps its label, since no other is better
    verdict = Verdict(labels, scores, rivals).sparing(photos.verified)

    kept, rate, estimate = len(whole.rows) / len(scored), float(verdict.scores[scored].mean()), judge.estimate
    low, high = (float(np.clip(rate + kept * (end - estimate.rate), 0, 1)) for end in estimate.range)
    noise = replace(estimate, rate=rate, range=(low, high))
    look_alikes = look_alike_classes(labels[scored], verdict.suggested[scored], num_classes, groups, neighbours)
    return Audit(
        photos,
        features,
        first,
        holdout,
        whole,
        verdict,
        guesses,
        likeness,
        stray,
        sure,
        strays.typical,
        look_alikes,
        noise,
        annotators,
    )


def judge_rows(
    photos: Photos, features: Tensor, rows: np.ndarray
) -> tuple[LabelJudge, Lesson, list[tuple[str, int, float]]]:
    labels, groups, verified = (
        photos.labels[rows],
        torch.from_numpy(photos.groups[rows]),
        torch.from_numpy(photos.verified[rows]),
    )
    judge = LabelJudge(labels, len(photos.class_names), features=features[rows], groups=groups, verified=verified)
    ballots = () if photos.votes is None else photos.votes[rows]
    if not (votes := [(at, *vote) for at, cast in enumerate(ballots) for vote in cast.items() if vote[1] >= 0]):
        return judge, Lesson(rows, judge.posterior), []
    positions, annotators, classes = zip(*votes, strict=True)
    names, who, counts = np.unique(annotators, return_inverse=True, return_counts=True)
    table = torch.from_numpy(np.stack([positions, who, classes], 1))
    consensus = find_consensus(judge.posterior.prior, table, torch.where(verified, labels, -1))
    found = zip(names.tolist(), counts.tolist(), consensus.reliability.tolist(), strict=True)
    return judge, Lesson(rows, consensus.posterior), sorted(found, key=lambda each: each[2])
