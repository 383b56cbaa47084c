"""What earlier rounds decided, from the review file that was fitted. script/review.js has the same rules."""

import json
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from noisyzoo.data.photos import Photos
from noisyzoo.data.user.decisions import Row, standing, subject_of, with_given
from noisyzoo.data.user.listing import tidy_label


def open_copies(photos: Photos) -> list[np.ndarray]:
    """The groups of near-copies, less those whose photos one decision kept together."""
    said, disputed = standing(photos.review, "copy"), {*photos.review.get("disputed", ())}

    def kept_with(row: int) -> set[str]:
        changes = said.get(subject_of(photos.names[row], photos.splits[row]), [])
        kept = [] if photos.names[row] in disputed else [each for each in changes if each["choice"] == "keep"]
        return {each.get("together") or each["id"] for each in kept}

    return [rows for rows in photos.copies() if not set.intersection(*map(kept_with, rows))]


def kept_apart(review: Mapping[str, Any]) -> set[frozenset[str]]:
    return {
        frozenset(json.loads(pair))
        for pair, changes in standing(review, "classes").items()
        if all(change["choice"] == "keep" for change in changes)
    }


def fitted_rows(photos: Photos) -> dict[int, Row]:
    """Each photo's row in the file, which says what its decisions replaced."""
    listed = with_given(photos.review, photos.review.get("photos", ()))
    rows = {(subject_of(row["path"], row["split"]), tidy_label(row["label"])): row for row in listed}
    labels = (photos.class_names[label] for label in photos.labels.tolist())
    now = zip(map(subject_of, photos.names, photos.splits), labels, strict=True)
    return {photo: rows[key] for photo, key in enumerate(now) if key in rows}


def dropped_rows(review: Mapping[str, Any]) -> list[Row]:
    """Files of earlier pages do not list them. There the log and the path say what a photo was, if anything does."""
    rows = [*review.get("dropped", ())]
    listed = {subject_of(row["path"], row["split"]) for row in (*review.get("photos", ()), *rows)}
    alone, as_copy = standing(review, "photo"), standing(review, "copy")
    single = {action["id"] for action in review.get("actions", ()) if not action.get("bulk")}
    keepers = {each["id"]: subject for subject, said in as_copy.items() for each in said if each["choice"] == "keep"}
    labels = {subject_of(row["path"], row["split"]): row["label"] for row in review.get("photos", ())}
    classes = {*review.get("classes", ())}
    for subject in sorted({*alone, *as_copy} - listed):
        changes, path = alone.get(subject, []) + as_copy.get(subject, []), subject.removeprefix("test:")
        folders = PurePosixPath(path).parts[:-1]
        keeper = next((keepers.get(each["id"]) for each in as_copy.get(subject, []) if each["id"] in single), None)
        hints = [*(each.get("was") for each in changes), *(name for name in folders[::-1] if name in classes)]
        label = next(filter(None, hints), labels.get(keeper or ""))
        if label and any(each["choice"] == "drop" for each in changes):
            is_val = any(name.lower() in ("val", "valid", "validation") for name in folders[:1])
            split = "test" if path != subject else "val" if is_val else "train"
            rows.append({"path": path, "label": label, "split": split, "verified": False, "copyOf": keeper})
    return rows
