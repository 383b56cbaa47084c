"""What a review file's log says about its photos. script/decisions.js has the same rules."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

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


def with_given(review: Mapping[str, Any], rows: Sequence[Row]) -> list[Row]:
    """`given` is the label that decisions replaced, or None. In files of earlier pages, only the log has it."""
    said = {} if "dropped" in review else standing(review, "photo")
    classes = {tidy_label(row["label"]) for row in rows}

    def given(row: Row) -> str | None:
        label, changes = tidy_label(row["label"]), said.get(subject_of(row["path"], row["split"]), ())
        replaced = (each.get("was") for each in changes if each.get("label") == label)
        return next((name for name in replaced if name != label and name in classes), None)

    return [{"given": given(row)} | row for row in rows]


def first_labels(review: Mapping[str, Any], rows: Sequence[Row]) -> list[str]:
    """Each row's label before any review, by the name that merges left to it, or empty if nobody knows it."""
    said, heirs = standing(review, "photo"), _heirs(review, {row["label"] for row in rows})

    def first(row: Row) -> str:
        came_verified = "verifiedAs" in row or (row["verified"] and subject_of(row["path"], row["split"]) not in said)
        name = str(row.get("first", "" if came_verified else row["given"] or row["label"]))
        return heirs.get(name, name)

    return [*map(first, with_given(review, rows))]


def _heirs(review: Mapping[str, Any], classes: set[str]) -> dict[str, str]:
    """For each name that was merged away, the class that took its photos."""
    pairs = standing(review, "classes").items()
    merged = [json.loads(pair) for pair, changes in pairs if any(each["choice"] == "merge" for each in changes)]
    links = [*merged, *(pair[::-1] for pair in merged)]
    heirs = {name: name for name in classes}
    while found := {gone: heirs[other] for gone, other in links if gone not in heirs and other in heirs}:
        heirs |= found
    return heirs
