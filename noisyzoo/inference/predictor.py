"""Running a saved checkpoint on a test set or on loose images."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisyzoo.checkpoints.format import load_checkpoint, read_config
from noisyzoo.data.augment import Augment
from noisyzoo.data.benchmarks import BENCHMARKS, load_benchmark
from noisyzoo.data.dataset import Split
from noisyzoo.data.grey import GreyRange, describe_range
from noisyzoo.data.images import GreyScaled, Images, ImageSource, StreamedImages
from noisyzoo.data.user.listing import tidy_label
from noisyzoo.data.user.photos import list_user_data
from noisyzoo.data.user.survey import measure_grey_range, survey_photos
from noisyzoo.errors import NoisyzooError
from noisyzoo.inference.logits import logit_batches
from noisyzoo.models.preprocessing import Preprocessing
from noisyzoo.runtime.hardware import default_workers, memory_format


class Predictor:
    def __init__(self, folder: Path, device: torch.device) -> None:
        config = read_config(folder)
        self.class_names: list[str] = config["label_names"]
        self.recipe: dict[str, Any] = config["recipe"]
        self.preprocessing = steps = Preprocessing.from_timm(config["pretrained_cfg"])
        self.network = load_checkpoint(folder).to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
        self.augment = Augment(**vars(steps)).to(device)
        self.workers = default_workers(device)
        # The first release recorded no range, and trained on all 16 bits.
        former = (0, 2**16) if self.recipe.get("dataset", "custom") == "custom" else None
        self.grey_range: GreyRange | None = config.get("grey_range", former)

    def images(self, source: ImageSource) -> StreamedImages:
        """Paths or Pillow images, decoded as the model's training images were."""
        grey_range = self.grey_range
        if grey_range is None and (grey_range := measure_grey_range(source)):
            warnings.warn(f"The model was trained on 8-bit images. {describe_range(grey_range)}", stacklevel=2)
        scaled = GreyScaled(source, grey_range) if grey_range else source
        return StreamedImages(scaled, self.preprocessing.resize, interpolation=self.preprocessing.interpolation)

    def logits(self, images: Images) -> Iterator[Tensor]:
        return logit_batches(self.network, images, self.augment, workers=self.workers)

    def test_set(self, data: Path | None) -> Split:
        """The test images of the checkpoint's benchmark, or the user's own, labelled in its class order."""
        dataset, size = self.recipe.get("dataset", "custom"), self.preprocessing.resize
        if dataset in BENCHMARKS:
            benchmark = load_benchmark(dataset, data, size=size, train=False)
            test = benchmark.splits["test"]
            if isinstance(test.images, StreamedImages):
                test = replace(test, images=replace(test.images, interpolation=self.preprocessing.interpolation))
            # Copies of a benchmark spell its classes in several ways, but keep their order.
            same_names = set(benchmark.class_names) == set(self.class_names)
            return self._relabel(test, benchmark.class_names) if same_names else test
        if data is None:
            raise NoisyzooError("This model was trained on its owner's images: name labelled ones with --data PATH.")
        return self._relabel(*self._labelled_images(data))

    def _relabel(self, split: Split, class_names: tuple[str, ...]) -> Split:
        index_of = {name: index for index, name in enumerate(self.class_names)}
        if unknown := [name for name in class_names if name not in index_of]:
            raise NoisyzooError(f"The model does not know the classes {', '.join(map(repr, unknown))}.")
        return replace(split, labels=torch.tensor([index_of[name] for name in class_names])[split.labels])

    def _labelled_images(self, data: Path) -> tuple[Split, tuple[str, ...]]:
        """The test split of a folder or table, else its validation split, else all of it."""
        listing = list_user_data(data)
        wanted = next((split for split in ("test", "val") if split in listing.splits), "train")
        survey = survey_photos(listing, [row for row, split in enumerate(listing.splits) if split == wanted])
        for note in listing.notes + survey.unreadable:
            warnings.warn(note.brief(), stacklevel=2)
        if not (rows := [*survey.digests]):
            raise NoisyzooError(f"{data} holds no readable image.")
        class_names, labels = np.unique([tidy_label(listing.labels[row]) for row in rows], return_inverse=True)
        images = self.images(listing.source)[torch.tensor(rows)]
        split = Split(images, torch.from_numpy(labels), [listing.names[row] for row in rows])
        return split, tuple(class_names.tolist())
