"""A user's own photos, checked and split: unreadable ones are gone before any index is assigned."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.data.dataset import ImageData, Split
from noisyzoo.data.grey import GreyRange
from noisyzoo.data.images import GreyScaled, StreamedImages
from noisyzoo.data.user.datasets import list_dataset, split_of_key
from noisyzoo.data.user.folders import list_folder
from noisyzoo.data.user.listing import Listing, Note, joined, notes_about, tidy_label
from noisyzoo.data.user.reviews import is_review, list_review
from noisyzoo.data.user.survey import Track, survey_photos
from noisyzoo.data.user.table_listing import Choices, list_data_frame, list_table_file
from noisyzoo.data.user.tables import is_data_frame


@dataclass(frozen=True)
class UserData:
    """`train`, `holdout` and `test` are the listing's readable rows, by its own splits.

    `labels` and `first_copy` have an entry for each row.
    """

    listing: Listing
    class_names: tuple[str, ...]
    labels: np.ndarray
    first_copy: np.ndarray  # the first row with the same pixels
    train: np.ndarray
    holdout: np.ndarray
    test: np.ndarray
    notes: list[Note]
    sketches: np.ndarray | None = None  # small grey copies of the readable photos, in the order of their rows

    @property
    def scored(self) -> np.ndarray:
        """The rows whose labels are judged. Test labels are taken as they are."""
        return np.concatenate([self.train, self.holdout])

    @property
    def grey_range(self) -> GreyRange | None:
        """For `save_checkpoint`. The listing's source gives its images scaled already."""
        return self.listing.source.grey_range if isinstance(self.listing.source, GreyScaled) else None

    def split(self, rows: np.ndarray, size: int) -> Split:
        names = [self.listing.names[row] for row in rows]
        return Split(StreamedImages(self.listing.source, size, rows), torch.from_numpy(self.labels[rows]), names)

    def image_data(self, size: int) -> ImageData:
        test, holdout = (self.split(rows, size) if len(rows) else None for rows in (self.test, self.holdout))
        return ImageData(self.class_names, self.split(self.train, size), test, holdout)


def list_user_data(
    data: Any,
    *,
    path_column: str | None = None,
    label_column: str | None = None,
    images: str | os.PathLike[str] | None = None,
) -> Listing:
    """`data` is a folder, a table's file, a pandas table, a torch or Hugging Face data set, or a mapping by split."""
    folder = None if images is None else Path(images).expanduser().absolute()
    if folder and not folder.is_dir():
        raise NoisyzooError(f"--images needs a folder, and {images} is none.")
    path_name, label_name = (None if name is None else str(name) for name in (path_column, label_column))
    return _list(data, Choices(path_name, label_name, folder))


def _list(data: Any, choices: Choices) -> Listing:
    if is_data_frame(data):
        return list_data_frame(data, choices)
    if isinstance(data, Mapping) and data and all(map(_names_files, data.values())):
        parts = [(split_of_key(key), _list(part, choices)) for key, part in data.items()]
        return joined([replace(part, splits=[split] * len(part.names)) for split, part in parts])
    if not isinstance(data, str | os.PathLike):
        return list_dataset(data, choices.path_column, choices.label_column)
    path = Path(data).expanduser().absolute()
    if not path.exists():
        raise NoisyzooError(f"{data} does not exist. Give a folder of class folders, or a CSV of paths and labels.")
    if is_review(path):
        return list_review(path, choices.images)
    return list_folder(path, choices) if path.is_dir() else list_table_file(path, choices)


def _names_files(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) or is_data_frame(data)


def check_user_data(listing: Listing, *, track: Track = iter) -> UserData:
    """Open every photo once, and number the classes. `track` wraps the slow loop, to show progress."""
    tidy = {label: tidy_label(label) for label in {*listing.labels}}
    names = [tidy[label] for label in listing.labels]
    _class_names(listing, names, [row for row, name in enumerate(names) if name])  # refuse before the slow part

    survey = survey_photos(listing, range(len(names)), track)
    first_copy, readable = np.arange(len(names)), [*survey.digests]
    first_with: dict[bytes, int] = {}
    for row, digest in survey.digests.items():
        first_copy[row] = first_with.setdefault(digest, row)
    notes = listing.notes + survey.notes
    try:
        class_names = _class_names(listing, names, readable)
    except NoisyzooError as error:
        raise NoisyzooError(f"{error}\n{survey.notes[0].brief()}") from None

    survey.refuse_blank_set()
    if survey.grey_range:
        listing = replace(listing, source=GreyScaled(listing.source, survey.grey_range))

    number = {name: position for position, name in enumerate(class_names)}
    labels = np.array([number.get(name, -1) for name in names], np.int64)
    train, holdout, test = (
        np.array([row for row in readable if listing.splits[row] == split], np.int64)
        for split in ("train", "val", "test")
    )
    leaked = np.isin(first_copy[holdout], first_copy[train])
    moved = [listing.names[row] for row in holdout[leaked]]
    train, holdout = np.concatenate([train, holdout[leaked]]), holdout[~leaked]

    in_both = test[np.isin(first_copy[test], first_copy[train])]
    trained = {class_names[label] for label in np.unique(labels[train])}
    findings = _spelling_findings(tidy, class_names) | {
        "The same photo has different labels": _conflicts(listing, names, first_copy, readable),
        "Validation photos that are copies of training photos were moved to training": moved,
        "Test photos are copies of training photos, which flatters the accuracy": [listing.names[i] for i in in_both],
        "Classes have no training photos": [name for name in class_names if name not in trained],
    }
    notes += notes_about(findings)
    return UserData(listing, class_names, labels, first_copy, train, holdout, test, notes, survey.sketches)


def _class_names(listing: Listing, names: list[str], rows: Sequence[int]) -> tuple[str, ...]:
    trained = {names[row] for row in rows if listing.splits[row] == "train"}
    if len(trained) < 2:
        found = f"all have the label {trained.pop()!r}" if trained else "there are none"
        raise NoisyzooError(f"fit needs training photos of at least two classes, but {found}.")
    declared = dict.fromkeys(map(tidy_label, listing.class_order))
    class_names = (*declared, *sorted(trained - declared.keys()))
    if unknown := sorted({names[row] for row in rows} - {*class_names}):
        hints = {_plain(name): f" (training has {name!r})" for name in class_names}
        items = [repr(name) + hints.get(_plain(name), "") for name in unknown]
        raise NoisyzooError(Note("Validation or test photos have classes that no training photo has:", items).brief())
    return class_names


def _plain(label: str) -> str:
    return re.sub(r"^0*(\d+?)([.,]0+)?$", r"\1", re.sub(r"\s", "", label.casefold()))


def _spelling_findings(tidy: dict[str, str], class_names: Sequence[str]) -> dict[str, list[str]]:
    def alike(labels: Iterable[str], key: Callable[[str], str]) -> list[str]:
        spellings = defaultdict(list)
        for label in sorted(labels):
            spellings[key(label)].append(repr(label))
        return [" and ".join(same) for same in spellings.values() if len(same) > 1]

    return {
        "Labels that differ only in surrounding spaces or Unicode form were merged": alike(tidy, tidy.__getitem__),
        "Labels differ only in case, spaces or zeros, and were kept as separate classes": alike(class_names, _plain),
    }


def _conflicts(listing: Listing, names: list[str], first_copy: np.ndarray, rows: Sequence[int]) -> list[str]:
    disputed = {first_copy[row] for row in rows if names[row] != names[first_copy[row]]}
    copies = defaultdict(list)
    for row in rows:
        if first_copy[row] in disputed:
            copies[first_copy[row]].append(f"{listing.names[row]} ({names[row]})")
    return [", ".join(dict.fromkeys(same)) for same in copies.values()]
