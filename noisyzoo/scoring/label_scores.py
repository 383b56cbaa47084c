"""Which labels are wrong, from features or from held-out probabilities."""

import hashlib
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisyzoo.errors import NoisyzooError
from noisyzoo.scoring.class_table import ClassTable, likeliest_classes, row_chunks
from noisyzoo.scoring.leave_one_out import LeaveOneOut
from noisyzoo.scoring.noise_model import NoiseModel, Posterior

MAX_SAMPLES, MAX_CLASSES = 1_000_000, 20_000
TABLE_CELLS, MIN_CANDIDATES = 4_000_000, 16
MIN_CLASS_SIZE = 5  # with fewer samples, too little is known about a class to call any of them wrong
WEAK_EVIDENCE = (
    "The classes are hard to tell apart with this model, so the noise is probably overestimated and many suspects "
    "are right. Trust the ranking more than the flags, or use a stronger model."
)


@dataclass(frozen=True)
class LabelScores:
    """`score`, `suspect` and `suggested` have one entry a sample, in the order given."""

    score: np.ndarray
    """The estimated probability that the given label is wrong."""
    suspect: np.ndarray
    """Whether it is more likely wrong than right."""
    suggested: np.ndarray
    """The likeliest other label for a suspect, and the given label for the rest."""
    noise_rate: float
    """The estimated share of wrong labels."""
    class_noise_rates: dict[Any, float]
    """The same share among the samples that carry each label."""


def score_labels(labels: Any, *, features: Any = None, probabilities: Any = None) -> LabelScores:
    """Estimate which `labels` (N integers or strings) are wrong. Give one of the two arrays.

    `features` is [N, D], from a network that was not trained on these labels. `probabilities` is [N, C], each
    row from a model that did not see that sample. Column c stands for the integer label c or, with strings, for
    the c-th label in sorted order.
    """
    if (features is None) == (probabilities is None):
        raise NoisyzooError("Give score_labels either features=... or probabilities=..., but not both.")
    classes, codes = _encode(labels)
    if features is not None:
        rows = _matrix("features", features, len(codes))
        copies = _first_occurrences(hashlib.sha256(row.tobytes()).digest() for row in rows.numpy())
        posterior = posterior_from_features([rows], codes, len(classes), copies)
    else:
        columns = _class_columns(_matrix("probabilities", probabilities, len(codes)), classes)
        posterior = posterior_from_probabilities(columns, codes)
    if posterior.weak:
        warnings.warn(WEAK_EVIDENCE, stacklevel=2)
    return summarise(posterior, codes, classes)


def posterior_from_features(blocks: Sequence[Tensor], labels: Tensor, num_classes: int, groups: Tensor) -> Posterior:
    """P(true class | features, given label). Samples with the same number in `groups` cannot vouch for each other."""
    present, codes = labels.unique(return_inverse=True)
    regression, noise = LeaveOneOut(blocks, groups), NoiseModel(codes, len(present))
    given = ClassTable.one_hot(codes, len(present))
    penalty = regression.best_penalty(given).penalty

    def posterior_after(targets: ClassTable) -> Posterior:
        # Regression shrinks the evidence for small classes most; this puts all classes on a like scale.
        weights = targets.totals().clamp_min(1).rsqrt()
        chunks = ((rows, evidence * weights) for rows, evidence in regression.evidence(targets, penalty))
        return _spare_tiny_classes(noise.posterior(_candidates(chunks, codes, len(present))), codes)

    # Retraining on corrected labels undoes systematic confusions, but repeating it drifts. The mean does both jobs.
    first = posterior_after(given)
    final = posterior_after(_mean([given, first, posterior_after(first)]))
    return replace(final, classes=present[final.classes], num_classes=num_classes)


def posterior_from_probabilities(probabilities: Tensor, labels: Tensor) -> Posterior:
    count, num_classes = probabilities.shape
    # The floor gives the exact zeros of trees and neighbours a finite logarithm.
    chunks = ((rows, (probabilities[rows] + 0.01 / num_classes).log()) for rows in row_chunks(count, num_classes))
    posterior = NoiseModel(labels, num_classes).posterior(_candidates(chunks, labels, num_classes))
    return _spare_tiny_classes(posterior, labels)


def summarise(posterior: ClassTable, labels: Tensor, classes: np.ndarray) -> LabelScores:
    others = posterior.values * (posterior.classes != labels[:, None])
    score = others.double().sum(1).clamp(0, 1)
    suspect = score > 0.5
    suggested = torch.where(suspect, likeliest_other(posterior, labels), labels)
    means = (torch.bincount(labels, score) / torch.bincount(labels)).tolist()
    rates = {classes.item(code): means[code] for code in labels.unique().tolist()}
    return LabelScores(score.numpy(), suspect.numpy(), classes[suggested.numpy()], score.mean().item(), rates)


def likeliest_other(posterior: ClassTable, labels: Tensor) -> Tensor:
    best = posterior.values.masked_fill(posterior.classes == labels[:, None], -1).argmax(1, keepdim=True)
    return posterior.classes.gather(1, best).flatten()


def _first_occurrences(keys: Iterable[bytes]) -> Tensor:
    """The position at which each key first occurs."""
    first: dict[bytes, int] = {}
    return torch.tensor([first.setdefault(key, position) for position, key in enumerate(keys)])


def check_size(num_samples: int, num_classes: int) -> None:
    if num_samples > MAX_SAMPLES:
        raise NoisyzooError(f"There are {num_samples:,} samples, and the limit is {MAX_SAMPLES:,}. Split the set.")
    if num_classes > MAX_CLASSES:
        raise NoisyzooError(f"There are {num_classes:,} different labels, and the limit is {MAX_CLASSES:,}.")


def _candidates(chunks: Iterable[tuple[slice, Tensor]], labels: Tensor, num_classes: int) -> ClassTable:
    width = max(MIN_CANDIDATES, TABLE_CELLS // len(labels))
    classes, scores = zip(*(likeliest_classes(chunk, labels[rows], width) for rows, chunk in chunks), strict=True)
    return ClassTable(torch.cat(classes), torch.cat(scores), num_classes)


def _mean(tables: Sequence[ClassTable]) -> ClassTable:
    classes, values = torch.cat([table.classes for table in tables], 1), [table.values for table in tables]
    return ClassTable(classes, torch.cat(values, 1) / len(tables), tables[0].num_classes)


def _spare_tiny_classes(posterior: Posterior, labels: Tensor) -> Posterior:
    """Move over half of the belief to the given label, which keeps the order of doubt but flags nothing."""
    benefit = 0.51 * (torch.bincount(labels)[labels, None] < MIN_CLASS_SIZE)
    values = (1 - benefit) * posterior.values + benefit * (posterior.classes == labels[:, None])
    return replace(posterior, values=values)


def _encode(labels: Any) -> tuple[np.ndarray, Tensor]:
    values = np.asarray(labels.cpu() if isinstance(labels, Tensor) else labels)
    if values.ndim != 1:
        raise NoisyzooError(f"labels must hold one label a sample, but has shape {list(values.shape)}.")
    if values.dtype.kind == "O":
        values = np.array([_checked_label(value, position) for position, value in enumerate(values)])
    if values.dtype.kind == "f":
        values = np.array([_checked_label(value, position) for position, value in enumerate(values.tolist())], int)
    classes, codes = np.unique(values, return_inverse=True)
    if len(classes) < 2:
        raise NoisyzooError(f"Scoring needs at least two different labels, but there are {len(classes)}.")
    check_size(len(codes), len(classes))
    return classes, torch.from_numpy(codes)


def _checked_label(value: Any, position: int) -> Any:
    if isinstance(value, str | int | np.integer):
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    raise NoisyzooError(f"Labels must be integers or strings, but labels[{position}] is {value!r}.")


def _matrix(name: str, array: Any, count: int) -> Tensor:
    try:
        values = array.detach().float().cpu() if isinstance(array, Tensor) else array
        matrix = torch.from_numpy(np.require(np.asarray(values, np.float32), requirements=["C", "W"]))
    except (TypeError, ValueError) as error:
        raise NoisyzooError(f"{name} must be a dense array of numbers: {error}") from error
    if matrix.ndim != 2 or len(matrix) != count or not matrix.shape[1]:
        raise NoisyzooError(f"{name} must have one row for each of the {count} labels, not shape {list(matrix.shape)}.")
    if not (finite := matrix.isfinite().all(1)).all():
        raise NoisyzooError(f"Row {int(finite.int().argmin())} of {name} holds NaN or infinity.")
    return matrix


def _class_columns(probabilities: Tensor, classes: np.ndarray) -> Tensor:
    invalid = (probabilities.amin(1) < 0) | ((probabilities.sum(1) - 1).abs() > 0.02)
    if invalid.any():
        row = int(invalid.int().argmax())
        raise NoisyzooError(f"Row {row} of probabilities is not a distribution. If these are logits, apply softmax.")
    width = probabilities.shape[1]
    if width == len(classes):
        return probabilities
    if classes.dtype.kind in "iu" and classes[0] >= 0 and classes[-1] < width:
        return probabilities[:, classes.tolist()]
    raise NoisyzooError(f"probabilities has {width} columns, which do not match the {len(classes)} different labels.")
