"""Data sets that are Python objects: torch's, Hugging Face's, and mappings of them by split."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision.datasets import ImageFolder
from torchvision.transforms.functional import to_pil_image

from noisyzoo.data.images import OversizedImageError, UnreadableImageError
from noisyzoo.data.user.listing import SPLIT_NAMES, Listing, notes_about
from noisyzoo.errors import NoisyzooError


@dataclass(frozen=True)
class Part:
    """One split. `labels` has None where the sample could not be read."""

    dataset: Any
    image_key: int | str
    labels: list[Any]
    class_names: Sequence[str]


class DatasetPhotos:
    """The images of several parts, one after another."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts, self.starts = parts, [0, *accumulate(len(part.labels) for part in parts)]

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, index: int, /) -> str | Path | Image.Image:
        which = bisect_right(self.starts, index) - 1
        part, row = self.parts[which], index - self.starts[which]
        try:
            return _as_image(part.dataset[row][part.image_key])
        except Image.DecompressionBombError as error:
            raise OversizedImageError(f"Sample {row} is too large: {error}") from error
        except (OSError, SyntaxError) as error:
            raise UnreadableImageError(f"Sample {row} is not a readable image: {error}") from error


def list_dataset(data: Any, max_photos: int) -> Listing:
    if isinstance(data, ImageFolder) and data.target_transform is None:
        return _list_image_folder(data)
    by_split = dict(data) if isinstance(data, Mapping) else {"train": data}
    if unknown := [key for key in by_split if str(key).lower() not in SPLIT_NAMES]:
        raise NoisyzooError(f"The splits must be called train, val or test, not {unknown[0]!r}.")
    for dataset in by_split.values():
        if not (hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")):
            kind = type(dataset).__name__
            raise NoisyzooError(f"fit takes a folder, a CSV, or a data set with a length and an index, not a {kind}.")
    if (count := sum(map(len, by_split.values()))) > max_photos:
        raise NoisyzooError(f"The data set has {count:,} photos, and the limit is {max_photos:,}. Split the set.")

    parts = {key: _read_part(dataset) for key, dataset in by_split.items()}
    # The Hub hides the labels of many test sets behind -1.
    hidden = [key for key, part in parts.items() if part.class_names and set(part.labels) == {-1}]
    parts = {key: part for key, part in parts.items() if key not in hidden}
    names, labels, splits = [], [], []
    for key, part in parts.items():
        split = SPLIT_NAMES[key.lower()]
        names += [str(row) if split == "train" else f"{key}/{row}" for row in range(len(part.labels))]
        labels += [_label_name(part, row) for row in range(len(part.labels))]
        splits += [split] * len(part.labels)
    notes = notes_about({"Splits without labels were left out": hidden})
    return Listing(DatasetPhotos([*parts.values()]), names, labels, splits, None, _class_order(parts), notes)


def _list_image_folder(dataset: ImageFolder) -> Listing:
    """Reading the files gives their paths, and the photos as they were before any transform."""
    root = Path(dataset.root).absolute()
    paths = [Path(path).absolute() for path, _ in dataset.samples]
    names = [(path.relative_to(root) if path.is_relative_to(root) else path).as_posix() for path in paths]
    labels = [dataset.classes[label] for _, label in dataset.samples]
    return Listing(paths, names, labels, ["train"] * len(paths), root, dataset.classes)


def _read_part(dataset: Any) -> Part:
    if hasattr(dataset, "column_names") and hasattr(dataset, "features"):
        image = _find_column(dataset, "Image", ("image", "img", "path"))
        label = _find_column(dataset, "ClassLabel", ("label", "labels", "class", "category"))
        plain = dataset.with_format(None)
        labels = ["" if value is None else _scalar(value) for value in plain[label]]
        return Part(plain.select_columns(image), image, labels, getattr(dataset.features[label], "names", ()))
    whole = dataset
    while isinstance(whole, torch.utils.data.Subset):
        whole = whole.dataset
    return Part(dataset, 0, [_pair_label(dataset, row) for row in range(len(dataset))], getattr(whole, "classes", ()))


def _find_column(dataset: Any, kind: str, usual_names: tuple[str, ...]) -> str:
    usual = [name for name in dataset.column_names if name.lower() in usual_names]
    typed = [name for name, feature in dataset.features.items() if type(feature).__name__ == kind]
    found = [name for name in typed if name in usual] or typed or usual
    if len(found) != 1:
        raise NoisyzooError(
            f"Cannot tell which of the columns {dataset.column_names} is the {usual_names[0]}. "
            f"Rename it with dataset.rename_column(..., {usual_names[0]!r})."
        )
    return found[0]


def _pair_label(dataset: Any, row: int) -> Any:
    try:
        item = dataset[row]
    except (OSError, SyntaxError, Image.DecompressionBombError):
        return None  # it fails again, and is reported, when the photos are checked
    if not isinstance(item, tuple | list) or len(item) < 2:
        raise NoisyzooError(f"Each item must be a pair (image, label), but item {row} is a {type(item).__name__}.")
    return "" if item[1] is None else _scalar(item[1])


def _scalar(label: Any) -> str | int:
    value = label.tolist() if hasattr(label, "tolist") else label
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if isinstance(value, str):
        return value
    if isinstance(value, int | float) and float(value).is_integer():
        return int(value)
    raise NoisyzooError(f"Each label must be one integer or string, not {value!r}.")


def _label_name(part: Part, row: int) -> str:
    label = part.labels[row]
    if label is None:
        return ""
    if not str(label).strip():
        raise NoisyzooError(f"Sample {row} has no label.")
    if isinstance(label, str) or not part.class_names:
        return str(label)
    if not 0 <= label < len(part.class_names):
        raise NoisyzooError(f"Sample {row} has the label {label}, but there are {len(part.class_names)} classes.")
    return str(part.class_names[label])


def _class_order(parts: dict[str, Part]) -> list[str]:
    """The training set's own numbering, so that the model's outputs mean what its labels do."""
    train = [part for key, part in parts.items() if SPLIT_NAMES[key.lower()] == "train"]
    if train and train[0].class_names:
        return [str(name) for name in train[0].class_names]
    return [str(label) for label in sorted({each for part in train for each in part.labels if isinstance(each, int)})]


def _as_image(value: Any) -> str | Path | Image.Image:
    if isinstance(value, Image.Image):
        value.load()
    if isinstance(value, str | Path | Image.Image):
        return value
    if not isinstance(value, torch.Tensor | np.ndarray) or value.ndim not in (2, 3):
        raise NoisyzooError(f"An image must be a Pillow image, a path, or an array of one photo, not {type(value)}.")
    pixels = value.detach().cpu() if isinstance(value, torch.Tensor) else torch.from_numpy(value.copy())
    if pixels.ndim == 3 and pixels.shape[0] > 4:
        pixels = pixels.permute(2, 0, 1)
    top = 1 if pixels.is_floating_point() else 255
    if pixels.float().min() < -1e-3 or pixels.float().max() > top + 1e-3 or (pixels.ndim == 3 and len(pixels) > 4):
        raise NoisyzooError(
            "Image arrays must have up to 4 channels, of floats in [0, 1] or integers in [0, 255]. "
            "Remove Normalize from the data set's transform: fit applies the model's own."
        )
    return to_pil_image((pixels.float() * (255 / top)).round().clamp(0, 255).byte())
