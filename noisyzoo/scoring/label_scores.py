"""Which labels are wrong, from features or from held-out probabilities."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.scoring.copied_rows import copied_rows
from noisyzoo.scoring.judge import LabelJudge

MAX_SAMPLES, MAX_CLASSES = 1_000_000, 20_000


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
    noise_range: tuple[float, float] = (0.0, 1.0)
    """The least and the most noise that the evidence allows."""
    distrust: tuple[str, ...] = ()
    """Why the estimate and the flags should not be trusted, if they should not."""
    trusted: bool = True
    """If not, the scores only rank the samples, and no label is suspect."""
    inseparable: tuple[tuple[Any, Any], ...] = ()
    """Pairs of labels that the evidence cannot tell apart, such as two names of one class."""
    two_kinds: dict[Any, np.ndarray] = field(default_factory=dict)
    """For each label that covers two distinct kinds of sample, the indices of the smaller kind."""


def score_labels(
    labels: Any,
    *,
    features: Any = None,
    probabilities: Any = None,
    groups: Any = None,
    verified: Any = None,
    first_labels: Any = None,
) -> LabelScores:
    """Estimate which `labels` (N integers or strings) are wrong. Give one of the two arrays.

    `features` is [N, D], from a network that was not trained on these labels. `probabilities` is [N, C], each
    row from a model that did not see that sample. Column c stands for the integer label c or, with strings, for
    the c-th label in sorted order. The columns of a DataFrame are taken by their names.

    Samples with the same number in `groups` are near-copies, and their features cannot vouch for each other's
    labels. Labels that are true in `verified` are known to be right, and `first_labels` has all the labels as they
    were before that review.
    """
    if (features is None) == (probabilities is None):
        raise NoisyzooError("Give score_labels either features=... or probabilities=..., but not both.")
    classes, codes = _encode(labels)
    sure = None if verified is None else _column("verified", verified, len(codes)).bool()
    first = None if first_labels is None else _first_codes(first_labels, classes, len(codes))
    if features is not None:
        rows = _matrix("features", features, len(codes))
        evidence: dict[str, Any] = {
            "features": rows,
            "groups": copied_rows(rows, codes) if groups is None else _column("groups", groups, len(codes)),
        }
    elif groups is not None:
        raise NoisyzooError("groups needs features. With probabilities, keep each group within one fold instead.")
    else:
        columns = _class_columns(
            _matrix("probabilities", probabilities, len(codes)), classes, getattr(probabilities, "columns", ())
        )
        evidence = {"probabilities": columns}
    judge = LabelJudge(codes, len(classes), verified=sure, first_labels=first, **evidence)
    verdict, estimate = judge.verdict, judge.estimate
    for reason in estimate.distrust:
        warnings.warn(reason, stacklevel=2)
    rates = (torch.bincount(codes, verdict.scores) / torch.bincount(codes)).tolist()
    return LabelScores(
        verdict.scores.numpy(),
        verdict.suspect.numpy(),
        classes[verdict.suggested.numpy()],
        estimate.rate,
        dict(zip(classes.tolist(), rates, strict=True)),
        estimate.range,
        estimate.distrust,
        not judge.unable,
        tuple((*classes[[*pair]].tolist(),) for pair in judge.inseparable),
        {classes[label].item(): rows.numpy() for label, rows in judge.kinds},
    )


def check_size(num_samples: int, num_classes: int) -> None:
    if num_samples > MAX_SAMPLES:
        raise NoisyzooError(f"There are {num_samples:,} samples, and the limit is {MAX_SAMPLES:,}. Split the set.")
    if num_classes > MAX_CLASSES:
        raise NoisyzooError(f"There are {num_classes:,} different labels, and the limit is {MAX_CLASSES:,}.")


def _checked_labels(labels: Any) -> list[Any]:
    # As objects, since numpy would turn the gaps and numbers in a list of texts into texts.
    values = np.asarray(labels.tolist() if isinstance(labels, Tensor) else labels, object)
    if values.ndim != 1:
        raise NoisyzooError(f"labels must hold one label a sample, but has shape {list(values.shape)}.")
    return [_checked_label(value, position) for position, value in enumerate(values)]


def _encode(labels: Any) -> tuple[np.ndarray, Tensor]:
    checked = _checked_labels(labels)
    texts = [isinstance(value, str | bytes) for value in checked]
    if any(texts) and not all(texts):
        odd = texts.index(not texts[0])
        raise NoisyzooError(
            f"labels mixes numbers and texts: labels[0] is {checked[0]!r}, labels[{odd}] is {checked[odd]!r}."
        )
    values = np.array(checked)
    classes, codes = np.unique(values, return_inverse=True)
    if len(classes) < 2:
        raise NoisyzooError(f"Scoring needs at least two different labels, but there are {len(classes)}.")
    check_size(len(codes), len(classes))
    return classes, torch.from_numpy(codes)


def _first_codes(labels: Any, classes: np.ndarray, count: int) -> Tensor:
    """A label that no sample has any more counts as lost."""
    values, code_of = _checked_labels(labels), {label: code for code, label in enumerate(classes.tolist())}
    if len(values) != count or not code_of.keys() & values:
        raise NoisyzooError(f"first_labels must hold one label for each of the {count} samples, spelt as in labels.")
    return torch.tensor([code_of.get(value, -1) for value in values])


def _checked_label(value: Any, position: int) -> Any:
    if isinstance(value, Tensor | np.generic):
        value = value.item()
    if isinstance(value, int) or (isinstance(value, str | bytes) and value.strip()):
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    raise NoisyzooError(f"Labels must be integers or strings, but labels[{position}] is {value!r}.")


def _column(name: str, array: Any, count: int) -> Tensor:
    values = np.asarray(array.cpu() if isinstance(array, Tensor) else array)
    if values.shape != (count,) or values.dtype.kind not in "biu":
        raise NoisyzooError(f"{name} must hold one integer or boolean for each of the {count} labels.")
    return torch.from_numpy(values.astype(np.int64))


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


def _class_columns(probabilities: Tensor, classes: np.ndarray, header: Any) -> Tensor:
    invalid = (probabilities.amin(1) < 0) | ((probabilities.sum(1) - 1).abs() > 0.02)
    if invalid.any():
        row = int(invalid.int().argmax())
        raise NoisyzooError(f"Row {row} of probabilities is not a distribution. If these are logits, apply softmax.")
    width, named = probabilities.shape[1], {str(name): column for column, name in enumerate(header)}
    missing = [str(label) for label in classes if str(label) not in named]
    if named and not missing:
        return probabilities[:, [named[str(label)] for label in classes]]
    only_counted = [*named] == [*map(str, range(width))]
    if named and not only_counted and (classes.dtype.kind not in "iu" or len(missing) < len(classes)):
        raise NoisyzooError(f"probabilities has no column named {missing[0]!r}. Name its columns like the labels.")
    if width == len(classes):
        return probabilities
    if classes.dtype.kind in "iu" and classes[0] >= 0 and classes[-1] < width:
        return probabilities[:, classes.tolist()]
    raise NoisyzooError(f"probabilities has {width} columns, which do not match the {len(classes)} different labels.")
