"""Class folders, with or without `train/`, `val/` and `test/` above them."""

import os
from collections.abc import Iterator
from pathlib import Path

from noisyzoo.data.images import IMAGE_SUFFIXES
from noisyzoo.data.user.listing import SPLIT_NAMES, Listing, notes_about
from noisyzoo.errors import NoisyzooError

SYSTEM_NAMES = frozenset({"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "icon\r"})


def list_folders(root: Path, max_photos: int) -> Listing:
    photos: list[list[str]] = []
    other_files, misnamed = [], []
    for name in _files(root):
        if name.encode(errors="replace").decode() != name:
            misnamed.append(name.encode(errors="replace").decode())
        elif Path(name).suffix.lower() in IMAGE_SUFFIXES:
            photos.append(name.split("/"))
        elif "/" in name:
            other_files.append(name)
        if len(photos) > max_photos:
            raise NoisyzooError(f"{root} holds more than {max_photos:,} photos, which is the limit. Split the set.")

    split_of = _split_folders(photos)
    names, labels, splits, unlabelled = [], [], [], []
    for parts in sorted(photos):
        depth = int(parts[0] in split_of)
        if len(parts) < depth + 2 or (not depth and "train" in split_of.values()):
            unlabelled.append("/".join(parts))
        else:
            names.append("/".join(parts))
            labels.append(parts[depth])
            splits.append(split_of.get(parts[0], "train"))
    if not names:
        raise NoisyzooError(_why_empty(root, unlabelled, other_files))
    findings = {
        "Photos outside the class folders were left out": unlabelled,
        "Files of other formats were left out": sorted(other_files),
        "Files whose names are not valid UTF-8 were left out": misnamed,
    }
    return Listing([root / name for name in names], names, labels, splits, root, notes=notes_about(findings))


def _files(root: Path) -> Iterator[str]:
    def wanted(name: str) -> bool:
        return not name.startswith(".") and name.lower() not in SYSTEM_NAMES

    def refuse(error: OSError) -> None:
        raise NoisyzooError(f"Cannot read the folder {error.filename}: {error.strerror}.")

    for parent, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        relative = Path(parent).relative_to(root)
        earlier_run = "state" in folders and "metrics.jsonl" in files
        links_back = Path(parent).is_symlink() and any(Path(parent).samefile(root / up) for up in relative.parents)
        folders[:] = [] if earlier_run or links_back else filter(wanted, folders)
        if not (earlier_run or links_back):
            prefix = f"{relative.as_posix()}/" if relative.parts else ""
            yield from (prefix + name for name in files if wanted(name))


def _split_folders(photos: list[list[str]]) -> dict[str, str]:
    """A folder called `train` may be a class of vehicles. It is a split only if it has class folders of its own."""
    below: dict[str, set[str]] = {parts[0]: set() for parts in photos if len(parts) > 1}
    for parts in photos:
        if len(parts) > 2:
            below[parts[0]].add(parts[1])
    named = {folder: SPLIT_NAMES[folder.lower()] for folder in below if folder.lower() in SPLIT_NAMES}
    has_train = any(split == "train" and len(below[folder]) > 1 for folder, split in named.items())
    if has_train or named.keys() == below.keys():
        return named
    return {folder: split for folder, split in named.items() if below[folder] & below.keys()}


def _why_empty(root: Path, unlabelled: list[str], other_files: list[str]) -> str:
    if tables := sorted(root.glob("*.csv")):
        return f"{root} has no class folders. If {tables[0].name} holds the labels, give its path instead."
    if unlabelled:
        return f"The photos in {root} have no labels. Put them in one folder for each class, or list them in a CSV."
    example = f" It has files such as {other_files[0]!r}." if other_files else ""
    return f"{root} holds no photos in a supported format ({', '.join(sorted(IMAGE_SUFFIXES))}).{example}"
