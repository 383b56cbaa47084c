"""Running a saved checkpoint on images."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from noisyzoo.checkpoints.format import load_checkpoint, read_config
from noisyzoo.checkpoints.typical import load_typical
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.hardware import default_workers, memory_format
from noisyzoo.data.augment import Augment
from noisyzoo.data.digests import DIGEST, image_digest
from noisyzoo.data.grey import GreyRange, describe_range
from noisyzoo.data.images import GreyScaled, Images, ImageSource, StreamedImages, decoded_at
from noisyzoo.data.user.survey import measure_grey_range
from noisyzoo.features.backbone import Backbone
from noisyzoo.features.cache import FeatureCache
from noisyzoo.inference.logits import logit_batches
from noisyzoo.models.ensemble import Ensemble
from noisyzoo.models.preprocessing import Preprocessing
from noisyzoo.scoring.strays import TypicalPhotos

IMAGES_PER_CHUNK = 64


class Guess(NamedTuple):
    row: int
    classes: list[tuple[str, float]]  # with their probabilities, best first
    stray: bool | None  # unknown without typical photos to compare with


class Predictor:
    def __init__(self, folder: Path, device: torch.device) -> None:
        config = read_config(folder)
        self.folder, self.device, self.workers = folder, device, default_workers(device)
        self.arguments: dict[str, Any] = config["model_args"]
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
                hooks.enter_context(
                    self._classifier.register_forward_pre_hook(lambda _, given: seen.append(given[0].flatten(1).cpu()))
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
        cached = self._cached_features(images)
        for start in range(0, len(images), IMAGES_PER_CHUNK):
            chunk, pixels = range(start, min(start + IMAGES_PER_CHUNK, len(images))), {}
            for row in (row for row in chunk if row not in cached):
                try:
                    pixels[row] = images.decode([row])
                except NoisyzooError as error:
                    yield error
            known = [row for row in chunk if row in cached]
            batches = [*self.outputs(torch.cat([*pixels.values()]), with_features=bool(typical))] if pixels else []
            batches += [self._classified(torch.stack([cached[row] for row in known]))] if known else []
            answers = [each for batch in batches for each in self._answers(*batch, count, typical)]
            if answers:
                yield sorted(Guess(row, *each) for row, each in zip([*pixels, *known], answers, strict=True))

    def _answers(
        self, logits: Tensor, features: Tensor | None, count: int, typical: TypicalPhotos | None
    ) -> Iterator[tuple[list[tuple[str, float]], bool | None]]:
        probabilities, classes = logits.softmax(1).topk(min(count, len(self.class_names)))
        strays = typical.strays_among(features, classes[:, 0]).tolist() if typical and features is not None else []
        for at, (best, values) in enumerate(zip(classes.tolist(), probabilities.tolist(), strict=True)):
            yield [*zip((self.class_names[each] for each in best), values, strict=True)], strays[at] if strays else None

    def _cached_features(self, images: StreamedImages) -> dict[int, Tensor]:
        """By row, of the images that a run with the same frozen backbone has seen."""
        if not self.recipe.get("frozen") or isinstance(self.network, Ensemble):
            return {}
        cache, digests = FeatureCache(Backbone(self.network, self.preprocessing, self.device, self.arguments)), {}
        for row in range(len(images)) if cache.folder.is_dir() else ():
            with suppress(NoisyzooError):  # whoever decodes it reports it
                digests[row] = image_digest(images.item(row))
        found, features = cache.stored(np.array([*digests.values()], DIGEST))
        return dict(zip(compress(digests, found), features, strict=True))

    @torch.no_grad()
    def _classified(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return linear(features, self._classifier.weight.flatten(1).cpu(), self._classifier.bias.cpu()), features

    @property
    def _classifier(self) -> Any:
        return found[0] if isinstance(found := self.network.get_classifier(), tuple) else found
