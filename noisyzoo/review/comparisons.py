"""The photos that the page shows beside a doubted one."""

from collections import defaultdict

import numpy as np
import torch
from torch.nn.functional import normalize

TYPICAL, NEAREST = 6, 4
MAX_CANDIDATES = 2_000  # for each class, which keeps the search linear in the number of photos


def trusted_by_class(labels: np.ndarray, trusted: np.ndarray, num_classes: int) -> list[np.ndarray]:
    """Photos come most doubted first, and leave least doubted first."""
    photos = np.flatnonzero(trusted)[::-1]
    photos = photos[np.argsort(labels[photos], kind="stable")]
    return np.split(photos, np.bincount(labels[photos], minlength=num_classes).cumsum()[:-1])


def nearest_photos(
    features: np.ndarray, groups: np.ndarray, by_class: list[np.ndarray], wanted: dict[int, list[int]]
) -> dict[int, dict[int, list[int]]]:
    """For each photo and each class that is `wanted` for it, the nearest trusted photos that are not its copies."""
    asking = defaultdict(list)
    for photo, labels in wanted.items():
        for label in labels:
            asking[label].append(photo)

    def unit(photos: np.ndarray) -> torch.Tensor:
        return normalize(torch.from_numpy(features[photos]).float())

    nearest: dict[int, dict[int, list[int]]] = {photo: {} for photo in wanted}
    for label, photos in asking.items():
        if not len(by_class[label]):
            continue
        candidates = by_class[label][:: -(-len(by_class[label]) // MAX_CANDIDATES)]
        directions = unit(candidates).T
        for chunk in np.array_split(photos, -(-len(photos) // 1024)):
            copies = torch.from_numpy(groups[chunk, None] == groups[candidates])
            best = (unit(chunk) @ directions).masked_fill(copies, -2).topk(min(NEAREST, len(candidates)))
            for photo, found, real in zip(
                chunk, candidates[best.indices.numpy()], best.values.numpy() > -2, strict=True
            ):
                nearest[photo][label] = found[real].tolist()
    return nearest
