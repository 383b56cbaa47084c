from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torchvision import datasets
from torchvision.datasets.utils import check_integrity

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.data.benchmarks.base import Benchmark, fetch, register_benchmark
from noisyzoo.data.class_pairs import CIFAR100_FLIPS
from noisyzoo.data.photos import Photos

HUMAN_LABELS_URL = "https://github.com/UCSC-REAL/cifar-10-100n/raw/main/data/"


class Cifar(Benchmark):
    size = 32
    reader: ClassVar[type[datasets.CIFAR10]]
    human_file: ClassVar[tuple[str, str]]
    human_keys: ClassVar[dict[str, str]]

    def is_official(self, folder: Path) -> bool:
        return folder.name == self.reader.base_folder and folder.is_dir()

    def read(self, folder: Path, train: bool) -> Photos:
        # The files are pickles, so each must be the official one before it is opened.
        meta = self.reader.meta
        for name, md5 in (*self.reader.train_list, *self.reader.test_list, (meta["filename"], meta["md5"])):
            if not check_integrity(folder / name, md5):
                problem = "is damaged: its checksum is wrong" if (folder / name).exists() else "is missing"
                raise NoisyzooError(f"{folder / name} {problem}. Remove {folder} to download it again.")

        parts = [self.reader(folder.parent, train=is_train) for is_train in (True, False)[not train :]]
        return Photos.of(
            self.class_names,
            torch.from_numpy(np.concatenate([part.data for part in parts])).contiguous(),
            [label for part in parts for label in part.targets],
            ["train" if part.train else "test" for part in parts for _ in part.targets],
            [str(row) for part in parts for row in range(len(part))],
        )

    def human_labels(self, variant: str, roots: list[Path], clean: Tensor) -> Tensor:
        """CIFAR-N (Wei et al., 2022; CC BY-NC 4.0), labelled by Mechanical Turk workers."""
        name, md5 = self.human_file
        candidates = (folder / name for root in roots for folder in (root, root.parent))
        path = next(filter(Path.is_file, candidates), None) or fetch(HUMAN_LABELS_URL + name, md5, roots[0], name)
        if not check_integrity(path, md5):
            raise NoisyzooError(f"{path} is damaged: its checksum is wrong. Remove it to download it again.")
        rebuild_array = (np._core.multiarray._reconstruct, "numpy.core.multiarray._reconstruct")  # type: ignore[attr-defined]
        with torch.serialization.safe_globals([rebuild_array, np.ndarray, np.dtype, np.dtypes.Int64DType]):
            labels = torch.load(path, weights_only=True)
        if not np.array_equal(labels["clean_label"], clean.numpy()):
            raise NoisyzooError(
                f"The human labels follow the order of the official {self.title} files, and this copy has another. "
                f"Use the files from {self.reader.url}."
            )
        return torch.from_numpy(labels[self.human_keys[variant]])


@register_benchmark("cifar10")
class Cifar10(Cifar):
    title = "CIFAR-10"
    num_classes = 10
    class_names = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
    reader = datasets.CIFAR10
    folders = (reader.base_folder, "cifar10", "cifar-10")
    archive = (reader.url, reader.tgz_md5)
    human_file = ("CIFAR-10_human.pt", "96644db5574813cae939af5f7f2a0aec")
    human_keys: ClassVar = {"worst": "worse_label", "aggregate": "aggre_label"} | {
        f"random{k}": f"random_label{k}" for k in (1, 2, 3)
    }


@register_benchmark("cifar100")
class Cifar100(Cifar):
    title = "CIFAR-100"
    num_classes = 100
    class_names = tuple(sorted(CIFAR100_FLIPS))
    reader = datasets.CIFAR100
    folders = (reader.base_folder, "cifar100", "cifar-100")
    archive = (reader.url, reader.tgz_md5)
    human_file = ("CIFAR-100_human.pt", "a67b45c1d7992051865b5c755bd68bb1")
    human_keys: ClassVar = {"noisy100": "noisy_label"}
