"""The likeliest classes of loose images, and whether they belong to any."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from noisyzoo.core.hardware import in_fast_layout
from noisyzoo.inference.predictor import Predictor
from noisyzoo.scoring.strays import TypicalPhotos

BATCH_SIZE = 16


class Guess(NamedTuple):
    classes: list[tuple[str, float]]  # with their probabilities, best first
    stray: bool | None  # unknown without typical photos to compare with


@torch.no_grad()
def guess_classes(predictor: Predictor, pixels: Tensor, count: int, typical: TypicalPhotos | None) -> Iterator[Guess]:
    network: Any = predictor.network
    for batch in pixels.to(next(network.parameters()).device).split(BATCH_SIZE):
        maps = network.forward_features(in_fast_layout(predictor.augment(batch, "plain")))
        probabilities, classes = network.forward_head(maps).cpu().softmax(1).topk(count)
        strays = [None] * len(batch)
        if typical:
            features = network.forward_head(maps, pre_logits=True).flatten(1).cpu()
            strays = typical.strays_among(features, classes[:, 0]).tolist()
        for best, values, stray in zip(classes.tolist(), probabilities.tolist(), strays, strict=True):
            yield Guess([(predictor.class_names[each], value) for each, value in zip(best, values, strict=True)], stray)
