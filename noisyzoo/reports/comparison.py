"""The outcome of `compare` as a table, a CSV and a plot."""

import csv
import io
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path

from noisyzoo.files import write_text
from noisyzoo.reports.figures import new_figure, save_figure
from noisyzoo.reports.tables import markdown_table


@dataclass(frozen=True)
class Row:
    recipe: str
    noise: str
    seeds: int
    accuracy: float
    deviation: float | None
    accuracy_last10: float
    seconds: float
    published: str
    published_in: str


def comparison_table(rows: Sequence[Row]) -> str:
    header = ["Recipe", "Noise", "Seeds", "Accuracy", "Last 10", "Seconds", "Published"]
    cells = [
        [
            row.recipe,
            row.noise,
            str(row.seeds),
            f"{row.accuracy:.2f}" + ("" if row.deviation is None else f" ± {row.deviation:.2f}"),
            f"{row.accuracy_last10:.2f}",
            f"{row.seconds:.0f}",
            row.published,
        ]
        for row in rows
    ]
    width = len(header) if any(row.published for row in rows) else -1
    return markdown_table(header[:width], [line[:width] for line in cells])


def write_comparison(rows: Sequence[Row], title: str, out: Path) -> None:
    text = io.StringIO()
    values = ([round(value, 3) if isinstance(value, float) else value for value in astuple(row)] for row in rows)
    csv.writer(text, lineterminator="\n").writerows([[column.name for column in fields(Row)], *values])
    write_text(out / "compare.csv", text.getvalue())

    recipes, noises = ([*dict.fromkeys(getattr(row, key) for row in rows)] for key in ("recipe", "noise"))
    figure, (panel,) = new_figure(width=8, height=1.6 + len(recipes) * (0.18 + 0.1 * len(noises)))
    for place, noise in enumerate(noises):
        shown = [row for row in rows if row.noise == noise]
        heights = [recipes.index(row.recipe) + 0.7 * ((place + 0.5) / len(noises) - 0.5) for row in shown]
        spreads = [row.deviation or 0 for row in shown]
        panel.errorbar([row.accuracy for row in shown], heights, xerr=spreads, fmt="o", capsize=2, label=noise)
        if cited := [
            (float(row.published.split()[0]), y) for row, y in zip(shown, heights, strict=True) if row.published
        ]:
            panel.scatter(*zip(*cited, strict=True), marker="x", color=f"C{place}", label=f"{noise}, published")
    panel.set_yticks(range(len(recipes)), recipes)
    panel.set(ylim=(len(recipes) - 0.5, -0.5), xlabel="Test accuracy after the last epoch (%), mean ± deviation")
    panel.set_title(title)
    panel.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    save_figure(figure, out / "compare.png")
