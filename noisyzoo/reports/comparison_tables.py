"""A comparison's tables: one row a result for the terminal and for scripts, and methods by noise for a paper."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

from noisyzoo.core.cells import as_cell
from noisyzoo.core.files import write_text
from noisyzoo.reports.comparison import Row, Trial, noise_heading
from noisyzoo.reports.tables import markdown_table

LATEX = {character: f"\\{character}" for character in "&%$#_{}"}
LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": ""}
LATEX |= {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "−": "$-$", "×": r"$\times$", "[": "{[}", "]": "{]}"}


def accuracy_cell(row: Row) -> str:
    if row.accuracy is None:
        return "failed"
    spread = "" if row.deviation is None else f" ± {row.deviation:.2f}"
    return f"{row.accuracy:.2f}{spread}" + f" ({row.failed} failed)" * bool(row.failed)


def difference_cell(row: Row) -> str:
    if row.difference is None:
        return ""
    margin = row.difference_margin
    interval = "" if margin is None else f" [{row.difference - margin:+.2f}, {row.difference + margin:+.2f}]"
    return f"{row.difference:+.2f}{interval}".replace("-", "−")


def comparison_table(rows: Sequence[Row], baseline: str) -> str:
    columns = {
        "Recipe": [row.recipe for row in rows],
        "Noise": [row.noise for row in rows],
        "Seeds": [str(row.seeds) for row in rows],
        "Accuracy": [*map(accuracy_cell, rows)],
        "Last 10": [_number(row.accuracy_last10, 2) for row in rows],
        "Seconds": [_number(row.seconds, 0) for row in rows],
        f"Against {baseline}": [*map(difference_cell, rows)],
        "Chosen": [row.chosen for row in rows],
        "Published": [row.published for row in rows],
    }
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    return markdown_table([*filled], [*zip(*filled.values(), strict=True)])


def sweep_table(trials: Sequence[Trial]) -> str:
    cells = [
        [each.recipe, each.noise, each.values, _number(each.holdout_accuracy, 2) or "failed", "yes" * each.chosen]
        for each in trials
    ]
    return markdown_table(["Recipe", "Noise", "Values", "Held-out noisy accuracy", "Chosen"], cells)


def write_tables(
    rows: Sequence[Row], trials: Sequence[Trial], title: str, baseline: str, notes: Sequence[str], out: Path
) -> None:
    _write_csv(out / "compare.csv", [column.name for column in fields(Row)], map(astuple, rows))
    if trials:
        _write_csv(out / "sweep.csv", [column.name for column in fields(Trial)], map(astuple, trials))
    else:
        (out / "sweep.csv").unlink(missing_ok=True)

    noises = [*dict.fromkeys(row.noise for row in rows)]
    by_recipe: dict[str, list[Row]] = {}
    for row in rows:
        by_recipe[row.recipe] = [*by_recipe.get(row.recipe, []), row]
    measures = ("accuracy", "deviation", "difference", "difference_margin", "failed")
    _write_csv(
        out / "table.csv",
        ["recipe", *(f"{noise} {measure}" for noise in noises for measure in measures)],
        ([recipe, *(getattr(row, name) for row in own for name in measures)] for recipe, own in by_recipe.items()),
    )

    header = ["Method", *(text for noise in noises for text in (noise_heading(noise), "Difference"))]
    cells = [
        [recipe, *(text for row in own for text in (accuracy_cell(row), difference_cell(row)))]
        for recipe, own in by_recipe.items()
    ]
    seeds = rows[0].seeds + rows[0].failed
    caption = [
        f"{title}. Accuracy in percent after the last epoch"
        + (f", as mean ± deviation over {seeds} seeds." if seeds > 1 else ", from one seed."),
        f"Differences are from {baseline}" + ", paired by seed, with their 95% t interval" * (seeds > 1) + ".",
        *(
            f"For {row.recipe} with {noise_heading(row.noise)}, held-out noisy labels chose {row.chosen}."
            for row in rows
            if row.chosen
        ),
        *(note.partition(" `--set")[0] for note in notes),
    ]
    write_text(out / "table.md", f"{markdown_table(header, cells)}\n\n{' '.join(caption)}\n")
    write_text(out / "table.tex", _latex(header, cells, " ".join(caption)))


def _latex(header: list[str], cells: list[list[str]], caption: str) -> str:
    def line(texts: list[str]) -> str:
        return "    " + " & ".join(text.translate(str.maketrans(LATEX)) for text in texts) + r" \\"

    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"  \centering",
        rf"  \caption{{{caption.translate(str.maketrans(LATEX))}}}",
        rf"  \begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
        r"    \toprule",
        line(header),
        r"    \midrule",
        *map(line, cells),
        r"    \bottomrule",
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _number(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _write_csv(target: Path, header: Sequence[str], lines: Iterable[Sequence[Any]]) -> None:
    def cell(value: Any) -> Any:
        return round(value, 3) if isinstance(value, float) else as_cell(value) if isinstance(value, str) else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *([*map(cell, line)] for line in lines)])
    write_text(target, text.getvalue())
