"""What `fit` returns."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noisyzoo.core.cells import from_cell

PARSERS: dict[str, Callable[[str], Any]] = {"score": float, "reliability": float, "votes": int}
PARSERS |= dict.fromkeys(("suspect", "stray", "verified"), "1".__eq__)
PARSERS["copy_group"] = lambda cell: int(cell) if cell else None


@dataclass(frozen=True)
class FitResult:
    folder: Path
    """The run folder, which `noisyzoo.create_model` loads."""
    results: dict[str, Any]
    """The contents of its `results.json`."""

    @property
    def labels(self) -> list[dict[str, Any]]:
        """The rows of `labels.csv`, most suspect first."""
        return self._rows("labels.csv")

    @property
    def test_labels(self) -> list[dict[str, Any]]:
        """The same for the test photos."""
        return self._rows("test_labels.csv")

    @property
    def annotators(self) -> list[dict[str, Any]]:
        """The rows of `annotators.csv`, least reliable first."""
        return self._rows("annotators.csv")

    def _rows(self, name: str) -> list[dict[str, Any]]:
        if not (self.folder / name).is_file():
            return []
        with (self.folder / name).open(encoding="utf-8", newline="") as file:
            return [
                {key: PARSERS.get(key, from_cell)(cell) for key, cell in row.items()} for row in csv.DictReader(file)
            ]
