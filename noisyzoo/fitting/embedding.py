"""The one pass of the backbone over the photos, through the feature cache."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from noisyzoo.data.dataset import stratified_sample
from noisyzoo.data.images import StreamedImages
from noisyzoo.data.user.photos import UserData
from noisyzoo.features.backbone import Backbone
from noisyzoo.features.cache import FeatureCache
from noisyzoo.runtime.steps import Item, Steps
from noisyzoo.scoring.mirroring import mirroring_keeps_classes

MIRROR_SAMPLE = 600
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


def _images(backbone: Backbone, photos: UserData, rows: np.ndarray) -> StreamedImages:
    steps = backbone.preprocessing
    return StreamedImages(photos.listing.source, steps.resize, rows, steps.interpolation)
