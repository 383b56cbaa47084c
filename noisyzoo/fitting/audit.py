"""All that the features say about a photo set: near-copies, strays, wrong labels and classes that look alike."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from noisyzoo.data.user.listing import tidy_label
from noisyzoo.data.user.photos import UserData
from noisyzoo.fitting.holdout import with_holdout
from noisyzoo.fitting.lessons import Course, Lesson
from noisyzoo.scoring.annotators import find_consensus
from noisyzoo.scoring.judge import LabelJudge
from noisyzoo.scoring.look_alikes import look_alike_classes
from noisyzoo.scoring.near_copies import NEIGHBOURS, copy_groups
from noisyzoo.scoring.neighbours import nearest_neighbours
from noisyzoo.scoring.strays import TypicalPhotos, find_strays

GUESSES = 5


@dataclass(frozen=True)
class Audit:
    """Every array has an entry for each row of the listing."""

    photos: UserData  # with its final splits
    features: Tensor
    course: Course
    verified: np.ndarray
    groups: np.ndarray  # the first row of each photo's near-copies
    scores: np.ndarray  # the probability that the label is wrong
    guesses: np.ndarray  # the likeliest classes, best first
    likeness: np.ndarray
    stray: np.ndarray
    sure_stray: np.ndarray
    typical: TypicalPhotos
    look_alikes: list[tuple[int, int]]
    noise_range: tuple[float, float]
    distrust: tuple[str, ...]
    annotators: list[tuple[str, int, float]]  # the name, votes and reliability of each

    @property
    def suspect(self) -> np.ndarray:
        return self.scores > 0.5

    @property
    def suggested(self) -> np.ndarray:
        """A stray keeps its label, since no other is better."""
        labels, (best, second) = self.photos.labels, self.guesses[:, :2].T
        return np.where(self.suspect & ~self.sure_stray, np.where(best == labels, second, best), labels)

    @property
    def leaked(self) -> np.ndarray:
        """For each test photo, whether a near-copy of it is trained on."""
        return np.isin(self.groups[self.photos.test], self.groups[self.photos.scored])

    def copies(self) -> list[np.ndarray]:
        """The rows of each group of near-copies."""
        rows = np.flatnonzero(np.bincount(self.groups)[self.groups] > 1)
        rows = rows[self.groups[rows].argsort(kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(self.groups[rows])) + 1) if len(rows) else []


def audit_photos(photos: UserData, features: Tensor, seed: int) -> Audit:
    count, num_classes, labels = len(photos.labels), len(photos.class_names), torch.from_numpy(photos.labels)
    verified = np.array(photos.listing.verified or [False] * count)
    groups = group_near_copies(photos, features)
    photos = with_holdout(photos, groups, seed)
    scored, test = photos.scored, photos.test

    neighbours, own_groups = nearest_neighbours(features[scored], NEIGHBOURS), torch.from_numpy(groups[scored])
    strays = find_strays(features[scored], labels[scored], num_classes, own_groups, neighbours)
    likeness, stray, sure = np.ones(count), np.zeros(count, bool), np.zeros(count, bool)
    likeness[scored], stray[scored], sure[scored] = strays.likeness, strays.likely, strays.sure
    stray, sure = stray & ~verified, sure & ~verified

    judging = _Judging(photos, features, groups, verified)
    first = last = judging.of(photos.train[~sure[photos.train]])
    holdout = photos.holdout[~sure[photos.holdout]]
    if len(holdout):
        last = judging.of(scored[~sure[scored]])
    judge, lesson, annotators = last

    scores, guesses = np.full(count, np.nan), np.full((count, min(GUESSES, num_classes)), -1)
    others = (rows for rows in (np.flatnonzero(sure), test) if len(rows))
    for each in [lesson, *(Lesson(rows, judge.judge_others(features[rows], labels[rows])) for rows in others)]:
        classes, beliefs = each.beliefs.classes, each.beliefs.values
        scores[each.rows] = (beliefs * (classes != labels[each.rows, None])).double().sum(1).clamp(0, 1)
        best = beliefs.topk(min(GUESSES, beliefs.shape[1])).indices
        guesses[each.rows, : best.shape[1]] = classes.gather(1, best)
    scores[verified], scores[sure] = 0, 1

    kept, rate = len(lesson.rows) / len(scored), scores[scored].mean()
    low, high = (float(np.clip(rate + kept * (end - judge.noise_rate), 0, 1)) for end in judge.noise_range)
    audit = Audit(
        photos=photos,
        features=features,
        course=Course(first[1], lesson if len(holdout) else None, holdout),
        verified=verified,
        groups=groups,
        scores=scores,
        guesses=guesses,
        likeness=likeness,
        stray=stray,
        sure_stray=sure,
        typical=strays.typical,
        look_alikes=[],
        noise_range=(low, high),
        distrust=judge.distrust,
        annotators=annotators,
    )
    judged = torch.from_numpy(audit.suggested[scored])
    return replace(audit, look_alikes=look_alike_classes(labels[scored], judged, num_classes, own_groups, neighbours))


def group_near_copies(photos: UserData, features: Tensor) -> np.ndarray:
    """Exact copies are searched as one photo, or they would crowd out its other neighbours."""
    assert photos.sketches is not None
    readable = np.sort(np.concatenate([photos.scored, photos.test]))
    distinct = photos.first_copy[readable] == readable
    rows, sketches = readable[distinct], torch.from_numpy(photos.sketches[distinct])
    found = copy_groups(features[rows], sketches, nearest_neighbours(features[rows], NEIGHBOURS))
    groups = np.arange(len(photos.labels))
    groups[rows] = rows[np.unique(found, return_index=True)[1][found]]
    return groups[photos.first_copy]


@dataclass(frozen=True)
class _Judging:
    photos: UserData
    features: Tensor
    groups: np.ndarray
    verified: np.ndarray

    def of(self, rows: np.ndarray) -> tuple[LabelJudge, Lesson, list[tuple[str, int, float]]]:
        labels, groups, verified = (
            torch.from_numpy(each[rows]) for each in (self.photos.labels, self.groups, self.verified)
        )
        judge = LabelJudge(self.features[rows], labels, len(self.photos.class_names), groups=groups, verified=verified)
        position = {row: at for at, row in enumerate(rows.tolist())}
        if not (votes := [vote for vote in self.photos.listing.votes if vote.row in position]):
            return judge, Lesson(rows, judge.posterior), []
        names, who, cast = np.unique([vote.annotator for vote in votes], return_inverse=True, return_counts=True)
        number = {name: at for at, name in enumerate(self.photos.class_names)}
        table = [
            (position[vote.row], each, number[tidy_label(vote.label)]) for vote, each in zip(votes, who, strict=True)
        ]
        consensus = find_consensus(judge.posterior.prior, torch.tensor(table), torch.where(verified, labels, -1))
        annotators = zip(names.tolist(), cast.tolist(), consensus.reliability.tolist(), strict=True)
        return judge, Lesson(rows, consensus.posterior), sorted(annotators, key=lambda each: each[2])
