"""The passes of the backbone over the photos."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from noisyzoo.core.hardware import default_workers
from noisyzoo.core.steps import Item, Steps
from noisyzoo.data.batches import pixel_batches
from noisyzoo.data.dataset import stratified_sample
from noisyzoo.data.images import StreamedImages
from noisyzoo.data.user.photos import UserData
from noisyzoo.features.backbone import Backbone
from noisyzoo.features.cache import FeatureCache
from noisyzoo.fitting.audit import Audit
from noisyzoo.fitting.lessons import Lesson
from noisyzoo.models.preprocessing import Preprocessing
from noisyzoo.scoring.mirroring import mirroring_keeps_classes
from noisyzoo.scoring.neighbours import nearest_neighbours
from noisyzoo.scoring.strays import COMPANIONS, TypicalPhotos, find_strays

MIRROR_SAMPLE, TYPICAL_SAMPLE = 600, 2000
FORWARD_PASSES_A_STEP = 3
SECONDS_TO_FORECAST, LONG_SECONDS, VERY_LONG_SECONDS = 3, 60, 1800


@dataclass(frozen=True)
class ForecastingSteps(Steps):
    """Says how long a long step will take, from its first seconds."""

    def track(self, items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
        started, told = 0.0, False
        for done, item in enumerate(super().track(items, total, description)):
            yield item
            if not done:
                started = time.monotonic()  # the first batch also warms the device up
            elif not told and (seconds := time.monotonic() - started) > SECONDS_TO_FORECAST:
                told, left = True, seconds * (total - 1 - done) / done
                if left > LONG_SECONDS:
                    quicker = " A smaller --image-size is quicker." * (left > VERY_LONG_SECONDS)
                    self.say(f"This will take about {in_words(left)}. It can be stopped and continued.{quicker}")


def in_words(seconds: float) -> str:
    minutes = max(1, round(seconds / 60))
    return f"{minutes} minute{'s' * (minutes > 1)}" if minutes < 90 else f"{minutes / 60:.1f} hours"


def forecast_finetuning(backbone: Backbone, passes: int, steps: Steps) -> None:
    """From one batch. A GPU would be held back by decoding instead, and its progress bar tells soon enough."""
    if steps.quiet or backbone.device.type != "cpu":
        return
    side, started = backbone.preprocessing.resize, time.perf_counter()
    count = len(backbone.embed(torch.zeros(backbone.batch_size, side, side, 3, dtype=torch.uint8)))
    if (seconds := (time.perf_counter() - started) * FORWARD_PASSES_A_STEP * passes / count) > LONG_SECONDS:
        steps.say(f"Fine-tuning will take roughly {in_words(seconds)}, after the audit.")


def embed_photos(backbone: Backbone, photos: UserData, steps: Steps) -> Tensor:
    """Features for each row of the listing. Those of unreadable photos are zero."""
    rows, cache = np.sort(np.concatenate([photos.scored, photos.test])), FeatureCache(backbone)
    features = torch.zeros(len(photos.labels), backbone.width)
    features[rows] = cache.features(_images(backbone, photos, rows), ForecastingSteps(steps.quiet))
    steps.say(cache.describe())
    return features


def may_be_mirrored(backbone: Backbone, photos: UserData, features: Tensor, steps: Steps) -> bool:
    """Whether fine-tuning may flip the photos, which it must not do with letters or arrows."""
    rows = photos.train[stratified_sample(torch.from_numpy(photos.labels[photos.train]), MIRROR_SAMPLE, seed=0)]
    cache = FeatureCache(backbone, mirrored=True)
    mirrored = cache.features(_images(backbone, photos, rows), steps, "Trying mirror images")
    return mirroring_keeps_classes(features[rows], mirrored, torch.from_numpy(photos.labels[rows]))


def typical_after_finetuning(network: nn.Module, steps: Preprocessing, audit: Audit, lesson: Lesson) -> TypicalPhotos:
    """Its features are no longer those of the audit, so a sample of the photos passes through it again."""
    chosen, device = stratified_sample(lesson.labels, TYPICAL_SAMPLE, seed=0), next(network.parameters()).device
    backbone, rows = Backbone(network, steps, device), lesson.rows[chosen.numpy()]
    batches = torch.arange(len(rows)).split(backbone.batch_size)
    pixels = pixel_batches(_images(backbone, audit.photos, rows), batches, device, workers=default_workers(device))
    features, groups = torch.cat([*map(backbone.embed, pixels)]), torch.from_numpy(audit.groups[rows])
    neighbours = nearest_neighbours(features, COMPANIONS)
    return find_strays(features, lesson.labels[chosen], lesson.beliefs.num_classes, groups, neighbours).typical


def _images(backbone: Backbone, photos: UserData, rows: np.ndarray) -> StreamedImages:
    steps = backbone.preprocessing
    return StreamedImages(photos.listing.source, steps.resize, rows, steps.interpolation)
