"""Finding the files that a table's rows mean."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.data.user.names import loosely, split_named
from noisyzoo.data.walk import is_image_name, is_visible, walk_folder

SAMPLED_ROWS = 50


class Wanted(NamedTuple):
    """A row's path, and what else helps to choose among files of one name."""

    cell: str
    label: str
    split: str


class Folder:
    """Finds files below `root`, also by names that lack the suffix or differ in case, slashes or Unicode form."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.listed: dict[str, dict[str, list[str]]] = {}

    def spelt(self, cell: str) -> str:
        """With forward slashes, and relative to the root if it lies below it."""
        path = Path(cell.strip().replace("\\", "/"))
        below = path.is_absolute() and path.is_relative_to(self.root)
        return (path.relative_to(self.root) if below else path).as_posix()

    def find(self, cell: str) -> str | None:
        name = self.spelt(cell)
        if (cell != cell.strip() or "\\" in cell) and self._is_file(cell):
            return Path(cell).as_posix()
        if self._is_file(name):
            return name
        found = [""]
        for part in Path(name).parts:
            found = [
                posixpath.join(parent, entry)
                for parent in found
                for entry in ([part] if part in ("..", Path(name).anchor) else self._in(parent).get(loosely(part), ()))
            ]
        return _only(self.root, cell, [*filter(self._is_file, found)], "Write whole file names in the table.")

    def photos_beside(self, names: Sequence[str]) -> list[str]:
        """The other photos in the folders that hold these, and in the folders beside those, such as a new class's."""
        listed, holders = {*map(loosely, names)}, {*map(posixpath.dirname, names)}
        above = {*map(posixpath.dirname, holders)}
        holders |= {
            posixpath.join(parent, entry)
            for parent in above
            for entries in self._in(parent).values()
            for entry in entries
            if is_visible(entry) and not is_image_name(entry)
        }
        beside = {
            posixpath.join(parent, entry)
            for parent in holders
            for entries in self._in(parent).values()
            for entry in entries
            if is_image_name(entry) and is_visible(entry)
        }
        return sorted(name for name in beside if loosely(name) not in listed)

    def _is_file(self, name: str) -> bool:
        return os.path.isfile(f"{self.root}/{name}" if not os.path.isabs(name) else name)  # noqa: PTH113, PTH117

    def _in(self, parent: str) -> dict[str, list[str]]:
        if parent not in self.listed:
            try:
                self.listed[parent] = _by_last_name([entry.name for entry in os.scandir(self.root / parent)])
            except (OSError, ValueError):
                self.listed[parent] = {}
        return self.listed[parent]


def locate_photos(
    rows: Sequence[Wanted], usual: Sequence[Path], searched: Path | None, *, table_split: str | None = None
) -> tuple[Folder, list[str | None]]:
    """The first of the `usual` folders that holds most of the files, or else wherever they are below `searched`."""
    sample = rows[:: max(1, len(rows) // SAMPLED_ROWS)]
    hits = {folder: sum(folder.find(row.cell) is not None for row in sample) for folder in map(Folder, usual)}
    best = max(hits, key=hits.__getitem__)
    names = [best.find(row.cell) if hits[best] else None for row in rows]
    if searched is not None and 2 * hits[best] <= len(sample):
        elsewhere = _search(rows, Folder(searched), table_split)
        if elsewhere.count(None) < names.count(None):
            return Folder(searched), elsewhere
    return best, names


def without_common_folder(rows: Sequence[Wanted]) -> list[Wanted]:
    """For paths that were written on another machine."""
    parts = [PureWindowsPath(row.cell.strip()).parts for row in rows]
    shared = len(os.path.commonprefix([each[:-1] for each in parts]))  # noqa: RUF071 (these are lists of parts)
    return [row._replace(cell="/".join(each[shared:])) for row, each in zip(rows, parts, strict=True)]


def not_found(table: str, folder: Path, example: str) -> NoisyzooError:
    reason = ""
    if "://" in example:
        reason = " Photos are not downloaded."
    elif PureWindowsPath(example).drive and not Path(example).drive:
        reason = " That is a path on a Windows drive."
    return NoisyzooError(
        f"The photos listed in {table} are not in {folder}, for example {example!r}.{reason} "
        "Name their folder with --images, or another column with --path-column."
    )


def _search(rows: Sequence[Wanted], folder: Folder, table_split: str | None) -> list[str | None]:
    """Files whose path ends as the row's does. `train.csv` never means a file in `test/`, nor the reverse."""
    by_last_name = _by_last_name(walk_folder(folder.root).images)
    barred = {"train": "test", "test": "train"}.get(table_split or "")

    def search(row: Wanted) -> str | None:
        *parents, last = loosely(folder.spelt(row.cell)).split("/")
        above = {}
        for name in by_last_name.get(last, ()):
            folders = name.split("/")[:-1]
            cut = len(folders) - len(parents)
            if cut >= 0 and [*map(loosely, folders[cut:])] == parents:
                above[name] = {*folders[:cut], *filter(None, map(split_named, folders[:cut]))}
        found = [name for name in above if barred not in above[name]]
        for hint in (row.split, row.label.strip()):
            found = [name for name in found if hint in above[name]] or found
        return _only(folder.root, row.cell, found, "Name the photos' folder with --images.")

    return [*map(search, rows)]


def _by_last_name(names: Sequence[str]) -> dict[str, list[str]]:
    index = defaultdict(list)
    for name in names:
        last = loosely(posixpath.basename(name))
        index[last].append(name)
        if is_image_name(last):
            index[last.rpartition(".")[0]].append(name)
    return index


def _only(root: Path, cell: str, found: Sequence[str], advice: str) -> str | None:
    if len(found) > 1:
        raise NoisyzooError(f"{cell!r} could be {min(found)} or {max(found)} in {root}. {advice}")
    return found[0] if found else None
