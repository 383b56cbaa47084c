"""`labels.csv`: every training sample, most suspect first."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from noisyzoo.core.cells import as_cell
from noisyzoo.core.files import atomic_path


def write_labels(
    target: Path,
    names: Sequence[str],
    class_names: Sequence[str],
    *,
    given: ArrayLike,
    suggested: ArrayLike,
    scores: ArrayLike,
    suspect: ArrayLike,
    further: Mapping[str, np.ndarray] | None = None,
) -> None:
    """`further` has the columns that follow the five of every run."""
    further = further or {}
    given, suggested, scores, suspect = map(np.asarray, (given, suggested, scores, suspect))
    classes = [as_cell(name) for name in class_names]
    with atomic_path(target) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "given", "suggested", "score", "suspect", *further])
        for i in np.argsort(-scores, kind="stable"):
            cells = (as_cell(names[i]), classes[given[i]], classes[suggested[i]], f"{scores[i]:.6f}", int(suspect[i]))
            writer.writerow([*cells, *(column[i] for column in further.values())])
