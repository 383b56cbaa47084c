import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisyzoo.data.digests import image_digests
from noisyzoo.data.grey import GreyRange
from noisyzoo.data.images import GreyScaled, Images


@dataclass(frozen=True)
class Split:
    """Images and their given labels. `names` are relative paths, or indices where there are no files."""

    images: Images
    labels: Tensor
    names: Sequence[str]
    true_labels: Tensor | None = None  # feeds reports and nothing else

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, indices: Tensor) -> "Split":
        true_labels = None if self.true_labels is None else self.true_labels[indices]
        return Split(self.images[indices], self.labels[indices], [self.names[i] for i in indices.tolist()], true_labels)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.labels.numpy().tobytes())
        digest.update("\0".join(self.names).encode(errors="surrogateescape"))
        if isinstance(self.images, Tensor):
            digest.update(self.images.contiguous().numpy().data)
        return digest.hexdigest()


@dataclass(frozen=True)
class ImageData:
    """`holdout` is cut from the training set, so its labels are as noisy; `test` is taken to be clean."""

    class_names: tuple[str, ...]
    train: Split
    test: Split | None = None
    holdout: Split | None = None

    @property
    def grey_range(self) -> GreyRange | None:
        source = getattr(self.train.images, "source", None)
        return source.grey_range if isinstance(source, GreyScaled) else None

    @property
    def splits(self) -> dict[str, Split]:
        return {name: split for name in ("train", "test", "holdout") if (split := getattr(self, name))}

    def fingerprint(self) -> str:
        """Covers every split's labels, names and images, whether those are files or in memory."""
        digest = hashlib.sha256()
        for split in self.splits.values():
            digest.update("\0".join(split.names).encode(errors="surrogateescape") + split.labels.numpy().tobytes())
            digest.update(image_digests(split.images).tobytes())
        return digest.hexdigest()


def stratified_sample(labels: Tensor, count: int, seed: int) -> Tensor:
    """Sorted indices of `count` samples, with each class in its proportion and rare classes first in line."""
    order = torch.from_numpy(np.random.default_rng(seed).permutation(len(labels)))
    shuffled = labels[order]
    share_before = rank_in_class(shuffled).double() / torch.bincount(labels)[shuffled]
    return order[share_before.argsort(stable=True)[:count]].sort().values


def capped_sample(labels: Tensor, per_class: int, seed: int) -> Tensor:
    """Sorted indices of at most `per_class` random samples of each class."""
    order = torch.from_numpy(np.random.default_rng(seed).permutation(len(labels)))
    return order[rank_in_class(labels[order]) < per_class].sort().values


def rank_in_class(labels: Tensor) -> Tensor:
    counts = torch.bincount(labels)
    return labels.argsort(stable=True).argsort() - (counts.cumsum(0) - counts)[labels]


class Indexed(torch.utils.data.Dataset[tuple[Any, ...]]):
    """Turns a data set of `(image, label)` into one of `(image, label, index)`."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return (*self.dataset[index], index)
