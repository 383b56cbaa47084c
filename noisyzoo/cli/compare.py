from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from noisyzoo.cli.options import (
    Assignments,
    Data,
    Device,
    Epochs,
    ImageFolder,
    LabelColumn,
    Model,
    PathColumn,
    Plugins,
    Protocol,
    SaveLabels,
    Subset,
    overrides_from,
)
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.noise_spec import names_a_file
from noisyzoo.core.plugins import load_plugins


def compare(
    recipes: Annotated[list[str], Argument(help="Recipes or quoted globs, each with any @KEY=VALUE of its own.")],
    seeds: Annotated[int, Option(min=1, metavar="N", help="Runs of each recipe.")] = 1,
    noise: Annotated[list[str] | None, Option(metavar="SPEC", help="Such as symmetric:0.4. Repeatable.")] = None,
    data: Data = None,
    out: Annotated[Path, Option(metavar="DIR", help="Holds the runs, tables and plots.")] = Path("runs/compare"),
    model: Model = None,
    protocol: Protocol = None,
    epochs: Epochs = None,
    subset: Subset = None,
    seed: Annotated[int | None, Option(metavar="N", help="The first seed. Default: 0.")] = None,
    device: Device = None,
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Runs that share the device at a time.")] = None,
    assignments: Assignments = None,
    sweep: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="Choose among these on held-out noisy labels. Repeatable.")
    ] = None,
    baseline: Annotated[str | None, Option(metavar="ROW", help="Default: cross-entropy, or the first row.")] = None,
    plugins: Plugins = None,
    save_labels: SaveLabels = False,
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    images: ImageFolder = None,
) -> None:
    """Compare recipes on the same labels, network and budget, under the first one's protocol."""
    from noisyzoo.recipes.compose import parse_sweeps
    from noisyzoo.reports.comparison_tables import comparison_table, sweep_table
    from noisyzoo.runs.comparison import run_comparison
    from noisyzoo.runs.many_runs import default_jobs
    from noisyzoo.runs.plan import Plan, entrants_of
    from noisyzoo.runs.source import Recipes

    load_plugins(plugins)
    flags = {"model": model, "protocol": protocol, "epochs": epochs, "subset": subset, "seed": seed}
    overrides = overrides_from(assignments, **flags, save_labels=save_labels or None)
    # `--noise A B` leaves B among the recipes.
    trailing = [
        word for word in recipes if noise and "@" not in word and (":" in word or word == "none" or names_a_file(word))
    ]
    entrants, swept = entrants_of([word for word in recipes if word not in trailing]), parse_sweeps(sweep or [])
    hints = {"path_column": path_column, "label_column": label_column, "images": images}
    known = Recipes([entrant.recipe for entrant in entrants], data, device, quiet=False, **hints)
    plan = Plan(entrants, known, overrides, [*(noise or []), *trailing], swept)
    outcome = run_comparison(plan, out, seeds=seeds, baseline=baseline, jobs=jobs or default_jobs(plan.first, device))
    if any(row.seeds for row in outcome.rows):
        if outcome.trials:
            print(f"\nThe sweep\n\n{sweep_table(outcome.trials)}")
        print(f"\n{outcome.title}\n\n{comparison_table(outcome.rows, outcome.baseline)}\n")
        for note in outcome.notes:
            print(f"Note: {note}")
        print(f"Wrote compare.csv, compare.png, table.md, table.csv, table.tex, curves.png and curves.pdf in {out}.")
    if outcome.failures:
        raise NoisyzooError(outcome.failures)
