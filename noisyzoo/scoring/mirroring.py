"""Whether a mirror image shows the same class."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

RIDGE, TOLERANCE = 1.0, 1.02


def mirroring_keeps_classes(plain: Tensor, mirrored: Tensor, labels: Tensor) -> bool:
    """It does unless the labels are harder to predict from the mean of both views than from the plain one."""
    targets = one_hot(labels.unique(return_inverse=True)[1]).double()
    return _held_out_error((plain + mirrored) / 2, targets) <= TOLERANCE * _held_out_error(plain, targets)


def _held_out_error(features: Tensor, targets: Tensor) -> float:
    """Of kernel ridge regression, leaving out one sample at a time."""
    unit = normalize(features.double() - features.mean(0))
    inverse = torch.linalg.inv((unit @ unit.T - 1).exp() + 1 + RIDGE * torch.eye(len(unit)))
    return float((inverse @ targets / inverse.diag()[:, None]).square().sum())
