"""What an audit found, in figures, notes and files. Only the figures are published: the rest names the photos."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from noisyzoo.core.cells import as_cell
from noisyzoo.core.files import write_text
from noisyzoo.data.user.listing import Note, notes_about
from noisyzoo.fitting.audit import Audit
from noisyzoo.reports.labels import write_labels
from noisyzoo.review.findings import Findings
from noisyzoo.review.page import write_review_page
from noisyzoo.scoring.label_scores import MIN_CLASS_SIZE


def audit_results(audit: Audit) -> dict[str, Any]:
    photos, copies = audit.photos, audit.copies()
    scored, names = photos.scored, photos.class_names
    sizes, doubts = (np.bincount(photos.labels[scored], each) for each in (None, audit.scores[scored]))
    results = {
        "score_meaning": "probability",
        "estimated_noise": round(float(audit.scores[scored].mean()), 4),
        "estimated_noise_range": [round(end, 4) for end in audit.noise_range],
        "estimated_noise_warnings": [*audit.distrust],
        "estimated_noise_by_class": {names[k]: round(float(doubts[k] / sizes[k]), 4) for k in np.flatnonzero(sizes)},
        "scored_samples": len(scored),
        "suspects": int(audit.suspect[scored].sum()),
        "verified": int(audit.verified[scored].sum()),
        "strays": int(audit.stray.sum()),
        "strays_left_out": int(audit.sure_stray.sum()),
        "copy_groups": len(copies),
        "photos_in_copy_groups": sum(map(len, copies)),
        "conflicting_copy_groups": sum(len({*photos.labels[rows]}) > 1 for rows in copies),
        "look_alike_classes": [[names[one], names[other]] for one, other in audit.look_alikes],
    }
    if len(photos.test):
        results["test_samples"], results["leaked_test_photos"] = len(photos.test), int(audit.leaked.sum())
        results["doubtful_test_labels"] = int(audit.suspect[photos.test].sum())
    if audit.annotators:
        results["annotators"] = len(audit.annotators)
    return results


def label_warnings(audit: Audit) -> list[Note]:
    """Where the flags are not to be trusted."""
    photos, named = audit.photos, np.array(audit.photos.class_names, object)
    labels = photos.labels[photos.scored]
    sizes, flagged = (
        np.bincount(each, minlength=len(named)) for each in (labels, labels[audit.suspect[photos.scored]])
    )
    findings = {
        f"Classes with under {MIN_CLASS_SIZE} photos are too small to judge, and none of their labels is flagged": [
            *named[(sizes > 0) & (sizes < MIN_CLASS_SIZE)]
        ],
        "Most labels of these classes are flagged. Check that the model does not mistake them for another class": [
            *named[flagged > sizes / 2]
        ],
    }
    return [*map(Note, audit.distrust), *notes_about(findings)]


def write_audit(folder: Path, audit: Audit, results: Mapping[str, Any]) -> None:
    photos, notes = audit.photos, audit.photos.notes + label_warnings(audit)
    _write_label_tables(folder, audit)
    if audit.annotators:
        rows = [(as_cell(name), votes, f"{reliability:.4f}") for name, votes, reliability in audit.annotators]
        csv.writer(table := io.StringIO()).writerows([("annotator", "votes", "reliability"), *rows])
        write_text(folder / "annotators.csv", table.getvalue())
    if lines := [note.brief(len(note.items)) + "\n" for note in notes + _faults(audit)]:
        write_text(folder / "notes.txt", "".join(lines))
    findings = Findings(
        listing=photos.listing,
        class_names=photos.class_names,
        rows=np.sort(np.concatenate([photos.scored, photos.test])),
        labels=photos.labels,
        scores=audit.scores,
        suspect=audit.suspect & ~audit.sure_stray,  # the page has a view of its own for strays
        guesses=audit.guesses,
        features=audit.features.numpy(),
        stray=audit.stray,
        stray_scores=-audit.likeness,
        groups=audit.groups,
        look_alikes=audit.look_alikes,
        notes=notes,
        results=results,
    )
    write_review_page(folder / "report.html", findings)


def _write_label_tables(folder: Path, audit: Audit) -> None:
    photos, listing, suggested = audit.photos, audit.photos.listing, audit.suggested
    copy_group = np.full(len(suggested), "", object)
    for number, rows in enumerate(audit.copies(), 1):
        copy_group[rows] = number
    further = {
        "stray": audit.stray.astype(int),
        "copy_group": copy_group,
        "verified": audit.verified.astype(int),
        "split": np.array(listing.splits),
        "root": np.full(len(suggested), as_cell(str(listing.root or "")), object),
    }
    for name, rows in {"labels.csv": photos.scored, "test_labels.csv": photos.test}.items():
        if len(rows):
            write_labels(
                folder / name,
                [listing.names[row] for row in rows],
                photos.class_names,
                given=photos.labels[rows],
                suggested=suggested[rows],
                scores=audit.scores[rows],
                suspect=audit.suspect[rows],
                further={column: values[rows] for column, values in further.items()},
            )


def _faults(audit: Audit) -> list[Note]:
    """Exact copies have been named already, when the photos were opened."""
    photos, names, classes = audit.photos, np.array(audit.photos.listing.names, object), audit.photos.class_names
    near = [rows for rows in audit.copies() if len({*photos.first_copy[rows]}) > 1]
    exact_leak = np.isin(photos.first_copy[photos.test], photos.first_copy[photos.scored])
    moved = [row for row in photos.train if photos.listing.splits[row] == "val"]
    findings = {
        "Photos of none of the classes were left out of training": [*names[audit.sure_stray]],
        "Photos may be of none of the classes, and were kept": [*names[audit.stray & ~audit.sure_stray]],
        "Near-copies have different labels": [
            ", ".join(f"{names[row]} ({classes[photos.labels[row]]})" for row in rows)
            for rows in near
            if len({*photos.labels[rows]}) > 1
        ],
        "Validation photos were trained on from the start, since they have near-copies in training": [*names[moved]],
        "Test photos have near-copies in training, which flatters the accuracy": [
            *names[photos.test[audit.leaked & ~exact_leak]]
        ],
        "The photos hardly tell these classes apart": [f"{classes[a]} and {classes[b]}" for a, b in audit.look_alikes],
    }
    return notes_about(findings)
