"""The whole path: read the photos, compute features, audit the set, train, and write the run folder."""

import os
import re
import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.hardware import choose_device, describe_hardware, memory_advice
from noisyzoo.core.steps import Steps
from noisyzoo.data.user.listing import Listing, Note, describe
from noisyzoo.data.user.photos import UserData, check_user_data, list_user_data
from noisyzoo.fitting.audit import audit_photos
from noisyzoo.fitting.audit_files import audit_results, label_warnings, write_audit
from noisyzoo.fitting.embedding import embed_photos, forecast_finetuning, may_be_mirrored
from noisyzoo.fitting.first_release import stopped_data, stopped_settings
from noisyzoo.fitting.learning import Learner
from noisyzoo.fitting.outcome import FitResult
from noisyzoo.fitting.plan import make_plan
from noisyzoo.fitting.request import Request
from noisyzoo.fitting.start import choose_start
from noisyzoo.runs.folder import RunFolder
from noisyzoo.runs.run import run_training
from noisyzoo.scoring.label_scores import check_size


@memory_advice()
def fit(
    data: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    model: str | os.PathLike[str] | None = None,
    image_size: int | None = None,
    strategy: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    overrides: Mapping[str, Any] | None = None,
    path_column: str | None = None,
    label_column: str | None = None,
    images: str | os.PathLike[str] | None = None,
    resume: bool = False,
    quiet: bool = False,
) -> FitResult:
    """Train a classifier on partly wrong labels, and find the wrong ones and the set's other faults.

    `data` is a folder, a table of paths and labels, a torch or Hugging Face data set, or a mapping of data sets by
    split. `model` is a timm name, a run folder or `hf-hub:ORG/NAME`. A head is trained on its frozen features; with
    a `strategy`, all of it is fine-tuned, and `overrides` change that as `--set` does.
    """
    started, steps, overrides = time.perf_counter(), Steps(quiet), overrides or {}
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise NoisyzooError("fit runs in one process. Start it without torchrun.")
    chosen_device = choose_device(None if device is None else str(device))
    listing = read_listing(data, steps, path_column=path_column, label_column=label_column, images=images)
    folder = RunFolder(Path(out) if out is not None else _default_folder(data))
    asked = {"model": model, "image_size": image_size, "method": strategy, "epochs": epochs, "seed": seed}
    request = Request.of(folder.state, listing, (asked, overrides))
    if folder.finished:
        if resume and request.was_finished:
            return FitResult(folder.path, folder.results())
        raise NoisyzooError(f"{folder.path} already holds a run. Choose another folder with --out.")
    folder.require_usable(resume=resume)
    stopped = stopped_settings(folder, asked, overrides)
    start = choose_start(stopped.model if stopped else model, image_size)
    if stopped:  # its record says how it trains
        strategy, overrides = None, {}
    count = len(listing.names)
    plan = make_plan(start, count, chosen_device, strategy=strategy, epochs=epochs, seed=seed, overrides=overrides)
    if plan.strategy:  # a misspelt option fails now, not after the features
        plan.finetuning(max(2, len({*listing.labels})), noise_rate=0.2, flip=True)

    photos = open_photos(listing, steps)
    work = "fine-tuning" if plan.strategy or stopped else "a classifier on its features"
    size, hardware = start.preprocessing.size, describe_hardware(chosen_device)
    steps.say(f"{start.settings.model} at {size} pixels, {work}, on {hardware}")
    backbone = start.backbone(len(photos.class_names), chosen_device)
    folder.path.mkdir(parents=True, exist_ok=True)  # a folder that cannot be made fails before the long part
    if plan.strategy:
        forecast_finetuning(backbone, plan.epochs * len(photos.scored), steps)

    features = embed_photos(backbone, photos, steps)
    steps.say("Auditing the photos")
    audit = audit_photos(photos, features, seed)
    _warn(label_warnings(audit))

    def report(results: dict[str, Any]) -> None:
        results |= audit_results(audit)
        write_audit(folder.path, audit, results)
        request.mark_finished()
        results["seconds"] = round(time.perf_counter() - started, 1)

    if stopped:
        data = stopped_data(photos, stopped)
        results = run_training(
            stopped, data, folder.path, device=chosen_device, resume=True, quiet=quiet, report_labels=report
        )
        return FitResult(folder.path, results)
    course = audit.course
    if plan.strategy:
        course = replace(course, flip=may_be_mirrored(backbone, audit.photos, features, steps))
    with folder.claim(resume=resume):
        course = request.settled(course)
    results = Learner(plan, audit, course, backbone, steps).run(folder.path, report)
    request.forget_course()
    return FitResult(folder.path, results)


def read_listing(data: Any, steps: Steps, **hints: Any) -> Listing:
    listing = list_user_data(data, **hints)
    check_size(len(listing.names), len({*listing.labels}))
    steps.say(describe(listing))
    return listing


def open_photos(listing: Listing, steps: Steps) -> UserData:
    photos = check_user_data(listing, track=lambda rows: steps.track(rows, len(listing.names), "Checking the photos"))
    _warn(photos.notes)
    return photos


def _warn(notes: Iterable[Note]) -> None:
    for note in notes:
        warnings.warn(note.brief(), stacklevel=4)


def _default_folder(data: Any) -> Path:
    name = Path(data).resolve().stem if isinstance(data, str | os.PathLike) else "dataset"
    return Path("runs") / ("fit_" + re.sub(r"[^\w-]+", "_", name))
