"""All that the features say about a photo set."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from noisyzoo.data.user.listing import Note, notes_about
from noisyzoo.data.user.photos import UserData
from noisyzoo.fitting.holdout import with_holdout
from noisyzoo.fitting.learning import Course, Lesson
from noisyzoo.reports.review.findings import Findings
from noisyzoo.scoring.class_table import ClassTable
from noisyzoo.scoring.judge import LabelJudge
from noisyzoo.scoring.label_scores import MIN_CLASS_SIZE

GUESSES = 5


@dataclass(frozen=True)
class Audit:
    photos: UserData
    findings: Findings
    course: Course


def audit_photos(photos: UserData, features: Tensor, seed: int) -> Audit:
    """`features` has an entry for each row of the listing."""
    count, num_classes, labels = len(photos.labels), len(photos.class_names), torch.from_numpy(photos.labels)
    groups, verified = photos.first_copy, np.array(photos.listing.verified or [False] * count)
    photos = with_holdout(photos, groups, seed)

    def judge_of(rows: np.ndarray) -> LabelJudge:
        known = {"groups": torch.from_numpy(groups[rows]), "verified": torch.from_numpy(verified[rows])}
        return LabelJudge(features[rows], labels[rows], num_classes, **known)

    scored, closing = photos.scored, None
    judge = judge_of(photos.train)
    first = Lesson(photos.train, judge.posterior)
    if len(photos.holdout):
        judge = judge_of(scored)
        closing = Lesson(scored, judge.posterior)
    scores, guesses = np.full(count, np.nan), np.full((count, min(GUESSES, num_classes)), -1)

    def enter(rows: np.ndarray, posterior: ClassTable) -> None:
        scores[rows] = (posterior.values * (posterior.classes != labels[rows, None])).double().sum(1).clamp(0, 1)
        best = posterior.values.topk(min(guesses.shape[1], posterior.values.shape[1])).indices
        guesses[rows, : best.shape[1]] = posterior.classes.gather(1, best)

    enter(scored, judge.posterior)
    if len(photos.test):
        enter(photos.test, judge.judge_others(features[photos.test], labels[photos.test]))
    scores[verified] = 0
    suspect = scores > 0.5
    sizes, flagged = (
        np.bincount(photos.labels[rows], minlength=num_classes) for rows in (scored, scored[suspect[scored]])
    )
    rates = np.bincount(photos.labels[scored], scores[scored], num_classes) / sizes.clip(1)
    named = np.array(photos.class_names, object)
    about_classes = {
        f"Classes with under {MIN_CLASS_SIZE} photos are too small to judge, and none of their labels is flagged": [
            *named[(sizes > 0) & (sizes < MIN_CLASS_SIZE)]
        ],
        "Most labels of these classes are flagged; the model may be unable to tell them from another class": [
            *named[flagged > sizes / 2]
        ],
    }
    findings = Findings(
        listing=photos.listing,
        class_names=photos.class_names,
        rows=np.sort(np.concatenate([scored, photos.test])),
        labels=photos.labels,
        scores=scores,
        suspect=suspect,
        guesses=guesses,
        features=features.numpy(),
        groups=groups,
        notes=[*map(Note, judge.distrust), *notes_about(about_classes)],
        results={
            "score_meaning": "probability",
            "estimated_noise": round(judge.noise_rate, 4),
            "estimated_noise_range": [round(end, 4) for end in judge.noise_range],
            "estimated_noise_by_class": dict(zip(named[sizes > 0], rates[sizes > 0].round(4).tolist(), strict=True)),
            "scored_samples": len(scored),
            "suspects": int(suspect[scored].sum()),
        },
    )
    return Audit(photos, findings, Course(first, closing, photos.holdout))
