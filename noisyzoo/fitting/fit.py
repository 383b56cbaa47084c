"""The whole path: read the photos, compute features, judge the labels, train, and write the run folder."""

import os
import re
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from noisyzoo.checkpoints.format import save_checkpoint
from noisyzoo.data.user.photos import UserData, check_user_data, list_user_data
from noisyzoo.errors import NoisyzooError
from noisyzoo.fitting.backbone import Backbone, load_backbone
from noisyzoo.fitting.features import Features, compute_features, layout_grid
from noisyzoo.fitting.holdout import with_holdout
from noisyzoo.fitting.last_stage import require_linear_classifier, train_last_stage
from noisyzoo.fitting.plan import Plan, make_plan
from noisyzoo.fitting.verdict import Verdict, judge_labels, write_verdict
from noisyzoo.runs.folder import RunFolder
from noisyzoo.runs.run import run_training
from noisyzoo.runtime.hardware import choose_device, describe_hardware, free_memory, memory_advice, versions
from noisyzoo.runtime.steps import Steps
from noisyzoo.scoring.label_scores import check_size
from noisyzoo.training.build import model_arguments

MAX_CACHE_BYTES = 1_500_000_000


@dataclass(frozen=True)
class FitResult:
    folder: Path
    """The run folder, which `noisyzoo.create_model` loads."""
    results: dict[str, Any]
    """The contents of its `results.json`."""


@memory_advice()
def fit(
    data: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    model: str | None = None,
    strategy: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
    quiet: bool = False,
) -> FitResult:
    """Train a classifier on partly wrong labels, and find the wrong ones.

    `data` is a folder of class folders, a CSV of paths and labels, a torch or Hugging Face data set, or a mapping
    of data sets by split. `model` is a timm name. On a CPU its last stage is trained; on a GPU, or with a
    `strategy`, all of it is. `overrides` and `resume` apply to the latter, as `--set` and `--resume` do.
    """
    started, steps = time.perf_counter(), Steps(quiet)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise NoisyzooError("fit runs in one process. Start it without torchrun.")
    chosen_device = choose_device(None if device is None else str(device))
    listing = list_user_data(data)
    count, num_labels = len(listing.names), len({*listing.labels})
    check_size(count, num_labels)
    plan = make_plan(
        count, chosen_device, model=model, strategy=strategy, epochs=epochs, seed=seed, overrides=overrides or {}
    )
    if plan.strategy:
        plan.finetuning(max(2, num_labels), 0.2, plan.views)  # a misspelt option fails now, not after the features
    folder = RunFolder(Path(out) if out is not None else _default_folder(data))
    _require_usable(folder, plan, resume)

    photos = check_user_data(listing, track=lambda rows: steps.track(rows, count, "Checking the photos"))
    photos = with_holdout(photos, seed)
    for note in photos.notes:
        warnings.warn(note.brief(), stacklevel=2)
    steps.say(_introduction(photos, plan, chosen_device))
    backbone = load_backbone(plan.start, len(photos.class_names), chosen_device)
    if not plan.strategy:
        require_linear_classifier(backbone, plan.start.model)
        plan = replace(plan, epochs=0) if backbone.stage is None else plan
    folder.path.mkdir(parents=True, exist_ok=True)  # a folder that cannot be made fails before the long part

    features = _all_features(backbone, photos, plan, steps)
    steps.say("Judging the labels")
    verdict = judge_labels(photos, features)
    for note in verdict.notes:
        warnings.warn(note.brief(), stacklevel=2)

    def add_verdict(results: dict[str, Any]) -> None:
        results |= verdict.results()
        write_verdict(folder.path, photos, verdict, results)
        results["seconds"] = round(time.perf_counter() - started, 1)

    if plan.strategy:
        del backbone, features
        settings = plan.finetuning(len(photos.class_names), verdict.training_noise_rate, verdict.views)
        images = photos.image_data(settings.resize or settings.image_size)
        results = run_training(
            settings, images, folder.path, device=chosen_device, resume=resume, quiet=quiet, report_labels=add_verdict
        )
        return FitResult(folder.path, results)

    results, history = _train_on_features(backbone, photos, features, verdict, plan, steps)
    with folder.claim():
        save_checkpoint(
            folder.path,
            backbone.network,
            class_names=photos.class_names,
            preprocessing=backbone.preprocessing,
            recipe=plan.last_stage_recipe(verdict.views),
            model_args=model_arguments(plan.start),
            grey_range=photos.grey_range,
        )
        add_verdict(results)
        folder.finish(results, history)
    return FitResult(folder.path, results)


def _default_folder(data: Any) -> Path:
    name = Path(data).resolve().stem if isinstance(data, str | os.PathLike) else "dataset"
    return Path("runs") / ("fit_" + re.sub(r"[^\w-]+", "_", name))


def _require_usable(folder: RunFolder, plan: Plan, resume: bool) -> None:
    if folder.finished or (folder.state.is_dir() and not plan.strategy):
        raise NoisyzooError(f"{folder.path} already holds a run. Choose another folder with --out.")
    folder.require_usable(resume=resume)


def _introduction(photos: UserData, plan: Plan, device: torch.device) -> str:
    sizes = {"to train on": photos.train, "held out": photos.holdout, "to test on": photos.test}
    counts = ", ".join(f"{len(rows):,} {use}" for use, rows in sizes.items() if len(rows))
    work = f"fine-tuning with {plan.strategy}" if plan.strategy else "training its last stage"
    return f"{len(photos.class_names):,} classes; {counts}\n{plan.start.model}, {work}, on {describe_hardware(device)}"


def _all_features(backbone: Backbone, photos: UserData, plan: Plan, steps: Steps) -> dict[str, Features]:
    wanted = {"train": (photos.train, plan.views), "holdout": (photos.holdout, plan.views)}
    if not plan.strategy:
        wanted["test"] = (photos.test, 1)
    count = sum(len(rows) * views for rows, views in wanted.values())
    fits = count * backbone.activation_bytes <= min(MAX_CACHE_BYTES, free_memory(torch.device("cpu")) // 3)
    cache = fits and not plan.strategy and plan.epochs > 0
    return {
        name: compute_features(
            backbone,
            photos.split(rows, backbone.preprocessing.resize),
            steps,
            f"Computing {name} features",
            views=views,
            grid=layout_grid(backbone, count),
            cache=cache,
            exact=name != "train",
        )
        for name, (rows, views) in wanted.items()
        if len(rows)
    }


def _train_on_features(
    backbone: Backbone,
    photos: UserData,
    features: Mapping[str, Features],
    verdict: Verdict,
    plan: Plan,
    steps: Steps,
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    splits = {name: photos.split(getattr(photos, name), backbone.preprocessing.resize) for name in features}
    history = train_last_stage(
        backbone,
        splits,
        features,
        verdict.targets,
        steps,
        views=verdict.views,
        epochs=plan.epochs,
        seed=plan.start.seed,
    )
    results = {"recipe": plan.last_stage_recipe(verdict.views)["name"]}
    results |= {key: value for key, value in history[-1].items() if key.endswith("accuracy")}
    if "test_accuracy" in results:
        results["test_accuracy_last10"] = round(fmean(line["test_accuracy"] for line in history[-10:]), 4)
    results |= {
        "accuracy_of": "one network",
        "train_samples": len(photos.train),
        "data_sha256": splits["train"].fingerprint(),
        "hardware": describe_hardware(backbone.device),
        "precision": "float32",
        "versions": versions(),
    }
    return results, history
