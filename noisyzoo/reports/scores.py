"""Accuracy, calibration and confusions of a classifier on labelled images."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from noisyzoo.reports.figures import literal, new_figure, save_figure

CALIBRATION_BINS = 15
MAX_NAMED_CLASSES = 30


def score_logits(
    batches: Iterable[Tensor], labels: Tensor, class_names: Sequence[str]
) -> tuple[dict[str, Any], Tensor]:
    """The figures in percent, and the predicted classes."""
    ranked = [logits.softmax(-1).topk(min(5, len(class_names))) for logits in batches]
    confidence = torch.cat([each.values[:, 0].cpu() for each in ranked]).double()
    top = torch.cat([each.indices.cpu() for each in ranked])
    right = top[:, 0] == labels
    bins = ((confidence * CALIBRATION_BINS).ceil().long() - 1).clamp(0, CALIBRATION_BINS - 1)
    totals, hits = (torch.bincount(each, minlength=len(class_names)).tolist() for each in (labels, labels[right]))
    scores = {
        "images": len(labels),
        "test_accuracy": 100 * int(right.sum()) / len(labels),
        "top5_accuracy": 100 * int((top == labels[:, None]).sum()) / len(labels),
        "calibration_error": 100 * float(torch.bincount(bins, confidence - right.double()).abs().sum()) / len(labels),
        "class_accuracy": {
            name: 100 * hit / total for name, hit, total in zip(class_names, hits, totals, strict=True) if total
        },
    }
    return scores, top[:, 0]


def draw_confusion(labels: Tensor, predicted: Tensor, class_names: Sequence[str], target: Path) -> None:
    size = len(class_names)
    counts = torch.bincount(labels * size + predicted, minlength=size**2).view(size, size)
    shares = 100 * counts / counts.sum(1, keepdim=True).clamp_min(1)
    figure, (panel,) = new_figure(width=7.5, height=6.5)
    figure.colorbar(
        panel.imshow(shares.numpy(), cmap="Blues", vmin=0, vmax=100), label="Share of the class (%)", shrink=0.8
    )
    panel.grid(False)
    panel.set(xlabel="Predicted", ylabel="Label")
    if size <= MAX_NAMED_CLASSES:
        names = [literal(name[:24]) for name in class_names]
        panel.set_xticks(range(size), names, rotation=45, ha="right")
        panel.set_yticks(range(size), names)
        for row, column in counts.nonzero().tolist():
            colour = "white" if shares[row, column] > 50 else "black"
            panel.text(column, row, int(counts[row, column]), ha="center", va="center", color=colour, fontsize=7)
    save_figure(figure, target)
