"""A training run with its folder: start or resume, keep it resumable, and write what it made."""

import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from noisyzoo.checkpoints.format import save_checkpoint
from noisyzoo.data.dataset import ImageData
from noisyzoo.errors import Interrupted
from noisyzoo.files import write_json
from noisyzoo.reports.diagnostics import draw_diagnostics
from noisyzoo.reports.labels import write_labels
from noisyzoo.reports.selection import detection_metrics
from noisyzoo.runtime.processes import world_size
from noisyzoo.training.build import model_arguments
from noisyzoo.runtime.processes import any_process
from noisyzoo.runtime.processes import from_leader
from noisyzoo.runtime.processes import is_leader
from noisyzoo.runtime.processes import process_group
from noisyzoo.runtime.hardware import choose_device
from noisyzoo.runtime.hardware import describe_hardware
from noisyzoo.runtime.hardware import memory_advice
from noisyzoo.runtime.hardware import versions
from noisyzoo.runs.prepare import NOISE_MATRIX
from noisyzoo.runs.prepare import prepare_benchmark
from noisyzoo.runs.progress import RunProgress
from noisyzoo.runs.resume import SavedState
from noisyzoo.runtime.signals import stop_requests
from noisyzoo.runs.folder import RunFolder
from noisyzoo.settings import Settings
from noisyzoo.training.trainer import Trainer

STEPS_BETWEEN_STOP_VOTES = 16


def run_benchmark(
    settings: Settings,
    out: Path,
    *,
    data_root: Path | None = None,
    device: str | None = None,
    resume: bool = False,
    quiet: bool = False,
    before_training: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """Train on the benchmark that the settings name. With `resume`, a finished run just gives its results."""
    folder = RunFolder(out)

    def earlier_results() -> dict[str, Any] | None:
        folder.require_usable(resume=resume)
        SavedState(folder.state).require_same_run(settings)
        return folder.results() if folder.finished else None

    with process_group(choose_device(device)) as own_device:
        if results := from_leader(earlier_results):
            return results
        data, matrix = prepare_benchmark(settings, data_root, own_device, out)
        from_leader(before_training)
        return run_training(settings, data, out, device=own_device, resume=resume, quiet=quiet, noise_matrix=matrix)


@memory_advice()
def run_training(
    settings: Settings,
    data: ImageData,
    out: Path,
    *,
    device: torch.device,
    resume: bool = False,
    quiet: bool = False,
    noise_matrix: np.ndarray | None = None,
    amend: Callable[[dict[str, Any]], None] = lambda results: None,
) -> dict[str, Any]:
    """Train on any images, write the run folder, and return its results, which `amend` may add to beforehand."""
    folder, quiet = RunFolder(out), quiet or not is_leader()
    saved = SavedState(folder.state)
    trainer = Trainer(settings, data, device)
    counts = torch.bincount(data.train.labels, minlength=len(data.class_names)).tolist()
    if absent := [name for name, count in zip(data.class_names, counts, strict=True) if not count]:
        warnings.warn(f"No training image has the label {', '.join(map(repr, absent))}.", stacklevel=2)

    with ExitStack() as held:

        def open_folder() -> dict[str, Any] | None:
            held.enter_context(folder.claim(resume=resume))
            snapshot = saved.open(settings, data.train.fingerprint())
            if noise_matrix is not None:
                write_json(out / NOISE_MATRIX, noise_matrix.tolist())
            folder.write_metrics(snapshot["position"]["history"] if snapshot else [])
            return snapshot

        if snapshot := from_leader(open_folder):
            trainer.load_state_dict(snapshot)
        if not quiet:
            print(_introduction(trainer), file=sys.stderr, flush=True)
        _train_resumably(trainer, folder, saved, quiet)
        results = from_leader(lambda: _write_outcome(trainer, folder, amend))
        from_leader(lambda: saved.snapshot.unlink(missing_ok=True))
        return results


def _train_resumably(trainer: Trainer, folder: RunFolder, saved: SavedState, quiet: bool) -> None:
    with stop_requests() as signals, RunProgress(trainer.settings.epochs, trainer.position, quiet=quiet) as progress:
        for at in trainer.train():
            progress.show(at)
            if at.step == 0 and is_leader():
                folder.append_metrics(at.history[-1])
            stop = bool(signals)
            if world_size() > 1:
                stop = at.step % STEPS_BETWEEN_STOP_VOTES == 0 and any_process(stop, trainer.device)
            if is_leader() and (stop or saved.due) and trainer.eager.loss_sum.isfinite():
                saved.save(trainer.state_dict())
            if stop:
                from_leader(lambda: None)  # torchrun ends all processes once one exits
                raise Interrupted(signals[0] if signals else signal.SIGTERM)


def _introduction(trainer: Trainer) -> str:
    settings, train = trainer.settings, trainer.data.train
    noise = "" if settings.noise == "none" else f", {settings.noise} noise"
    if noise and train.true_labels is not None:
        noise += f" ({float((train.labels != train.true_labels).float().mean()):.1%} wrong)"
    path = [describe_hardware(trainer.device), str(trainer.precision).removeprefix("torch.")]
    path += ["compiled"] * trainer.compiled + ["CUDA graph"] * trainer.graphed
    path += [f"{world_size()} processes"] * (world_size() > 1)
    options = ", ".join(f"{name}={value}" for name, value in settings.options.items())
    lines = [
        f"{settings.name}: {len(train):,} images{noise}, seed {settings.seed}",
        f"  protocol {settings.protocol}: {settings.model}, {settings.epochs} epochs, "
        f"batch {settings.batch_size}, {settings.optimizer} at {settings.lr:g}",
        f"  {settings.method}: {options}" if options else "",
        f"  on {', '.join(path)}",
        f"  resuming in epoch {trainer.position.epoch + 1}" if trainer.position.epoch or trainer.position.step else "",
    ]
    return "\n".join(filter(None, lines))


def _write_outcome(trainer: Trainer, folder: RunFolder, amend: Callable[[dict[str, Any]], None]) -> dict[str, Any]:
    settings, data, history = trainer.settings, trainer.data, trainer.position.history
    save_checkpoint(
        folder.path,
        trainer.results_of[0],
        class_names=data.class_names,
        preprocessing=trainer.preprocessing,
        recipe=settings.to_json(),
        model_args=model_arguments(settings),
    )
    suggested, scores = trainer.label_scores()
    write_labels(
        folder.path / "labels.csv",
        data.train.names,
        data.class_names,
        given=data.train.labels,
        suggested=suggested,
        scores=scores,
        suspect=scores > 0.5,
    )
    if settings.diagnostics:
        draw_diagnostics(trainer.strategy.diagnostic(trainer.labels), data.train, folder.path / "diagnostics.png")

    carried = ("test_accuracy", "holdout_accuracy", "estimated_noise")
    results = {"recipe": settings.name} | {key: history[-1][key] for key in carried if key in history[-1]}
    if "test_accuracy" in results:
        results["test_accuracy_last10"] = round(fmean(line["test_accuracy"] for line in history[-10:]), 4)
    accuracy_of = "one network" if len(trainer.networks) == 1 else f"the first of {len(trainer.networks)} networks"
    results |= detection_metrics(scores, data.train) | {
        "accuracy_of": accuracy_of + ", with averaged weights" * bool(trainer.average),
        "train_samples": len(data.train),
        "data_sha256": data.train.fingerprint(),
        "seconds": round(sum(line["seconds"] for line in history), 1),
        "hardware": describe_hardware(trainer.device) + f" × {world_size()}" * (world_size() > 1),
        "precision": str(trainer.precision).removeprefix("torch."),
        "versions": versions(),
    }
    amend(results)
    folder.finish(results, history)
    return results
