"""Near-copies: resized, recompressed, cropped or turned photos, and neighbouring frames of a film.

Two photos are near-copies if they are far closer to each other than to their other neighbours, in their features
and in their pixels together. No fixed distance would do: all X-rays are closer than two crops of one landscape.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from noisyzoo.scoring.class_table import row_chunks
from noisyzoo.scoring.neighbours import distance, linked_groups, nearest_neighbours, random_pairs, yardstick
from noisyzoo.scoring.turned_copies import turned_pairs

NEIGHBOURS = 16
CLOSENESS = 0.3  # the most that the product of the two relative distances may be
PIXEL_RIVAL = 5  # the pixels' yardstick is the neighbour that matches fifth best
DISTINCTIVENESS = 2  # above 1, matching pixels count for less where all the neighbours match well
ALIGNED_NEIGHBOURS, ALIGNED_BELOW = 2, 0.7
WINDOW_WIDTHS, WINDOW_STEP, SAMPLES = (1, 0.92, 0.84, 0.76, 0.68), 0.04, 12
ENOUGH_DIMENSIONS = 8
TURNED_HANDICAP = 1.25  # seven more ways to lie give look-alikes seven more chances


def group_copies(sketches: np.ndarray, features: Tensor | None, exact: np.ndarray) -> np.ndarray:
    """Widen the groups of `exact` copies, which are searched as one photo or they would crowd out its neighbours.

    `sketches` are [N, 2, side, side]: small grey pictures of the whole photo, and of its central square.
    """
    _, first, positions = np.unique(exact, return_index=True, return_inverse=True)
    rows, pairs = np.sort(first), [torch.empty(2, 0, dtype=torch.long)]
    if len(rows) > NEIGHBOURS:
        whole, central = torch.from_numpy(sketches[rows]).unbind(1)
        pairs = [_close_pairs(whole, None if features is None else features[rows]), turned_pairs(whole)]
        pairs += [] if whole.equal(central) else [turned_pairs(central)]
    return linked_groups(torch.cat(pairs, 1), len(rows))[rows.searchsorted(first)][positions]


def _close_pairs(sketches: Tensor, features: Tensor | None) -> Tensor:
    count, edges = len(sketches), _whole_edges(sketches)
    features = edges if features is None else features
    others, similarity = nearest_neighbours(features, NEIGHBOURS)
    matches = torch.cat([(edges[others[rows]] @ edges[rows, :, None])[..., 0] for rows in row_chunks(count, 4096)])

    distances = distance(similarity)
    by_features = distances / _yardstick(distances[:, -1], features, others)
    by_features **= _evidence_of_closeness(distances)
    pixel_yardstick = _yardstick(distance(matches.topk(PIXEL_RIVAL).values[:, -1]), edges, others) / 2**0.5
    photos, ranks = (by_features[:, :ALIGNED_NEIGHBOURS] < ALIGNED_BELOW).nonzero().T
    pairs, positions = torch.stack([photos, others[photos, ranks]], 1).sort(1).values.unique(dim=0, return_inverse=True)
    matches[photos, ranks] = _best_alignment(sketches, pairs)[positions]
    by_pixels = distance(matches) / 2**0.5 / pixel_yardstick**DISTINCTIVENESS

    photos, ranks = ((by_features * by_pixels < CLOSENESS) & (similarity > -1)).nonzero().T
    return torch.stack([photos, others[photos, ranks]])


def _evidence_of_closeness(distances: Tensor) -> float:
    """Below 1 where the features span few dimensions, as a weak backbone's do, and so put photos close by chance."""
    ranks = torch.arange(4, NEIGHBOURS)
    growth = (distances[:, -1:] / distances[:, ranks - 1].clamp_min(1e-6)).clamp_min(1).log().mean(1).median()
    dimensions = (NEIGHBOURS / ranks).log().mean() / growth
    return float((dimensions / ENOUGH_DIMENSIONS).clamp(0.3, 1))


def _yardstick(reach: Tensor, vectors: Tensor, others: Tensor) -> Tensor:
    first, second = random_pairs(len(vectors))
    return yardstick(reach, distance(torch.cosine_similarity(vectors[first], vectors[second])), others)


@cache
def _windows(side: int) -> Tensor:
    """[windows, SAMPLES, side]: each resamples a stretch of a row or column. The first is the whole."""
    windows = []
    for width in WINDOW_WIDTHS:
        for start in np.linspace(0, 1 - width, 1 + round((1 - width) / WINDOW_STEP)).tolist():
            centres = (start + width * (torch.arange(SAMPLES) + 0.5) / SAMPLES) * side - 0.5
            windows.append((-2 * ((torch.arange(side) - centres[:, None]) * SAMPLES / (width * side)) ** 2).softmax(1))
    return torch.stack(windows)


def _whole_edges(sketches: Tensor) -> Tensor:
    whole = _windows(sketches.shape[1])[0]
    return torch.cat([_edges(whole @ sketches[rows].float() @ whole.T) for rows in row_chunks(len(sketches), 4096)])


def _edges(pictures: Tensor) -> Tensor:
    """Unit vectors that ignore brightness and contrast. Those of blank pictures are short, and match nothing."""
    return normalize(torch.cat([pictures.diff(dim=axis).flatten(-2) for axis in (-1, -2)], -1), dim=-1, eps=1.0)


def _best_alignment(sketches: Tensor, pairs: Tensor) -> Tensor:
    """How well either picture of each pair, upright, quarter-turned or mirrored, matches 625 crops of the other."""
    windows = _windows(sketches.shape[1])
    flat, best = windows.flatten(0, 1), torch.empty(len(pairs))
    for start in range(0, len(pairs), 2):
        both = sketches[pairs[start : start + 2]].float()
        crops = (flat @ both @ flat.T).unflatten(3, windows.shape[:2]).unflatten(2, windows.shape[:2])
        crops = crops.transpose(3, 4).flatten(2, 3)
        whole = crops[:, :, 0].flip(1)
        turns = torch.stack([side.rot90(turn, (2, 3)) for side in (whole, whole.mT) for turn in range(4)], 2)
        matches = (_edges(crops) @ _edges(turns).mT).amax((1, 2))
        turned = 1 - TURNED_HANDICAP**2 * (1 - matches[:, 1:].amax(1))
        best[start : start + 2] = matches[:, 0].maximum(turned)
    return best
