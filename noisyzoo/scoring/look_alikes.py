"""Pairs of classes that the photos cannot tell apart."""

import torch
from torch import Tensor

from noisyzoo.scoring.neighbours import Neighbours

NEAREST, MIN_CLASS_SIZE, MIN_LINKS, MAX_PAIRS = 5, 10, 20, 50
# Wrong labels mix two classes too, but only until they are corrected, and never wholly.
MIXING_WHEN_CORRECTED, MIXING_AS_GIVEN = 0.6, 0.95


def look_alike_classes(
    given: Tensor, corrected: Tensor, num_classes: int, groups: Tensor, neighbours: Neighbours
) -> list[tuple[int, int]]:
    """The most mixed pair comes first."""
    foreign = groups[neighbours.indices] != groups[:, None]
    photos, ranks = (foreign & (foreign.cumsum(1) <= NEAREST)).nonzero().T
    links = torch.stack([photos, neighbours.indices[photos, ranks]])
    before, after = (_mixing(labels, num_classes, links) for labels in (given, corrected))
    found = [pair for pair in before if before[pair] > MIXING_AS_GIVEN or after.get(pair, 0) > MIXING_WHEN_CORRECTED]
    return sorted(found, key=lambda pair: -before[pair])[:MAX_PAIRS]


def _mixing(labels: Tensor, num_classes: int, links: Tensor) -> dict[tuple[int, int], float]:
    """How often photos are neighbours across two classes, beside how often within them.

    It is 0 for classes that lie apart, and about 1 for one class under two names.
    """
    ends = labels[links].sort(0).values
    pairs, counts = (ends[0] * num_classes + ends[1]).unique(return_counts=True)
    first, second, sizes = pairs // num_classes, pairs % num_classes, torch.bincount(labels, minlength=num_classes)
    same = first == second
    density = counts / (sizes[first] * torch.where(same, sizes[first] - 1, 2 * sizes[second]))
    within = torch.zeros(num_classes).index_put((first[same],), density[same])
    mixing = density / (within[first] * within[second]).sqrt().clamp_min(1e-12)
    known = ~same & (counts >= MIN_LINKS) & (torch.minimum(sizes[first], sizes[second]) >= MIN_CLASS_SIZE)
    return dict(
        zip(zip(first[known].tolist(), second[known].tolist(), strict=True), mixing[known].tolist(), strict=True)
    )
