"""The one pass of the pretrained network over the photos."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from noisyzoo.data.batches import pixel_batches
from noisyzoo.data.dataset import Split, stratified_sample
from noisyzoo.fitting.backbone import Backbone
from noisyzoo.runtime.hardware import default_workers
from noisyzoo.runtime.steps import Steps
from noisyzoo.scoring.class_table import ClassTable
from noisyzoo.scoring.leave_one_out import LeaveOneOut

MIRROR_SAMPLE, MIRROR_TOLERANCE = 1000, 1.02
MAX_LAYOUT_BYTES = 10**9


@dataclass(frozen=True)
class Features:
    """Each is [views, N, ...]. The second view, if there is one, is the mirror image."""

    final: Tensor
    layout: Tensor | None  # the activations on a coarse grid: shapes, which the final pooling throws away
    activations: Tensor | None

    def blocks(self, views: int) -> list[Tensor]:
        """What labels are judged on."""
        return [each.mean(0) if views > 1 else each[0] for each in (self.layout, self.final) if each is not None]


def layout_grid(backbone: Backbone, count: int) -> int:
    """The finest grid that `count` views of photos leave room for."""
    return next((side for side in (3, 2) if 4 * count * backbone.channels * side**2 <= MAX_LAYOUT_BYTES), 1)


def compute_features(
    backbone: Backbone, split: Split, steps: Steps, what: str, *, views: int, grid: int, cache: bool, exact: bool
) -> Features:
    """With `exact`, photos are decoded just as they will be for prediction, which is slower for large JPEGs."""
    device = backbone.device
    batches = torch.arange(len(split)).split(128 if device.type == "cuda" else 8)
    pixels = pixel_batches(split.images, batches, device, workers=default_workers(device), reduced=not exact)
    tables: dict[str, Tensor] = {}
    for indices, batch in zip(batches, steps.track(pixels, len(batches), what), strict=True):
        for view in range(views):
            embedding = backbone.embed(backbone.view(batch, mirrored=bool(view)))
            found = {"final": embedding.features}
            if embedding.activations is not None:
                layout = adaptive_avg_pool2d(backbone.as_map(embedding.activations).cpu(), grid)
                found["layout"] = (layout.flip(3) if view else layout).flatten(1)
                found |= {"activations": embedding.activations} if cache else {}
            for name, values in found.items():
                if name not in tables:
                    tables[name] = torch.empty(views, len(split), *values.shape[1:])
                tables[name][view, indices] = values.cpu()
    return Features(tables["final"], tables.get("layout"), tables.get("activations"))


def useful_views(features: Features, labels: Tensor, first_copy: Tensor) -> int:
    """1 where mirroring blurs the classes, as with letters or arrows, and otherwise 2."""
    if len(features.final) == 1:
        return 1
    rows = stratified_sample(labels, MIRROR_SAMPLE, seed=0)
    present, codes = labels[rows].unique(return_inverse=True)
    plain, mirrored = (
        LeaveOneOut([block[rows] for block in features.blocks(views)], first_copy[rows])
        .best_penalty(ClassTable.one_hot(codes, len(present)))
        .error
        for views in (1, 2)
    )
    return 1 if mirrored > MIRROR_TOLERANCE * plain else 2
