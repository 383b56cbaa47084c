"""Repackaged copies of any benchmark: `train/<class>/` beside `test/<class>/` or `val/<class>/`."""

import re
from pathlib import Path

from noisyzoo.data.benchmarks.base import Benchmark
from noisyzoo.data.dataset import ImageData, Split
from noisyzoo.data.walk import image_names
from noisyzoo.errors import NoisyzooError

TRAIN_FOLDERS = ("train", "training", "noisy_train")
TEST_FOLDERS = ("test", "testing", "clean_test", "val", "valid", "validation")


def has_class_folders(folder: Path) -> bool:
    return _first_split(folder, TRAIN_FOLDERS) is not None


def read_class_folders(benchmark: Benchmark, folder: Path, size: int, train: bool) -> ImageData:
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

    def split(parent: Path, wanted: bool) -> Split:
        names = [name for each in _subfolders(parent) if wanted for name in image_names(parent / each, folder)]
        if wanted and not names:
            raise NoisyzooError(f"{parent} holds no images.")
        return benchmark.split(folder, names, [label_of[name.split("/")[1]] for name in names], size)

    return ImageData(class_names, split(train_folder, train), split(test_folder, True))


def _class_order(found: list[str], official: tuple[str, ...]) -> tuple[tuple[str, ...], dict[str, int]]:
    """The official order where the folders are its names or numbers, so that checkpoints fit either layout."""

    def plain(name: str) -> str:
        return re.sub(r"[\W_]", "", name.lower())

    if all(name.isdecimal() for name in found):
        found = sorted(found, key=int)
    elif sorted(map(plain, found)) == sorted(map(plain, official)):
        found = sorted(found, key=lambda name: [*map(plain, official)].index(plain(name)))
    else:
        official = ()
    return official or tuple(found), {name: label for label, name in enumerate(found)}


def _subfolders(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))


def _first_split(folder: Path, names: tuple[str, ...]) -> Path | None:
    present = {name.lower(): folder / name for name in _subfolders(folder)} if folder.is_dir() else {}
    return next((present[name] for name in names if name in present and len(_subfolders(present[name])) > 1), None)
