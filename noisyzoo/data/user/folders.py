"""Class folders, with or without `train/`, `val/` and `test/` above them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from noisyzoo.data.images import IMAGE_SUFFIXES
from noisyzoo.data.user.listing import SPLIT_NAMES, Listing, Note, notes_about
from noisyzoo.data.walk import walk_folder
from noisyzoo.errors import NoisyzooError


def list_folders(root: Path) -> Listing:
    found = walk_folder(root)
    photos = [name.split("/") for name in found.images]
    other_files = [name for name in found.other_files if "/" in name]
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
    findings = {"Photos outside the class folders were left out": unlabelled}
    notes = notes_about(findings | replace(found, other_files=other_files).left_out)
    return Listing([root / name for name in names], names, labels, splits, root, notes=notes, layout="class folders")


def find_photos(given: Sequence[Path]) -> tuple[list[Path], list[Note]]:
    """The files that are named and the photos in the folders that are, with notes on what was left out."""
    paths, left_out = [], defaultdict(list)
    for path in given:
        if not path.exists():
            raise NoisyzooError(f"{path} does not exist.")
        if not path.is_dir():
            paths.append(path)
            continue
        found = walk_folder(path)
        if not found.images:
            raise NoisyzooError("\n".join([f"{path} holds no images.", *map(Note.brief, notes_about(found.left_out))]))
        paths += [path / name for name in found.images]
        for reason, names in found.left_out.items():
            left_out[reason] += [str(path / name) for name in names]
    return paths, notes_about(left_out)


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
