"""Kernel ridge regression, whose prediction for each sample without that sample's label has a closed form."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from noisyzoo.scoring.class_table import ClassTable, row_chunks

LANDMARKS = 2048  # the kernel is exact up to this many samples; beyond, Nyström's method keeps the cost linear
RELATIVE_PENALTIES = 2.0 ** torch.arange(-8, 7)
PENALTY_SAMPLE = 2048
MAX_COPIES = 10  # anything more frequent is a common value of coarse features, not one sample entered again


class Choice(NamedTuple):
    error: float
    penalty: float


def kernel_features(blocks: Sequence[Tensor]) -> Tensor:
    """Centred features whose inner products are a Gaussian kernel in which every block counts the same."""
    moments = [(block.mean(0), block.std(0)) for block in blocks]

    def unit_rows(rows: Tensor | slice) -> Tensor:
        # The floor under each spread keeps nearly constant columns from being blown up into noise.
        parts = [
            normalize((block[rows] - mean) / (spread + 0.1 * spread.mean()).clamp_min(1e-30))
            for block, (mean, spread) in zip(blocks, moments, strict=True)
        ]
        return normalize(torch.cat(parts, 1))

    count = len(blocks[0])
    landmarks = unit_rows(_sample(count, LANDMARKS))
    among_landmarks = (landmarks.double() @ landmarks.double().T - 1).exp()
    whitener = torch.linalg.cholesky(among_landmarks + 1e-3 * torch.eye(len(landmarks))).T.float()
    features = torch.empty(count, len(landmarks))
    for rows in row_chunks(count, len(landmarks)):
        similarity = (unit_rows(rows) @ landmarks.T - 1).exp()
        features[rows] = torch.linalg.solve_triangular(whitener, similarity, upper=True, left=False)
    return features.sub_(features.mean(0))


class LeaveOneOut:
    """Samples with the same number in `groups` are copies of one another, and are left out together."""

    def __init__(self, blocks: Sequence[Tensor], groups: Tensor) -> None:
        self.features = kernel_features(blocks)
        variances, axes = torch.linalg.eigh(self.features.T @ self.features)
        for rows in row_chunks(*self.features.shape):
            self.features[rows] = self.features[rows] @ axes
        self.variances = variances.clamp_min(0)
        groups = groups.unique(return_inverse=True)[1]
        common = torch.bincount(groups)[groups] > MAX_COPIES
        self.groups = torch.where(common, len(groups) + torch.arange(len(groups)), groups)
        self.copies = torch.bincount(self.groups)[self.groups, None].float()

    def best_penalty(self, targets: ClassTable) -> Choice:
        """The ridge penalty with the least held-out squared error."""
        rows = _sample(len(targets), PENALTY_SAMPLE)
        moments, totals, wanted = self._moments(targets), targets.totals(), targets.dense(rows)
        own = self._group_totals(targets, rows)
        penalties = (RELATIVE_PENALTIES * (self.variances.sum() / len(targets)).clamp_min(1e-3)).tolist()
        return min(
            Choice((self._predict(rows, moments, totals, own, penalty) - wanted).square().sum().item(), penalty)
            for penalty in penalties
        )

    def evidence(self, targets: ClassTable, penalty: float) -> Iterator[tuple[slice, Tensor]]:
        """Chunks of how far each held-out prediction lies above its class's share of the other samples."""
        moments, totals = self._moments(targets), targets.totals()
        for rows in row_chunks(len(targets), targets.num_classes):
            own = self._group_totals(targets, rows)
            shares = (totals - own) / (len(targets) - self.copies[rows]).clamp_min(1)
            yield rows, self._predict(rows, moments, totals, own, penalty) - shares

    def _predict(self, rows: Tensor | slice, moments: Tensor, totals: Tensor, own: Tensor, penalty: float) -> Tensor:
        features, count = self.features[rows], len(self.features)
        shrunk = features / (self.variances + penalty)
        leverage = (shrunk * features).sum(1, keepdim=True) + 1 / count  # the intercept has leverage too
        fitted = shrunk @ moments + totals / count
        return (fitted - leverage * own) / (1 - self.copies[rows] * leverage).clamp_min(1e-4)

    def _moments(self, targets: ClassTable) -> Tensor:
        moments = torch.zeros(self.features.shape[1], targets.num_classes)
        for rows in row_chunks(len(targets), targets.num_classes):
            moments.addmm_(self.features[rows].T, targets.dense(rows))
        return moments

    def _group_totals(self, targets: ClassTable, rows: Tensor | slice) -> Tensor:
        wanted, positions = self.groups[rows].unique(return_inverse=True)
        totals = torch.zeros(len(wanted), targets.num_classes)
        members = torch.isin(self.groups, wanted).nonzero().flatten()
        for part in row_chunks(len(members), targets.num_classes):
            totals.index_add_(0, torch.searchsorted(wanted, self.groups[members[part]]), targets.dense(members[part]))
        return totals[positions]


def _sample(count: int, at_most: int) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(0))[:at_most]
