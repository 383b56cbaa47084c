"""Running a saved checkpoint on images."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from noisyzoo.checkpoints.format import load_checkpoint, read_config
from noisyzoo.checkpoints.typical import load_typical
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.hardware import default_workers, memory_format
from noisyzoo.data.augment import Augment
from noisyzoo.data.grey import GreyRange, describe_range
from noisyzoo.data.images import GreyScaled, Images, ImageSource, StreamedImages, decoded_at
from noisyzoo.data.user.survey import measure_grey_range
from noisyzoo.inference.logits import logit_batches
from noisyzoo.models.preprocessing import Preprocessing

IMAGES_PER_CHUNK = 64


class Guess(NamedTuple):
    row: int
    classes: list[tuple[str, float]]  # with their probabilities, best first
    stray: bool | None  # unknown without typical photos to compare with


class Predictor:
    def __init__(self, folder: Path, device: torch.device) -> None:
        config = read_config(folder)
        self.folder, self.workers = folder, default_workers(device)
        self.class_names: list[str] = config["label_names"]
        self.recipe: dict[str, Any] = config["recipe"]
        self.grey_range: GreyRange | None = config["grey_range"]
        self.preprocessing = steps = Preprocessing.from_timm(config["pretrained_cfg"])
        self.network: Any = load_checkpoint(folder).to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
        self.augment = Augment(**vars(steps)).to(device)

    def outputs(self, images: Images, *, with_features: bool = False) -> Iterator[tuple[Tensor, Tensor | None]]:
        """Batches of logits, and of what the classifier saw, on the CPU."""
        images, seen = decoded_at(images, self.preprocessing.resize, self.preprocessing.interpolation), []
        with ExitStack() as hooks:
            if with_features:
                layer = found[0] if isinstance(found := self.network.get_classifier(), tuple) else found
                hooks.enter_context(
                    layer.register_forward_pre_hook(lambda _, given: seen.append(given[0].flatten(1).cpu()))
                )
            for logits in logit_batches(self.network, images, self.augment, workers=self.workers):
                yield logits.cpu(), seen.pop() if seen else None

    def guesses(self, source: ImageSource, count: int) -> Iterator[Sequence[Guess] | NoisyzooError]:
        """The likeliest classes of some images at a time, and the error of each that cannot be read."""
        grey_range, typical = self.grey_range, load_typical(self.folder)
        if grey_range is None and (grey_range := measure_grey_range(source)):
            warnings.warn(f"The model was trained on 8-bit images. {describe_range(grey_range)}", stacklevel=2)
        steps = self.preprocessing
        images = StreamedImages(
            GreyScaled(source, grey_range) if grey_range else source, steps.resize, None, steps.interpolation
        )
        for start in range(0, len(images), IMAGES_PER_CHUNK):
            pixels = {}
            for row in range(start, min(start + IMAGES_PER_CHUNK, len(images))):
                try:
                    pixels[row] = images.decode([row])
                except NoisyzooError as error:
                    yield error
            rows = iter(pixels)
            for logits, features in (
                self.outputs(torch.cat([*pixels.values()]), with_features=bool(typical)) if pixels else ()
            ):
                probabilities, classes = logits.softmax(1).topk(min(count, len(self.class_names)))
                strays = (
                    typical.strays_among(features, classes[:, 0]).tolist()
                    if typical and features is not None
                    else [None] * len(logits)
                )
                named = [[self.class_names[each] for each in best] for best in classes.tolist()]
                yield [
                    Guess(next(rows), [*zip(names, values, strict=True)], stray)
                    for names, values, stray in zip(named, probabilities.tolist(), strays, strict=True)
                ]
