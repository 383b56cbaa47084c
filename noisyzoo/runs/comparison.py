"""Several recipes on the same labels, network and budget."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from noisyzoo.data.benchmarks import load_benchmark
from noisyzoo.errors import NoisyzooError, unknown_name
from noisyzoo.recipes import expand_names, get_recipe, split_name
from noisyzoo.recipes.compose import SETTABLE
from noisyzoo.recipes.protocols import PROTOCOLS
from noisyzoo.recipes.published import published_for
from noisyzoo.reports.comparison import Row
from noisyzoo.runs.source_digest import source_digest
from noisyzoo.settings import INCIDENTAL, Settings
from noisyzoo.strategies import method_class, method_options

BUDGET = ("model", "epochs", "batch_size", "lr", "weight_decay", "clip_grad", "weight_average")


def plan(patterns: Sequence[str], overrides: Mapping[str, Any], noises: Sequence[str], seeds: int) -> list[Settings]:
    """Every run, under the first recipe's protocol. A method's option goes to the methods that have it."""
    names = expand_names(patterns)
    methods, datasets = zip(*map(split_name, names), strict=True)
    if len(set(datasets)) > 1:
        raise NoisyzooError(f"Compare recipes of one benchmark, not of {' and '.join(sorted(set(datasets)))}.")
    every_option = {
        key for method in methods for option in method_options(method) for key in (option, f"{method}.{option}")
    }
    for key in overrides:
        if key.removeprefix("recipe.") not in SETTABLE and key not in every_option and not key.startswith("model."):
            raise unknown_name("setting", key, {*SETTABLE, *every_option})

    def own(method: str, **shared: Any) -> dict[str, Any]:
        foreign = every_option - SETTABLE.keys()
        foreign -= {key for option in method_options(method) for key in (option, f"{method}.{option}")}
        kept = {key: value for key, value in overrides.items() if key not in foreign}
        return kept | {f"recipe.{name}": value for name, value in shared.items()}

    first = get_recipe(names[0], own(methods[0], **({"noise": noises[0]} if noises else {})))
    runs = [
        get_recipe(name, own(method, protocol=first.protocol, noise=noise, seed=first.seed + offset))
        for noise in noises or [first.noise]
        for name, method in zip(names, methods, strict=True)
        for offset in range(seeds)
    ]
    return list({(run.name, run.noise, run.seed): run for run in runs}.values())


def folders_of(runs: Sequence[Settings], out: Path, data_root: Path | None) -> list[tuple[Settings, Path]]:
    """Each name ends in a digest of the settings, the data and the method's code: a run is reused for those alone."""
    data = load_benchmark(runs[0].dataset, data_root).fingerprint()
    return [(settings, out / folder_name(settings, data)) for settings in runs]


def folder_name(settings: Settings, data_fingerprint: str) -> str:
    defaults = Settings().to_json()
    deciding = {key: value for key, value in settings.to_json().items() if value != defaults[key]}
    text = json.dumps({key: value for key, value in deciding.items() if key not in INCIDENTAL}, sort_keys=True)
    digest = hashlib.sha256((text + data_fingerprint + source_digest(method_class(settings.method))).encode())
    return f"{settings.name}_{re.sub('[:,]', '-', settings.noise)}_seed{settings.seed}_{digest.hexdigest()[:8]}"


def summarize(finished: Sequence[tuple[Settings, dict[str, Any]]]) -> list[Row]:
    groups: dict[tuple[str, str], list[tuple[Settings, dict[str, Any]]]] = {}
    for settings, results in finished:
        groups.setdefault((settings.noise, settings.name), []).append((settings, results))
    rows = []
    for (noise, name), group in groups.items():
        accuracies, last_ten, seconds = (
            [results[key] for _, results in group] for key in ("test_accuracy", "test_accuracy_last10", "seconds")
        )
        deviation = stdev(accuracies) if len(group) > 1 else None
        paper = published_for(group[0][0])
        published = (paper.figure, paper.source) if paper else ("", "")
        rows.append(
            Row(name, noise, len(group), fmean(accuracies), deviation, fmean(last_ten), fmean(seconds), *published)
        )
    return rows


def mismatches(finished: Sequence[tuple[Settings, dict[str, Any]]]) -> list[str]:
    """Whatever the runs do not share, although a fair comparison would."""
    notes = []
    unshared = [key for key in BUDGET if len({getattr(settings, key) for settings, _ in finished}) > 1]
    labels: dict[tuple[str, int], str] = {}
    for settings, results in finished:
        usual = vars(PROTOCOLS[settings.dataset][settings.protocol])
        if own := [f"{key}={getattr(settings, key)}" for key in unshared if getattr(settings, key) != usual[key]]:
            notes.append(f"{settings.name} has {', '.join(own)}, as its method requires.")
        if labels.setdefault((settings.noise, settings.seed), results["data_sha256"]) != results["data_sha256"]:
            notes.append(f"{settings.name} with seed {settings.seed} was trained on other images or labels.")
    if len(machines := {results["hardware"] for _, results in finished}) > 1:
        notes.append(f"The seconds come from different hardware: {'; '.join(sorted(machines))}.")
    return list(dict.fromkeys(notes))
