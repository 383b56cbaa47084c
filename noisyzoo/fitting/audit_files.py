"""The files that tell what an audit found. They name the user's photos, so none of them is published."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from noisyzoo.files import write_text
from noisyzoo.fitting.audit import Audit
from noisyzoo.reports.labels import write_labels
from noisyzoo.reports.review.page import write_review_page


def write_audit(folder: Path, audit: Audit, results: Mapping[str, Any]) -> None:
    photos, found = audit.photos, audit.findings
    listing, notes = photos.listing, [*photos.notes, *found.notes]
    best, second = found.guesses[:, :2].T
    suggested = np.where(found.suspect, np.where(best == found.labels, second, best), found.labels)
    verified = np.array(listing.verified or [False] * len(suggested))
    for name, rows in {"labels.csv": photos.scored, "test_labels.csv": photos.test}.items():
        if len(rows):
            write_labels(
                folder / name,
                [listing.names[row] for row in rows],
                photos.class_names,
                given=found.labels[rows],
                suggested=suggested[rows],
                scores=found.scores[rows],
                suspect=found.suspect[rows],
                further={"verified": verified[rows].astype(int)},
            )
    if notes:
        write_text(folder / "notes.txt", "".join(note.brief(len(note.items)) + "\n" for note in notes))
    write_review_page(folder / "report.html", replace(found, notes=notes, results=results))
