"""Whether a mirror image shows the same class."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

RIDGE, STANDARD_ERRORS = 1.0, 1.5


def mirroring_keeps_classes(plain: Tensor, mirrored: Tensor, labels: Tensor) -> bool:
    """It does unless kernel ridge regression on the other photos predicts a label worse from the mirror image."""
    targets, centre = one_hot(labels.unique(return_inverse=True)[1]).double(), plain.mean(0)
    learnt = normalize(plain.double() - centre)
    kernels = [(normalize(view.double() - centre) @ learnt.T - 1).exp() + 1 for view in (plain, mirrored)]
    inverse = torch.linalg.inv(kernels[0] + RIDGE * torch.eye(len(plain)))
    weights = inverse @ targets

    def errors(kernel: Tensor) -> Tensor:
        own_part = ((kernel * inverse).sum(1) / inverse.diag())[:, None] * weights
        return (kernel @ weights - own_part - targets).square().sum(1)

    loss = errors(kernels[1]) - errors(kernels[0])
    return bool(loss.mean() <= STANDARD_ERRORS * loss.std() / len(loss) ** 0.5)
