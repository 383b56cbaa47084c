"""The two papers' figures, and whether a run's settings are those of one of their rows."""

import csv
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from noisyzoo.recipes import get_recipe
from noisyzoo.recipes.compose import parse_assignments
from noisyzoo.settings import Settings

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

    @property
    def figure(self) -> str:
        best_epoch = " (best epoch)" if (self.paper, self.table) == ("shin2020", "7") else ""
        return (f"{self.accuracy} ± {self.deviation}" if self.deviation else self.accuracy) + best_epoch

    @property
    def source(self) -> str:
        return f"{PAPERS[self.paper]}, Table {self.table}"

    def settings(self, seed: int = 0) -> Settings:
        overrides = {"protocol": self.protocol, "model": self.model, "noise": self.noise, "seed": seed}
        return get_recipe(self.recipe, overrides | parse_assignments(self.option.split()))


@cache
def published_rows() -> list[Published]:
    lines = (files("noisyzoo.recipes") / "published.csv").read_text("utf-8").splitlines()
    return [Published(**row) for row in csv.DictReader(lines)]


def published_for(settings: Settings) -> Published | None:
    for row in published_rows():
        if (row.recipe, row.noise) == (settings.name, settings.noise) and not settings.differences(
            row.settings(settings.seed).to_json() | {"precision": settings.precision}
        ):
            return row
    return None
