"""What earlier rounds decided, from the review file that was fitted. script/review.js has the same rules."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from noisyzoo.data.photos import Photos
from noisyzoo.data.user.listing import tidy_label

Row = dict[str, Any]


def subject_of(path: str, split: str) -> str:
    """A table may list one file in training and in the test set."""
    return f"test:{path}" if split == "test" else path


def standing(review: Mapping[str, Any], about: str) -> dict[str, list[Row]]:
    """For each subject, the changes that were neither undone nor replaced, with the id of their action."""
    actions, found = review.get("actions", []), defaultdict(list)
    undone = {action["undoes"] for action in actions if "undoes" in action}
    live = [
        change | {"id": action["id"]}
        for action in actions
        if not {action["id"], action.get("revives")} & undone
        for change in action["changes"]
        if change["about"] == about
    ]
    replaced = {(change["subject"], each) for change in live for each in change.get("replaces", ())}
    for change in live:
        if change["choice"] != "open" and (change["subject"], change["id"]) not in replaced:
            found[change["subject"]].append(change)
    return dict(found)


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
    """Each photo's row in the file, which says what its decisions replaced. In files of earlier pages, the log does."""
    said, classes, rows = {} if "dropped" in photos.review else standing(photos.review, "photo"), photos.class_names, {}
    for row in photos.review.get("photos", ()):
        subject, label = subject_of(row["path"], row["split"]), tidy_label(row["label"])
        replaced = (each.get("was") for each in said.get(subject, ()) if each.get("label") == label)
        given = next((name for name in replaced if name != label and name in classes), None)
        rows[subject, label] = {"given": given} | row
    labels = (classes[label] for label in photos.labels.tolist())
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
