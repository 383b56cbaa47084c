"""Near-copies: resized, recompressed or cropped photos, and neighbouring frames of a film.

Two photos are near-copies if they are far closer to each other than to their other neighbours, in their features
and in their pixels together. No fixed distance would do: all X-rays are closer than two crops of one landscape.
"""

from functools import cache

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn.functional import normalize

from noisyzoo.scoring.class_table import row_chunks
from noisyzoo.scoring.neighbours import Neighbours, nearest_neighbours

NEIGHBOURS = 16
CLOSENESS = 0.3  # the most that the product of the two relative distances may be
PIXEL_RIVAL = 5  # the pixels' yardstick is the neighbour that matches fifth best
DISTINCTIVENESS = 2  # above 1, matching pixels count for less where all the neighbours match well
ALIGNED_NEIGHBOURS, ALIGNED_BELOW = 2, 0.7
WINDOW_WIDTHS, WINDOW_STEP, SAMPLES = (1, 0.92, 0.84, 0.76, 0.68), 0.04, 12
ENOUGH_DIMENSIONS = 8
RANDOM_PAIRS, LEAST_YARDSTICK = 4096, 0.5


def group_copies(sketches: np.ndarray, features: Tensor | None, exact: np.ndarray) -> np.ndarray:
    """Widen the groups of `exact` copies, which are searched as one photo or they would crowd out its neighbours."""
    _, first, positions = np.unique(exact, return_index=True, return_inverse=True)
    rows = np.sort(first)
    pictures = torch.from_numpy(sketches[rows])
    vectors = _whole_edges(pictures) if features is None else features[rows]
    found = copy_groups(vectors, pictures, nearest_neighbours(vectors, NEIGHBOURS))
    return found[rows.searchsorted(first)][positions]


def copy_groups(features: Tensor, sketches: Tensor, neighbours: Neighbours) -> np.ndarray:
    """A number for each photo, shared by near-copies. `sketches` are small grey pictures, [N, side, side]."""
    count, others = len(features), neighbours.indices
    if count <= NEIGHBOURS:
        return np.arange(count)
    edges = _whole_edges(sketches)
    matches = torch.cat([(edges[others[rows]] @ edges[rows, :, None])[..., 0] for rows in row_chunks(count, 4096)])

    distances = _distance(neighbours.similarity)
    by_features = distances / _yardstick(distances[:, -1], features, others)
    by_features **= _evidence_of_closeness(distances)
    pixel_yardstick = _yardstick(_distance(matches.topk(PIXEL_RIVAL).values[:, -1]), edges, others) / 2**0.5
    photos, ranks = (by_features[:, :ALIGNED_NEIGHBOURS] < ALIGNED_BELOW).nonzero().T
    pairs, positions = torch.stack([photos, others[photos, ranks]], 1).sort(1).values.unique(dim=0, return_inverse=True)
    matches[photos, ranks] = _best_alignment(sketches, pairs)[positions]
    by_pixels = _distance(matches) / 2**0.5 / pixel_yardstick**DISTINCTIVENESS

    photos, ranks = ((by_features * by_pixels < CLOSENESS) & (neighbours.similarity > -1)).nonzero().T
    links = coo_array((np.ones(len(photos)), (photos.numpy(), others[photos, ranks].numpy())), shape=(count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _distance(cosine: Tensor) -> Tensor:
    return (2 - 2 * cosine).clamp_min(0).sqrt()


def _evidence_of_closeness(distances: Tensor) -> float:
    """Below 1 where the features span few dimensions, as a weak backbone's do, and so put photos close by chance."""
    ranks = torch.arange(4, NEIGHBOURS)
    growth = (distances[:, -1:] / distances[:, ranks - 1].clamp_min(1e-6)).clamp_min(1).log().mean(1).median()
    dimensions = (NEIGHBOURS / ranks).log().mean() / growth
    return float((dimensions / ENOUGH_DIMENSIONS).clamp(0.3, 1))


def _yardstick(reach: Tensor, vectors: Tensor, others: Tensor) -> Tensor:
    """For each pair of neighbours, the mean of the two's `reach`. Its floor serves bursts that fill a neighbourhood."""
    first, second = torch.randint(len(vectors), (2, RANDOM_PAIRS), generator=torch.Generator().manual_seed(0))
    apart = _distance(torch.cosine_similarity(vectors[first], vectors[second]))[first != second]
    reach = reach.clamp_min(LEAST_YARDSTICK * apart.quantile(0.1)).clamp_min(1e-6)
    return (reach[:, None] * reach[others]).sqrt()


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
    """How well either picture of each pair matches the best of 625 crops of the other."""
    windows = _windows(sketches.shape[1])
    flat, best = windows.flatten(0, 1), torch.empty(len(pairs))
    for start in range(0, len(pairs), 2):
        both = sketches[pairs[start : start + 2]].float()
        crops = (flat @ both @ flat.T).unflatten(3, windows.shape[:2]).unflatten(2, windows.shape[:2])
        edges = _edges(crops.transpose(3, 4).flatten(2, 3))
        best[start : start + 2] = (edges @ edges[:, :, 0, :, None].flip(1)).amax((1, 2, 3))
    return best
