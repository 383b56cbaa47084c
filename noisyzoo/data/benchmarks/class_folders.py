"""Repackaged copies of any benchmark: `train/<class>/` beside `test/<class>/` or `val/<class>/`."""

import warnings
from pathlib import Path

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.data.benchmarks.base import Benchmark, Labelled
from noisyzoo.data.class_names import plain_name
from noisyzoo.data.photos import Photos
from noisyzoo.data.user.listing import notes_about
from noisyzoo.data.walk import is_visible, walk_folder

TRAIN_FOLDERS = ("train", "training", "noisy_train")
TEST_FOLDERS = ("test", "testing", "clean_test", "val", "valid", "validation")


def has_class_folders(folder: Path) -> bool:
    return _first_split(folder, TRAIN_FOLDERS) is not None


def read_class_folders(benchmark: Benchmark, folder: Path, train: bool) -> Photos:
    train_folder, test_folder = _first_split(folder, TRAIN_FOLDERS), _first_split(folder, TEST_FOLDERS)
    assert train_folder is not None
    if test_folder is None:
        raise NoisyzooError(f"{folder} has no test/ or val/ with one folder for each class.")
    found = _subfolders(train_folder)
    if len(found) != benchmark.num_classes:
        raise NoisyzooError(
            f"{train_folder} has {len(found)} class folders, but {benchmark.title} has {benchmark.num_classes} classes."
        )
    class_names, label_of = _class_order(found, benchmark.class_names)
    if unknown := set(_subfolders(test_folder)) - set(found):
        raise NoisyzooError(f"{test_folder} has classes that {train_folder} lacks: {', '.join(sorted(unknown))}.")

    if class_names == benchmark.class_names and all(name.isdecimal() for name in found):
        first = ", ".join(f"{name} is {class_names[label]}" for name, label in [*label_of.items()][:3])
        warnings.warn(f"The numbered folders are taken to follow the official order: {first}, and so on.", stacklevel=2)
    elif benchmark.class_names and benchmark.official_positions(class_names) is None:
        warnings.warn(
            f"The folders in {train_folder} are not named like {benchmark.title}'s classes. They keep their own names, "
            "so the model can be evaluated only on folders of those names.",
            stacklevel=2,
        )

    def split(parent: Path) -> Labelled:
        contents = walk_folder(parent, limited=False)
        loose = [name for name in contents.images if "/" not in name]
        for note in notes_about(contents.left_out | {"Photos outside the class folders were left out": loose}):
            warnings.warn(f"In {parent}: {note.brief()}", stacklevel=2)
        if not (placed := sorted(name.split("/", 1) for name in contents.images if "/" in name)):
            raise NoisyzooError(f"{parent} holds no images.")
        return [("/".join([parent.name, *parts]), label_of[parts[0]]) for parts in placed]

    return benchmark.from_files(folder, class_names, split(train_folder) if train else [], split(test_folder))


def _class_order(found: list[str], official: tuple[str, ...]) -> tuple[tuple[str, ...], dict[str, int]]:
    """The official names and order where the folders are those names, or count from 0 or 1. Others keep their own."""
    if all(name.isdecimal() for name in found):
        found = sorted(found, key=int)
        counted = [*map(int, found)] in ([*range(first, first + len(found))] for first in (0, 1))
        official = official if counted else ()
    elif sorted(map(plain_name, found)) == sorted(map(plain_name, official)):
        found = sorted(found, key=lambda name: [*map(plain_name, official)].index(plain_name(name)))
    else:
        official = ()
    return official or tuple(found), {name: label for label, name in enumerate(found)}


def _subfolders(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if path.is_dir() and is_visible(path.name))


def _first_split(folder: Path, names: tuple[str, ...]) -> Path | None:
    present = {name.lower(): folder / name for name in _subfolders(folder)} if folder.is_dir() else {}
    return next((present[name] for name in names if name in present and len(_subfolders(present[name])) > 1), None)
