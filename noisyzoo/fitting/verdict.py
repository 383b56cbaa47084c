"""What the features say about a user's labels, and the files that tell them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisyzoo.data.user.listing import Note, notes_about
from noisyzoo.data.user.photos import UserData
from noisyzoo.files import write_text
from noisyzoo.fitting.features import Features, useful_views
from noisyzoo.reports.label_report import write_label_report
from noisyzoo.reports.labels import write_labels
from noisyzoo.scoring.class_table import ClassTable
from noisyzoo.scoring.label_scores import (
    MIN_CLASS_SIZE,
    WEAK_EVIDENCE,
    LabelScores,
    likeliest_other,
    posterior_from_features,
    summarise,
)


@dataclass(frozen=True)
class Verdict:
    """`scores` and `alternative` follow `UserData.scored`, and `targets` follows `UserData.train`."""

    class_names: tuple[str, ...]
    scores: LabelScores
    alternative: np.ndarray
    targets: ClassTable
    training_noise_rate: float
    views: int
    notes: list[Note]

    def results(self) -> dict[str, Any]:
        rates = {self.class_names[label]: round(rate, 4) for label, rate in self.scores.class_noise_rates.items()}
        return {
            "estimated_noise": round(self.scores.noise_rate, 4),
            "estimated_noise_by_class": rates,
            "scored_samples": len(self.scores.score),
            "suspects": int(self.scores.suspect.sum()),
        }


def judge_labels(photos: UserData, features: Mapping[str, Features]) -> Verdict:
    def of(rows: np.ndarray) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(photos.labels[rows]), torch.from_numpy(photos.first_copy[rows])

    classes = np.arange(len(photos.class_names))
    labels, first_copy = of(photos.train)
    views = useful_views(features["train"], labels, first_copy)
    blocks = features["train"].blocks(views)
    posterior = targets = posterior_from_features(blocks, labels, len(classes), first_copy)
    training_noise_rate = summarise(targets, labels, classes).noise_rate
    if "holdout" in features:
        # A second fit, so that held-out labels are judged too but never shape what the model learns.
        labels, first_copy = of(photos.scored)
        blocks = [torch.cat(pair) for pair in zip(blocks, features["holdout"].blocks(views), strict=True)]
        posterior = posterior_from_features(blocks, labels, len(classes), first_copy)
    scores = summarise(posterior, labels, classes)

    counts, flagged = (np.bincount(each, minlength=len(classes)) for each in (labels, labels[scores.suspect]))
    named = np.array(photos.class_names, object)
    findings = {
        f"Classes with under {MIN_CLASS_SIZE} photos are too small to judge, and none of their labels is flagged": [
            *named[(counts > 0) & (counts < MIN_CLASS_SIZE)]
        ],
        "Most labels of these classes are flagged; the model may be unable to tell them from another class": [
            *named[flagged > counts / 2]
        ],
    }
    alternative = likeliest_other(posterior, labels).numpy()
    notes = [Note(WEAK_EVIDENCE)] * posterior.weak + notes_about(findings)
    return Verdict(photos.class_names, scores, alternative, targets, training_noise_rate, views, notes)


def write_verdict(folder: Path, photos: UserData, verdict: Verdict, results: Mapping[str, Any]) -> None:
    scores, notes = verdict.scores, photos.notes + verdict.notes
    write_labels(
        folder / "labels.csv",
        [photos.listing.names[row] for row in photos.scored],
        photos.class_names,
        given=photos.labels[photos.scored],
        suggested=scores.suggested,
        scores=scores.score,
        suspect=scores.suspect,
    )
    if notes:
        write_text(folder / "notes.txt", "".join(note.brief(len(note.items)) + "\n" for note in notes))
    write_label_report(
        folder / "report.html",
        photos,
        scores=scores.score,
        suspect=scores.suspect,
        alternative=verdict.alternative,
        notes=notes,
        results=results,
    )
