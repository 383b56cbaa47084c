"""A user's own photos, checked and split: unreadable ones are gone before any index is assigned."""

import hashlib
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from noisyzoo.data.dataset import ImageData, Split
from noisyzoo.data.images import StreamedImages, UnreadableImageError, open_image
from noisyzoo.data.user.datasets import list_dataset
from noisyzoo.data.user.folders import list_folders
from noisyzoo.data.user.listing import Listing, Note, notes_about
from noisyzoo.data.user.tables import list_csv
from noisyzoo.errors import NoisyzooError

UNREADABLE = "Unreadable photos were skipped"
MAX_PHOTOS = 1_000_000
HOLDOUT_SHARE, MAX_HOLDOUT, MIN_CLASS_TO_SPLIT = 0.1, 5_000, 5


@dataclass(frozen=True)
class UserData:
    """`train`, `holdout` and `test` are rows of the listing. `labels` and `first_copy` have an entry for each row."""

    listing: Listing
    class_names: tuple[str, ...]
    labels: np.ndarray
    first_copy: np.ndarray  # the first row with the same pixels
    train: np.ndarray
    holdout: np.ndarray
    test: np.ndarray
    notes: list[Note]

    @property
    def scored(self) -> np.ndarray:
        """The rows whose labels are judged. Test labels are taken as they are."""
        return np.concatenate([self.train, self.holdout])

    def split(self, rows: np.ndarray, size: int) -> Split:
        names = [self.listing.names[row] for row in rows]
        return Split(StreamedImages(self.listing.source, size, rows), torch.from_numpy(self.labels[rows]), names)

    def image_data(self, size: int) -> ImageData:
        test, holdout = (self.split(rows, size) if len(rows) else None for rows in (self.test, self.holdout))
        return ImageData(self.class_names, self.split(self.train, size), test, holdout)


def list_user_data(data: Any) -> Listing:
    """`data` is a folder, a CSV, or a torch or Hugging Face data set."""
    if not isinstance(data, str | os.PathLike):
        return list_dataset(data, MAX_PHOTOS)
    path = Path(data).expanduser().absolute()
    if not path.exists():
        raise NoisyzooError(f"{data} does not exist. Give a folder of class folders, or a CSV of paths and labels.")
    return list_folders(path, MAX_PHOTOS) if path.is_dir() else list_csv(path, MAX_PHOTOS)


def check_user_data(
    listing: Listing, *, seed: int = 0, track: Callable[[Iterable[Any]], Iterable[Any]] = iter
) -> UserData:
    """Open every photo once. `track` wraps that loop, to show progress."""
    tidy = {label: unicodedata.normalize("NFC", label).strip() or label for label in {*listing.labels}}
    names = [tidy[label] for label in listing.labels]
    _class_names(listing, names, [row for row, name in enumerate(names) if name])  # refuse before the slow part

    first_copy, readable, unreadable = np.arange(len(names)), [], []
    first_with: dict[bytes, int] = {}
    for row, outcome in enumerate(track(_inspect(listing, range(len(names))))):
        if isinstance(outcome, bytes):
            first_copy[row] = first_with.setdefault(outcome, row)
            readable.append(row)
        else:
            unreadable.append(f"{listing.names[row]}: {outcome}")
    notes = listing.notes + notes_about({UNREADABLE: unreadable})
    try:
        class_names = _class_names(listing, names, readable)
    except NoisyzooError as error:
        raise NoisyzooError(f"{error}\n{notes[-1].brief()}") from None

    number = {name: position for position, name in enumerate(class_names)}
    labels = np.array([number.get(name, -1) for name in names], np.int64)
    train, holdout, test = (
        np.array([row for row in readable if listing.splits[row] == split], np.int64)
        for split in ("train", "val", "test")
    )
    leaked = np.isin(first_copy[holdout], first_copy[train])
    moved = [listing.names[row] for row in holdout[leaked]]
    train, holdout = np.concatenate([train, holdout[leaked]]), holdout[~leaked]
    if not len(holdout) and not len(test):
        train, holdout = _hold_out(train, labels, first_copy, seed)

    in_both = test[np.isin(first_copy[test], first_copy[train])]
    trained = {class_names[label] for label in np.unique(labels[train])}
    findings = _spelling_findings(tidy, class_names) | {
        "The same photo has different labels": _conflicts(listing, names, first_copy, readable),
        "Validation photos that are copies of training photos were moved to training": moved,
        "Test photos are copies of training photos, which flatters the accuracy": [listing.names[i] for i in in_both],
        "Classes have no training photos": [name for name in class_names if name not in trained],
    }
    return UserData(listing, class_names, labels, first_copy, train, holdout, test, notes + notes_about(findings))


def readable_rows(listing: Listing, rows: Sequence[int]) -> tuple[list[int], list[Note]]:
    outcomes = dict(zip(rows, _inspect(listing, rows), strict=True))
    unreadable = [f"{listing.names[row]}: {outcome}" for row, outcome in outcomes.items() if isinstance(outcome, str)]
    return [row for row in rows if isinstance(outcomes[row], bytes)], notes_about({UNREADABLE: unreadable})


def _inspect(listing: Listing, rows: Sequence[int]) -> Iterator[bytes | str]:
    """For each photo, a digest of its pixels or the reason why it has none."""

    def inspect(row: int) -> bytes | str:
        try:
            image = open_image(listing.source[row], at_least=128)
        except UnreadableImageError as error:
            if isinstance(error.__cause__, FileNotFoundError):
                return "no such file"
            cause = str(getattr(error.__cause__, "strerror", None) or error.__cause__)
            return "not an image" if cause.startswith("cannot identify") else cause
        return hashlib.sha256(str(image.size).encode() + image.tobytes()).digest()[:16]

    if listing.root is None:  # a data set's own code may not be safe in threads
        yield from map(inspect, rows)
        return
    with ThreadPoolExecutor(min(8, torch.get_num_threads())) as pool:
        for start in range(0, len(rows), 256):
            yield from pool.map(inspect, rows[start : start + 256])


def _class_names(listing: Listing, names: list[str], rows: Sequence[int]) -> tuple[str, ...]:
    trained = {names[row] for row in rows if listing.splits[row] == "train"}
    if len(trained) < 2:
        found = f"all have the label {trained.pop()!r}" if trained else "there are none"
        raise NoisyzooError(f"fit needs training photos of at least two classes, but {found}.")
    declared = dict.fromkeys(unicodedata.normalize("NFC", name).strip() or name for name in listing.class_order)
    class_names = (*declared, *sorted(trained - declared.keys()))
    if unknown := sorted({names[row] for row in rows} - {*class_names}):
        hints = {_plain(name): f" (training has {name!r})" for name in class_names}
        items = [repr(name) + hints.get(_plain(name), "") for name in unknown]
        raise NoisyzooError(Note("Validation or test photos have classes that no training photo has:", items).brief())
    return class_names


def _hold_out(rows: np.ndarray, labels: np.ndarray, first_copy: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A share of each class. Photos that have copies, and classes that are tiny, stay in training."""
    share, counts = min(HOLDOUT_SHARE, MAX_HOLDOUT / len(rows)), Counter(labels[rows].tolist())
    room = {label: max(1, round(share * count)) for label, count in counts.items() if count >= MIN_CLASS_TO_SPLIT}
    copies = np.bincount(first_copy[rows])
    held = np.zeros(len(rows), bool)
    for position in np.random.default_rng(seed).permutation(len(rows)):
        row = rows[position]
        if copies[first_copy[row]] == 1 and room.get(labels[row]):
            room[labels[row]] -= 1
            held[position] = True
    return rows[~held], rows[held]


def _plain(label: str) -> str:
    return re.sub(r"\s", "", label.casefold())


def _spelling_findings(tidy: dict[str, str], class_names: Sequence[str]) -> dict[str, list[str]]:
    def alike(labels: Iterable[str], key: Callable[[str], str]) -> list[str]:
        spellings = defaultdict(list)
        for label in sorted(labels):
            spellings[key(label)].append(repr(label))
        return [" and ".join(same) for same in spellings.values() if len(same) > 1]

    return {
        "Labels that differ only in surrounding spaces or Unicode form were merged": alike(tidy, tidy.__getitem__),
        "Labels differ only in case or spaces, and were kept as separate classes": alike(class_names, _plain),
    }


def _conflicts(listing: Listing, names: list[str], first_copy: np.ndarray, rows: Sequence[int]) -> list[str]:
    disputed = {first_copy[row] for row in rows if names[row] != names[first_copy[row]]}
    copies = defaultdict(list)
    for row in rows:
        if first_copy[row] in disputed:
            copies[first_copy[row]].append(f"{listing.names[row]} ({names[row]})")
    return [", ".join(dict.fromkeys(same)) for same in copies.values()]
