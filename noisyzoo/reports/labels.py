"""`labels.csv`: every training sample, most suspect first."""

from pathlib import Path
from typing import Any

import numpy as np

from noisyzoo.core.cells import from_cell, write_csv
from noisyzoo.data.photos import Photos
from noisyzoo.scoring.verdict import Verdict


def write_labels(target: Path, photos: Photos, verdict: Verdict, rows: Any = slice(None), **further: Any) -> None:
    """`further` has the columns that follow the five of every run."""
    import pandas  # not at the top, since hubconf.py does without it

    classes = np.array(photos.class_names, object)
    columns = {"path": photos.names, "given": classes[photos.labels], "suggested": classes[verdict.suggested]}
    table = pandas.DataFrame(
        columns | {"score": verdict.scores.numpy(), "suspect": verdict.suspect.int().numpy()} | further
    )
    ranked = table.iloc[rows].sort_values("score", ascending=False, kind="stable")
    write_csv(target, ranked, exact=True, float_format="%.6f")


def read_rows(path: Path) -> list[dict[str, Any]]:
    """Of a table that a run wrote, or none if it did not."""
    import pandas

    if not path.is_file():
        return []
    parsers: dict[str, Any] = {"score": float, "reliability": float, "votes": int}
    parsers |= dict.fromkeys(("suspect", "stray", "verified"), "1".__eq__) | {
        "copy_group": lambda cell: int(cell) if cell else None
    }
    rows = pandas.read_csv(path, dtype=str, keep_default_na=False).to_dict("records")
    return [{key: parsers.get(key, from_cell)(cell) for key, cell in row.items()} for row in rows]
