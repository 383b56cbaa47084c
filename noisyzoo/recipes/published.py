"""The two papers' figures, and whether a run's settings are those of one of their rows."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.noise_spec import Noise
from noisyzoo.core.registry import matching
from noisyzoo.core.settings import Settings
from noisyzoo.recipes import get_recipe
from noisyzoo.recipes.compose import parse_assignments
from noisyzoo.reports.tables import markdown_table

PAPERS = {"shin2020": "Shin et al. 2020", "wang2021": "Wang et al. 2021"}


@dataclass(frozen=True)
class Published:
    paper: str
    table: str
    recipe: str
    protocol: str
    model: str
    noise: str
    option: str
    accuracy: str
    deviation: str
    ours: str  # where `recipes/results/` has a run with exactly these settings

    @property
    def figure(self) -> str:
        best_epoch = " (best epoch)" if (self.paper, self.table) == ("shin2020", "7") else ""
        return (f"{self.accuracy} ± {self.deviation}" if self.deviation else self.accuracy) + best_epoch

    @property
    def source(self) -> str:
        return f"{PAPERS[self.paper]}, Table {self.table}"

    @property
    def table_name(self) -> str:
        return f"{self.paper}-{self.table}"

    @property
    def command(self) -> str:
        usual = get_recipe(self.recipe)
        flags = {"protocol": (self.protocol, usual.protocol)}
        usual = get_recipe(self.recipe, {"protocol": self.protocol})
        flags |= {"model": (self.model, usual.model), "noise": (self.noise, usual.noise)}
        words = [f"--{name} {value}" for name, (value, default) in flags.items() if value != default]
        return " ".join(["noisyzoo train", self.recipe, *words, *(f"--set {each}" for each in self.option.split())])

    def settings(self, seed: int = 0) -> Settings:
        overrides = {"protocol": self.protocol, "model": self.model, "noise": self.noise, "seed": seed}
        return get_recipe(self.recipe, overrides | parse_assignments(self.option.split()))


@cache
def published_rows() -> list[Published]:
    lines = (files("noisyzoo.recipes") / "published.csv").read_text("utf-8").splitlines()
    return [Published(**row) for row in csv.DictReader(lines)]


def table_rows(name: str, patterns: Sequence[str], noises: Sequence[str]) -> list[Published]:
    """A paper's table, or its part with these recipes and noise settings."""
    if not (whole := [row for row in published_rows() if row.table_name == name.lower()]):
        names = sorted({row.table_name for row in published_rows()})
        raise NoisyzooError(f"There is no table {name!r}. Choose from: {', '.join(names)}.")
    wanted = [str(Noise.parse(noise)) for noise in noises]
    rows = [
        row
        for row in whole
        if any(matching([row.recipe], pattern) for pattern in patterns or "*") and row.noise in (wanted or [row.noise])
    ]
    absent = [pattern for pattern in patterns if not matching([row.recipe for row in rows], pattern)]
    if absent := absent + [noise for noise in wanted if noise not in [row.noise for row in rows]]:
        raise NoisyzooError(f"Table {name} has no such row of {absent[0]}. `noisyzoo list published` shows its rows.")
    return rows


def published_for(settings: Settings) -> Published | None:
    for row in published_rows():
        if (row.recipe, row.noise) == (settings.name, settings.noise) and settings.differences(
            row.settings(settings.seed)
        ).keys() <= {"precision"}:
            return row
    return None


def published_table(pattern: str = "*") -> str:
    rows = [
        [row.table_name, row.recipe, row.noise, row.figure, row.ours or "not measured", row.command]
        for row in published_rows()
        if matching([row.recipe, row.table_name], pattern)
    ]
    return markdown_table(["Table", "Recipe", "Noise", "Published", "Ours", "Command"], rows)
