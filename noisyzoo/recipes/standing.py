"""Whether a method or a network was compared with its authors' code. `benchmarks/parity/` makes the comparisons."""

import csv
from functools import cache
from importlib.resources import files
from typing import NamedTuple

WITHOUT_AUTHORS = {"ce": "PyTorch's own", "auto": "our own", "small_cnn": "our own", "ensemble": "our own"}

REIMPLEMENTED = ("gce", "mae", "rce", "sce")  # their own authors released no PyTorch code
CAUTIONS = {"d2l": "; its published settings showed no effect in our short runs"}


class Parity(NamedTuple):
    name: str
    repository: str
    commit: str
    largest_difference: str
    departures: str

    @property
    def source(self) -> str:
        return (
            "Ma et al.'s reimplementation, " * (self.name in REIMPLEMENTED) + f"{self.repository} at {self.commit[:7]}"
        )


@cache
def parities() -> dict[str, Parity]:
    lines = (files("noisyzoo.recipes") / "standing.csv").read_text("utf-8").splitlines()
    return {row["name"]: Parity(**row) for row in csv.DictReader(lines)}


def standing(name: str) -> str:
    if not (found := parities().get(name)):
        return WITHOUT_AUTHORS.get(name, "from the paper only") + CAUTIONS.get(name, "")
    return f"same as {found.source}" + ", but for its departures" * bool(found.departures)
