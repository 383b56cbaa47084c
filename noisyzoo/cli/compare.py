from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from noisyzoo.cli.options import Assignments, Data, Device, Epochs, Model, Protocol, Subset, overrides_from
from noisyzoo.errors import NoisyzooError


def compare(
    recipes: Annotated[list[str], Argument(help="Recipes or quoted globs. All follow the first one's protocol.")],
    seeds: Annotated[int, Option(min=1, metavar="N", help="Runs of each recipe.")] = 1,
    noise: Annotated[list[str] | None, Option(metavar="SPEC", help="Such as symmetric:0.4. Repeatable.")] = None,
    data: Data = None,
    out: Annotated[Path, Option(metavar="DIR", help="Holds the runs, compare.csv and compare.png.")] = Path(
        "runs/compare"
    ),
    model: Model = None,
    protocol: Protocol = None,
    epochs: Epochs = None,
    subset: Subset = None,
    seed: Annotated[int | None, Option(metavar="N", help="The first seed. Default: 0.")] = None,
    device: Device = None,
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Runs that share the device at a time.")] = None,
    assignments: Assignments = None,
) -> None:
    """Compare recipes on the same labels, network and budget."""
    from noisyzoo.reports.comparison import comparison_table, write_comparison
    from noisyzoo.runs.comparison import folders_of, mismatches, plan, summarize
    from noisyzoo.runs.many_runs import default_jobs, run_all

    overrides = overrides_from(assignments, model=model, protocol=protocol, epochs=epochs, subset=subset, seed=seed)
    # `--noise A B` leaves B among the recipes, whose names never hold a colon.
    trailing = [word for word in recipes if noise and (":" in word or word == "none")]
    names = [word for word in recipes if word not in trailing]
    if not names:
        raise NoisyzooError("Name at least one recipe.")
    runs = plan(names, overrides, [*(noise or []), *trailing], seeds)
    first = runs[0]
    outcomes = run_all(
        folders_of(runs, out, data), data_root=data, device=device, jobs=jobs or default_jobs(first, device)
    )
    finished = [(run, outcome) for run, outcome in zip(runs, outcomes, strict=True) if isinstance(outcome, dict)]
    if finished:
        rows, title = summarize(finished), f"Protocol {first.protocol}: {first.model}, {first.epochs} epochs"
        write_comparison(rows, title, out)
        print(f"\n{title}\n\n{comparison_table(rows)}\n")
        for note in mismatches(finished):
            print(f"Note: {note}")
        print(f"Wrote {out / 'compare.csv'} and {out / 'compare.png'}.")
    failures: dict[str, set[str]] = {}
    for run, outcome in zip(runs, outcomes, strict=True):
        if not isinstance(outcome, dict):
            failures.setdefault(str(outcome), set()).add(run.name)
    if failures:
        raise NoisyzooError("\n".join(f"{', '.join(sorted(who))}: {cause}" for cause, who in failures.items()))
