"""Several recipes on the same labels, network and budget: run them, and sum them up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from scipy.stats import t as student

from noisyzoo.core.errors import NoisyzooError, unknown_name
from noisyzoo.recipes.published import published_for
from noisyzoo.reports.comparison import Row, Trial, draw_comparison
from noisyzoo.reports.comparison_tables import write_tables
from noisyzoo.runs.differences import differences
from noisyzoo.runs.folder import RunFolder
from noisyzoo.runs.many_runs import Outcome, run_all
from noisyzoo.runs.plan import Entry, Plan, folder_name
from noisyzoo.runs.prepare import load_data

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Finished:
    entry: Entry
    folder: Path
    outcome: Outcome

    @property
    def results(self) -> dict[str, Any]:
        return self.outcome if isinstance(self.outcome, dict) else {}


@dataclass(frozen=True)
class Comparison:
    title: str
    baseline: str
    rows: list[Row]
    trials: list[Trial]
    notes: list[str]
    failures: str  # a line for each cause


def run_comparison(plan: Plan, out: Path, *, seeds: int, baseline: str | None, jobs: int) -> Comparison:
    baseline, first, recipes = _baseline(plan, baseline), plan.first, plan.recipes
    plan.runs(seeds), plan.trials()  # every setting is checked before any work
    data = load_data(first, recipes.source).fingerprint()

    def finish(entries: list[Entry]) -> list[Finished]:
        folders = [out / folder_name(entry.settings, data) for entry in entries]
        distinct = {folder: entry.settings for entry, folder in zip(entries, folders, strict=True)}
        runs = [(settings, folder) for folder, settings in distinct.items()]
        outcomes = run_all(runs, data_root=recipes.source, device=recipes.device, jobs=jobs, quiet=recipes.steps.quiet)
        by_folder = dict(zip(distinct, outcomes, strict=True))
        return [Finished(entry, folder, by_folder[folder]) for entry, folder in zip(entries, folders, strict=True)]

    tried = _grouped(finish(plan.trials()))
    winners = {key: max(group, key=lambda run: run.results.get("holdout_accuracy", -1)) for key, group in tried.items()}
    trials = [
        Trial(*key, _spelt(run.entry), run.results.get("holdout_accuracy"), run is winners[key])
        for key, group in tried.items()
        for run in group
    ]
    finished = finish(plan.runs(seeds, {key: run.entry.swept for key, run in winners.items()}))
    groups, done = _grouped(finished), [run for run in finished if run.results]
    measure = "test_accuracy" if any("test_accuracy" in run.results for run in done) else "holdout_accuracy"
    rows = [
        _row(group, groups[baseline, noise] if label != baseline else [], measure)
        for (label, noise), group in groups.items()
    ]
    notes = differences([(run.entry, run.results) for run in done], plan.overrides)
    notes += ["There is no test set, so accuracy is measured on held-out noisy labels."] * (measure != "test_accuracy")
    title = f"Protocol {first.protocol}: {'a head on ' * first.frozen}{first.model}, {first.epochs} epochs"
    if done:
        write_tables(rows, trials, title, baseline, notes, out)
        curves = {key: _curve(group, measure) for key, group in groups.items()}
        draw_comparison(rows, curves, title, "Test" if measure == "test_accuracy" else "Held-out", out)
    failed = [run for group in (*tried.values(), finished) for run in group if not run.results]
    return Comparison(title, baseline, rows, trials, notes if done else [], _causes(failed))


def paired_difference(values: dict[int, float], baseline: dict[int, float]) -> tuple[float | None, float | None]:
    """The mean over the seeds that both have, which share their labels, and half the width of its t interval."""
    gaps = [values[seed] - baseline[seed] for seed in values if seed in baseline]
    if len(gaps) < 2:
        return (gaps[0] if gaps else None), None
    return fmean(gaps), float(student.ppf((1 + CONFIDENCE) / 2, len(gaps) - 1)) * stdev(gaps) / math.sqrt(len(gaps))


def _baseline(plan: Plan, asked: str | None) -> str:
    """By default cross-entropy, or else the first row."""
    for key in ("label", "method"):
        if found := [entrant.label for entrant in plan.entrants if getattr(entrant, key) == (asked or "ce")]:
            if asked and len(found) > 1:
                raise NoisyzooError(f"--baseline {asked} could be any of {', '.join(found)}. Name one.")
            return found[0]
    if asked:
        raise unknown_name("baseline", asked, [entrant.label for entrant in plan.entrants])
    return plan.entrants[0].label


def _grouped(runs: Sequence[Finished]) -> dict[tuple[str, str], list[Finished]]:
    groups: dict[tuple[str, str], list[Finished]] = {}
    for run in runs:
        groups.setdefault((run.entry.label, run.entry.settings.noise), []).append(run)
    return groups


def _spelt(entry: Entry) -> str:
    return " ".join(f"{key}={value}" for key, value in entry.swept.items())


def _row(group: list[Finished], baseline: list[Finished], measure: str) -> Row:
    def by_seed(runs: list[Finished], key: str) -> dict[int, float]:
        return {run.entry.settings.seed: run.results[key] for run in runs if key in run.results}

    def mean_of(key: str) -> float | None:
        return fmean(values.values()) if (values := by_seed(group, key)) else None

    entry, accuracies = group[0].entry, by_seed(group, measure)
    paper = published_for(entry.settings)
    difference, margin = paired_difference(accuracies, by_seed(baseline, measure))
    return Row(
        recipe=entry.label,
        noise=entry.settings.noise,
        seeds=len(accuracies),
        accuracy=mean_of(measure),
        deviation=stdev(accuracies.values()) if len(accuracies) > 1 else None,
        accuracy_last10=mean_of("test_accuracy_last10"),
        seconds=mean_of("seconds"),
        published=paper.figure if paper else "",
        published_in=paper.source if paper else "",
        difference=difference,
        difference_margin=margin,
        failed=len(group) - len(accuracies),
        chosen=_spelt(entry),
    )


def _curve(group: list[Finished], measure: str) -> list[float]:
    histories = [RunFolder(run.folder).history() for run in group if run.results]
    return [fmean(line[measure] for line in lines) for lines in zip(*histories, strict=True)]


def _causes(failed: list[Finished]) -> str:
    causes: dict[str, set[str]] = {}
    for run in failed:
        causes.setdefault(str(run.outcome), set()).add(f"{run.entry.label} {_spelt(run.entry)}".strip())
    return "\n".join(f"{', '.join(sorted(who))}: {cause}" for cause, who in causes.items())
