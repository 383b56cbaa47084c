"""Several recipes on the same labels, network and budget: run them, and sum them up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from scipy.stats import t as student

from noisyzoo.core.errors import NoisyzooError, unknown_name
from noisyzoo.recipes import CUSTOM
from noisyzoo.recipes.authors import AUTHORS
from noisyzoo.recipes.published import published_for
from noisyzoo.reports.comparison import Comparison, Row, Trial
from noisyzoo.reports.comparison_tables import write_comparison
from noisyzoo.runs.differences import UNLIKE_THE_PAPER, differences
from noisyzoo.runs.folder import RunFolder
from noisyzoo.runs.many_runs import Outcome, run_all
from noisyzoo.runs.noisy_labels import NOISY_LABELS
from noisyzoo.runs.plan import Entry, Plan, folder_name
from noisyzoo.runs.run import run
from noisyzoo.runs.spec import RunSpec

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Finished:
    entry: Entry
    folder: Path
    outcome: Outcome

    @property
    def results(self) -> dict[str, Any]:
        return self.outcome if isinstance(self.outcome, dict) else {}


def run_comparison(plan: Plan, out: Path, *, seeds: int, baseline: str | None, jobs: int) -> Comparison:
    baseline, first, source = _baseline(plan, baseline), plan.first, plan.source
    plan.runs(seeds), plan.trials()  # every setting is checked before any work
    if source.dataset == CUSTOM and not any(map(len, source.stages(first).cut[1:])):
        raise NoisyzooError(
            "There is nothing to compare on: the photos have no test split, and too few to hold any out."
        )

    def finish(entries: list[Entry]) -> list[Finished]:
        specs = [RunSpec.of(entry.settings, source.photos.digest) for entry in entries]
        named = {folder_name(spec): spec for spec in specs}
        tasks = {
            name: partial(run, source, spec.settings, out / name, resume=True, identity=spec.identity)
            for name, spec in named.items()
            if not RunFolder(out / name).finished
            or (spec.settings.save_labels and not (out / name / NOISY_LABELS).is_file())
        }
        if len(tasks) < len(named):
            source.steps.say(f"{len(named) - len(tasks)} of {len(named)} runs are finished already.")
        outcomes = dict(run_all(tasks, source.steps, jobs=jobs, needing=[spec.settings for spec in specs]))
        return [
            Finished(entry, out / name, outcomes.get(name) or RunFolder(out / name).results())
            for entry, name in zip(entries, map(folder_name, specs), strict=True)
        ]

    tried = _grouped(finish(plan.trials()))
    winners = {
        key: max(group, key=lambda each: each.results.get("holdout_accuracy", -1)) for key, group in tried.items()
    }
    trials = [
        Trial(*key, _spelt(each.entry), each.results.get("holdout_accuracy"), each is winners[key])
        for key, group in tried.items()
        for each in group
    ]
    finished = finish(plan.runs(seeds, {key: each.entry.swept for key, each in winners.items()}))
    groups, done = _grouped(finished), [each for each in finished if each.results]
    measure = "test_accuracy" if any("test_accuracy" in each.results for each in done) else "holdout_accuracy"
    rows = [
        _row(group, groups.get((baseline, noise), []) if label != baseline else [], measure)
        for (label, noise), group in groups.items()
    ]
    notes = differences([(each.entry, each.results) for each in done], plan.overrides)
    notes += ["There is no test set, so accuracy is the agreement with held-out labels, which may be wrong."] * (
        measure != "test_accuracy"
    )
    protocols, models, epochs = (
        " or ".join(map(str, sorted({getattr(each.entry.settings, key) for each in finished})))
        for key in ("protocol", "model", "epochs")
    )
    title = f"Protocol {protocols}: {'a head on ' * first.frozen}{models}, {epochs} epochs"
    title = "Each method under its authors' protocol" if first.protocol == AUTHORS else title
    title += " (not the paper's settings)" * any(note.startswith(UNLIKE_THE_PAPER) for note in notes)
    failed = [each for group in (*tried.values(), finished) for each in group if not each.results]
    if not done:
        raise NoisyzooError(_causes(failed))
    comparison = Comparison(title, baseline, rows, trials, notes, _causes(failed))
    curves = {key: _curve(group, measure) for key, group in groups.items()}
    write_comparison(comparison, curves, "Test" if measure == "test_accuracy" else "Held-out", out)
    return comparison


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
    for each in runs:
        groups.setdefault((each.entry.label, each.entry.settings.noise), []).append(each)
    return groups


def _spelt(entry: Entry) -> str:
    return " ".join(f"{key}={value}" for key, value in entry.swept.items())


def _row(group: list[Finished], baseline: list[Finished], measure: str) -> Row:
    def by_seed(runs: list[Finished], key: str) -> dict[int, float]:
        return {each.entry.settings.seed: each.results[key] for each in runs if key in each.results}

    def mean_of(key: str) -> float | None:
        return fmean(values.values()) if (values := by_seed(group, key)) else None

    entry, accuracies = group[0].entry, by_seed(group, measure)
    paper = entry.cited or published_for(entry.settings)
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
    histories = [RunFolder(each.folder).history() for each in group if each.results]
    return [fmean(line[measure] for line in lines) for lines in zip(*histories, strict=True)]


def _causes(failed: list[Finished]) -> str:
    causes: dict[str, set[str]] = {}
    for each in failed:
        causes.setdefault(str(each.outcome), set()).add(f"{each.entry.label} {_spelt(each.entry)}".strip())
    return "\n".join(f"{', '.join(sorted(who))}: {cause}" for cause, who in causes.items())
