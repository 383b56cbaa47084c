"""`--noise FILE`: a label for every training image, or a matrix that labels are drawn from."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from noisyzoo.data.dataset import Split
from noisyzoo.data.user.tables import Table, read_table
from noisyzoo.errors import NoisyzooError
from noisyzoo.files import read_json

FORMS = (
    "A file of noise is a table with the columns path and label, a list of class numbers in the order of the "
    "training set, or a square matrix whose row i gives the probabilities of each label for class i."
)


def read_noise_file(path: Path) -> np.ndarray | Table:
    """A matrix, a list of class numbers, or a table."""
    try:
        if path.suffix.lower() == ".npy":
            return _checked(np.load(path, allow_pickle=False), path)
        if path.suffix.lower() == ".json":
            return _checked(np.array(read_json(path), float), path)
    except NoisyzooError:
        raise
    except (ValueError, TypeError, EOFError) as error:
        raise NoisyzooError(f"{path} does not hold an array of numbers. {FORMS}") from error
    numbers = None
    with suppress(ValueError):
        numbers = np.loadtxt(io.StringIO(path.read_text("utf-8-sig").replace(",", " ").replace(";", " ")), ndmin=1)
    return read_table(path, ("path", "label")) if numbers is None else _checked(numbers, path)


def matrix_in(content: np.ndarray | Table, num_classes: int, path: Path) -> np.ndarray | None:
    if isinstance(content, Table) or content.ndim == 1:
        return None
    if len(content) != num_classes:
        raise NoisyzooError(f"{path} is a matrix for {len(content)} classes, and the data has {num_classes}.")
    return content


def labels_in(content: np.ndarray | Table, train: Split, class_names: Sequence[str], path: Path) -> Tensor:
    if isinstance(content, Table):
        return _by_name(content, train, class_names, path)
    if len(content) != len(train):
        raise NoisyzooError(f"{path} has {len(content):,} labels, and the training set has {len(train):,} images.")
    if (invalid := ~np.isin(content, np.arange(len(class_names)))).any():
        raise NoisyzooError(
            f"Label {invalid.argmax() + 1} of {path} is {content[invalid][0]:g}, "
            f"which is no class number from 0 to {len(class_names) - 1}."
        )
    return torch.from_numpy(content.astype(np.int64))


def _checked(array: np.ndarray, path: Path) -> np.ndarray:
    square = array.ndim == 2 and array.shape[0] == array.shape[1]
    if array.dtype.kind not in "iuf" or not (square or array.ndim == 1):
        raise NoisyzooError(f"{path} holds an array of shape {list(array.shape)}. {FORMS}")
    if square and (bad := ~((array.min(1) >= 0) & np.isclose(array.sum(1), 1, atol=0.02))).any():
        raise NoisyzooError(f"Row {bad.argmax() + 1} of {path} is not probabilities that add up to 1. {FORMS}")
    return array.astype(float)


def _by_name(table: Table, train: Split, class_names: Sequence[str], path: Path) -> Tensor:
    paths, labels = table.find(("path", "index")), table.find(("label", "given"))
    if paths is None or labels is None:
        raise NoisyzooError(f"{path} has the columns {', '.join(table.header)}. {FORMS}")
    numbers = {name: number for number, name in enumerate(class_names)}
    if not any(name.isdecimal() for name in class_names):
        numbers |= {str(number): number for number in range(len(class_names))}
    found: dict[str, int] = {}
    for line, name, label in zip(table.lines, table.column(paths), table.column(labels), strict=True):
        if label.strip() not in numbers:
            raise NoisyzooError(f"Row {line} of {path} has the label {label!r}, which is none of the classes.")
        if found.setdefault(name.strip(), numbers[label.strip()]) != numbers[label.strip()]:
            raise NoisyzooError(f"Row {line} of {path} gives {name} a second label.")
    if missing := [name for name in train.names if name not in found]:
        raise NoisyzooError(f"{path} has no label for {len(missing):,} training images, such as {missing[0]}.")
    return torch.tensor([found[name] for name in train.names])
