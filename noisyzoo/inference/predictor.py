"""Running a saved checkpoint on a test set or on loose images."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisyzoo.checkpoints.format import load_checkpoint, read_config
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.hardware import default_workers, memory_format
from noisyzoo.data.augment import Augment
from noisyzoo.data.benchmarks import BENCHMARKS, load_benchmark
from noisyzoo.data.class_names import match_classes
from noisyzoo.data.dataset import Split
from noisyzoo.data.grey import GreyRange, describe_range
from noisyzoo.data.images import GreyScaled, Images, ImageSource, StreamedImages
from noisyzoo.data.user.listing import tidy_label
from noisyzoo.data.user.photos import list_user_data
from noisyzoo.data.user.survey import measure_grey_range, survey_photos
from noisyzoo.inference.logits import logit_batches
from noisyzoo.models.preprocessing import Preprocessing

NAMES_SHOWN = 10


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

    def test_set(self, data: Path | None, **choices: Any) -> Split:
        """The test images of the checkpoint's benchmark, or the user's own, labelled in its class order."""
        dataset, size = self.recipe.get("dataset", "custom"), self.preprocessing.resize
        if dataset in BENCHMARKS and not (data and (data.is_file() or any(choices.values()))):
            benchmark = load_benchmark(dataset, data, size=size, train=False)
            test, class_names = benchmark.splits["test"], benchmark.class_names
            if isinstance(test.images, StreamedImages):
                test = replace(test, images=replace(test.images, interpolation=self.preprocessing.interpolation))
        elif data is None:
            raise NoisyzooError("This model was trained on its owner's images: name labelled ones with --data PATH.")
        else:
            test, class_names = self._labelled_images(data, choices)
        return replace(test, labels=torch.tensor(self._positions(class_names, dataset in BENCHMARKS))[test.labels])

    def _positions(self, class_names: Sequence[str], of_benchmark: bool) -> list[int]:
        """Always by name. Only a benchmark's classes are known well enough to be recognised in other spellings."""
        if not (unknown := [name for name in class_names if name not in self.class_names]):
            return [*map(self.class_names.index, class_names)]
        if of_benchmark and (positions := match_classes(class_names, self.class_names)):
            return positions
        unknown, unseen = unknown[:NAMES_SHOWN], [name for name in self.class_names if name not in class_names]
        advice = f" Use its own names, such as {', '.join(map(repr, unseen[:NAMES_SHOWN]))}." if unseen else ""
        raise NoisyzooError(f"The model does not know the classes {', '.join(map(repr, unknown))}.{advice}")

    def _labelled_images(self, data: Path, choices: dict[str, Any]) -> tuple[Split, tuple[str, ...]]:
        """The test split of a folder or table, else its validation split, else all of it."""
        listing = list_user_data(data, **choices)
        wanted = next((split for split in ("test", "val") if split in listing.splits), "train")
        survey = survey_photos(listing, [row for row, split in enumerate(listing.splits) if split == wanted])
        if others := sum(split != wanted for split in listing.splits):
            print(f"Measuring the {wanted} split, and not the {others:,} other photos", file=sys.stderr)
        for note in listing.notes + survey.unreadable:
            warnings.warn(note.brief(), stacklevel=2)
        if not (rows := [*survey.digests]):
            raise NoisyzooError(f"{data} holds no readable image.")
        class_names, labels = np.unique([tidy_label(listing.labels[row]) for row in rows], return_inverse=True)
        images = self.images(listing.source)[torch.tensor(rows)]
        split = Split(images, torch.from_numpy(labels), [listing.names[row] for row in rows])
        return split, tuple(class_names.tolist())
