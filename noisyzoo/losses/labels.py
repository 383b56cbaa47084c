"""Labels as users hand them over: class indices of any number type, or one row of probabilities a sample."""

import torch
from torch import Tensor

from noisyzoo.core.errors import NoisyzooError

ROW_SUM_SLACK = 0.02  # enough for rows that were rounded to bf16


def readable(values: Tensor) -> bool:
    """Whether a check may read them on the host, which a step that is being captured or compiled must not."""
    return not (torch.compiler.is_compiling() or (values.is_cuda and torch.cuda.is_current_stream_capturing()))


def class_indices(labels: Tensor) -> Tensor:
    if labels.is_floating_point() and readable(labels) and (fractional := labels.frac() != 0).any():
        raise NoisyzooError(
            f"Labels must be whole class indices, but one is {float(labels[fractional][0]):g}. "
            "Soft labels have one row of probabilities a sample, in the shape of the logits."
        )
    return labels.long()


def probability_rows(labels: Tensor, logits: Tensor) -> Tensor:
    if labels.shape != logits.shape:
        raise NoisyzooError(
            f"For logits of shape {list(logits.shape)}, give class indices of shape {list(logits.shape[:-1])} "
            f"or soft labels of the logits' shape, not labels of shape {list(labels.shape)}."
        )
    rows = labels.to(logits.dtype)
    if readable(rows) and not ((rows >= 0).all() and ((rows.sum(-1) - 1).abs() <= ROW_SUM_SLACK).all()):
        raise NoisyzooError("Soft labels must be probabilities: none negative, and each row summing to 1.")
    return rows
