"""Copies that were turned by any angle or mirrored. Only the pixels can tell, since a turn changes the features.

A picture's central disc is read in rings. A turn only shifts the phases of each ring's Fourier transform, so the
magnitudes find the candidates, and one inverse transform then tries a pair at every angle.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, normalize

from noisyzoo.scoring.class_table import row_chunks
from noisyzoo.scoring.neighbours import distance, nearest_neighbours, random_pairs, yardstick

RINGS, RAYS, HARMONICS, ANGLES = 12, 96, 20, 256
RIM = 0.92  # of the disc's radius; beyond it, the filling of a turned picture's corners bleeds in
DETAIL_WIDTH, FAINT_DETAIL = 1.5, 10  # in pixels, and in grey levels
LEAST_EDGES = 0.03
CANDIDATES, RIVAL = 16, 8
CLOSENESS = 0.4  # the most that a pair's distance may be, beside that of the candidate that matches eighth best
# Look-alikes mostly lie the same way up, so a pair that gains little by turning must be all but equal.
GAIN_BY_TURNING, UPRIGHT_CLOSENESS = 0.7, 0.15


def turned_pairs(pictures: Tensor) -> Tensor:
    """[2, pairs] among small grey pictures, [N, side, side]. There must be more of them than CANDIDATES."""
    parts = row_chunks(len(pictures), CANDIDATES * RINGS * RAYS)
    edges = torch.cat([_ring_edges(_detail(pictures[rows].float())) for rows in parts])
    others = nearest_neighbours(_whatever_the_turn(edges), CANDIDATES).indices
    turned, upright = torch.cat([_distances(edges[rows, None], edges[others[rows]]) for rows in parts], 1)
    first, second = random_pairs(len(edges))
    apart = _distances(edges[first], edges[second])[0]
    usual = yardstick(turned.kthvalue(RIVAL).values, apart, others)
    limits = torch.where(turned < GAIN_BY_TURNING * upright, CLOSENESS, UPRIGHT_CLOSENESS) * usual
    photos, ranks = (turned < limits).nonzero().T
    return torch.stack([photos, others[photos, ranks]])


def _detail(pictures: Tensor) -> Tensor:
    """With the contrast evened out, or the outline that all shirts share would outweigh what is printed on them."""
    places = torch.arange(pictures.shape[1])
    blur = (-(((places[:, None] - places) / DETAIL_WIDTH) ** 2) / 2).softmax(1)
    detail = pictures - blur @ pictures @ blur.T
    return detail / ((blur @ detail.square() @ blur.T).sqrt() + FAINT_DETAIL)


def _ring_edges(pictures: Tensor) -> Tensor:
    """The harmonics of the slopes across and along the rings, as unit vectors. Blank pictures give short ones."""
    rings, angles = torch.arange(1, RINGS + 1)[:, None], torch.arange(RAYS) * (2 * math.pi / RAYS)
    points = rings[..., None] * (RIM / RINGS) * torch.stack([angles.cos(), angles.sin()], 1)
    levels = grid_sample(pictures[None], points[None], "bicubic", "border", align_corners=False)[0]
    spectra = torch.fft.rfft(levels, norm="forward")[..., :HARMONICS]
    across, along = spectra.diff(dim=1) * (rings[1:] - 0.5).sqrt(), spectra * torch.arange(HARMONICS) / rings.sqrt()
    edges = torch.cat([across, along], 1)
    edges[..., 0] /= 2**0.5  # every other harmonic stands for its negative too
    return edges / torch.linalg.vector_norm(edges, dim=(1, 2), keepdim=True).clamp_min(LEAST_EDGES)


def _whatever_the_turn(edges: Tensor) -> Tensor:
    magnitudes = normalize(edges.abs().flatten(1).sqrt_())
    return magnitudes.sub_(magnitudes.mean(0)).div_(magnitudes.std(0).clamp_min(1e-6).sqrt())


def _distances(edges: Tensor, others: Tensor) -> Tensor:
    """[2, ...]: under the best turn or mirroring, and upright."""
    spectra = torch.stack([(others * each).sum(-2) for each in (edges.conj(), edges)])
    spectra[..., 0] *= 2
    cosines = torch.fft.irfft(spectra, ANGLES, norm="forward") / 2
    return distance(torch.stack([cosines.amax((0, -1)), cosines[0, ..., 0]]))
