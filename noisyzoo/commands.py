"""`train`, `compare` and `evaluate` as functions. They take what the commands of the same names take."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noisyzoo.checkpoints.locate import recorded_accuracy
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.hardware import choose_device
from noisyzoo.core.options import in_range
from noisyzoo.core.plugins import Plugin, load_plugins
from noisyzoo.inference.predictor import Predictor
from noisyzoo.recipes.compose import with_flags
from noisyzoo.recipes.factory import trained_folder
from noisyzoo.reports.scores import draw_confusion, score_logits
from noisyzoo.runs.comparison import run_comparison
from noisyzoo.runs.plan import Plan, entrants_of
from noisyzoo.runs.run import run_benchmark
from noisyzoo.runs.source import Recipes

if TYPE_CHECKING:
    import pandas

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class TrainResult:
    folder: Path
    """The run folder, which `noisyzoo.create_model` loads."""
    results: dict[str, Any]
    """The contents of its `results.json`."""

    @property
    def test_accuracy(self) -> float | None:
        return self.results.get("test_accuracy")


@dataclass(frozen=True)
class Evaluation:
    """The figures are in percent."""

    images: int
    test_accuracy: float
    top5_accuracy: float
    calibration_error: float
    class_accuracy: dict[str, float]
    recorded_accuracy: float | None


def train(
    recipe: str,
    *,
    data: Any = None,
    out: Location | None = None,
    noise: Location | None = None,
    model: str | None = None,
    protocol: str | None = None,
    epochs: int | None = None,
    subset: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    resume: bool = False,
    overrides: Mapping[str, Any] | None = None,
    plugins: Plugin | Sequence[Plugin] = (),
    path_column: str | None = None,
    label_column: str | None = None,
    images: Location | None = None,
    quiet: bool = False,
) -> TrainResult:
    """Train `<method>_<benchmark>`, or a method alone on `data`, which is anything that `fit` reads.

    `overrides` holds what `--set` takes.
    """
    load_plugins(plugins)
    hints = {"path_column": path_column, "label_column": label_column, "images": images}
    recipes = Recipes([recipe], data, device, quiet=quiet, **hints)
    flags = {"noise": noise, "model": model, "protocol": protocol, "epochs": epochs, "subset": subset, "seed": seed}
    settings = recipes.settings(recipe, with_flags(overrides or {}, **flags))
    folder = Path("runs", settings.name) if out is None else Path(out)
    results = run_benchmark(settings, folder, data_root=recipes.source, device=device, resume=resume, quiet=quiet)
    return TrainResult(folder, results)


def compare(
    recipes: str | Sequence[str],
    *,
    data: Any = None,
    out: Location = "runs/compare",
    noise: Location | Sequence[Location] = (),
    seeds: int = 1,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    baseline: str | None = None,
    model: str | None = None,
    protocol: str | None = None,
    epochs: int | None = None,
    subset: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    jobs: int = 1,
    overrides: Mapping[str, Any] | None = None,
    plugins: Plugin | Sequence[Plugin] = (),
    path_column: str | None = None,
    label_column: str | None = None,
    images: Location | None = None,
    quiet: bool = False,
) -> "pandas.DataFrame":
    """Run recipes on the same labels, network and budget. The tables and plots go to `out`.

    The result has the rows of `compare.csv`. Its `attrs` hold the `notes`, and the `trials` of a sweep.
    A run that fails is counted in the column `failed`, with a warning.
    """
    import pandas

    load_plugins(plugins)
    entrants = entrants_of([recipes] if isinstance(recipes, str) else recipes)
    hints = {"path_column": path_column, "label_column": label_column, "images": images}
    plan = Plan(
        entrants,
        Recipes([entrant.recipe for entrant in entrants], data, device, quiet=quiet, **hints),
        with_flags(overrides or {}, model=model, protocol=protocol, epochs=epochs, subset=subset, seed=seed),
        [os.fspath(each) for each in ([noise] if isinstance(noise, str | os.PathLike) else noise)],
        sweep,
    )
    seeds, jobs = in_range("seeds", seeds, 1), in_range("jobs", jobs, 1)
    comparison = run_comparison(plan, Path(out), seeds=seeds, baseline=baseline, jobs=jobs)
    if not any(row.seeds for row in comparison.rows):
        raise NoisyzooError(comparison.failures)
    if comparison.failures:
        warnings.warn(comparison.failures, stacklevel=2)
    table = pandas.DataFrame(comparison.rows)
    table.attrs = {"notes": comparison.notes, "trials": [*map(asdict, comparison.trials)]}
    return table


def evaluate(
    checkpoint: Location,
    *,
    data: Location | None = None,
    plot: Location | None = None,
    device: str | None = None,
    plugins: Plugin | Sequence[Plugin] = (),
    path_column: str | None = None,
    label_column: str | None = None,
    images: Location | None = None,
) -> Evaluation:
    """Measure a recipe's weights, a run folder or `hf-hub:ORG/NAME` on its test set. `plot` gets the confusions."""
    if plot and not (Path(plot).suffix.lower() in (".png", ".pdf", ".svg") and Path(plot).parent.is_dir()):
        raise NoisyzooError(f"--plot needs a .png, .pdf or .svg file in a folder that exists, not {plot}.")
    load_plugins(plugins)
    folder = trained_folder(checkpoint)
    predictor = Predictor(folder, choose_device(device))
    hints = {"path_column": path_column, "label_column": label_column, "images": images}
    test = predictor.test_set(None if data is None else Path(data), **hints)
    scores, predicted = score_logits(predictor.logits(test.images), test.labels, predictor.class_names)
    if plot:
        draw_confusion(test.labels, predicted, predictor.class_names, Path(plot))
    return Evaluation(**scores, recorded_accuracy=recorded_accuracy(folder))
