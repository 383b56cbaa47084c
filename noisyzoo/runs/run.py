"""A training run with its folder: start or resume, keep it resumable, and write what it made."""

import signal
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch

from noisyzoo.core.errors import Interrupted
from noisyzoo.core.files import write_json
from noisyzoo.core.hardware import choose_device, describe_hardware, memory_advice
from noisyzoo.core.processes import any_process, from_leader, is_leader, one_process_first, process_group, world_size
from noisyzoo.core.settings import Settings
from noisyzoo.core.signals import stop_requests
from noisyzoo.core.steps import Steps
from noisyzoo.data.dataset import ImageData
from noisyzoo.runs.folder import RunFolder
from noisyzoo.runs.prepare import NOISE_MATRIX, NOISY_LABELS, Source, cut_down, with_noise, write_noisy_labels
from noisyzoo.runs.progress import RunProgress
from noisyzoo.runs.results import LabelReport, write_results
from noisyzoo.runs.resume import SavedState
from noisyzoo.strategies import Strategy
from noisyzoo.training.setups import Setup, setup_for
from noisyzoo.training.trainer import Trainer

STEPS_BETWEEN_STOP_VOTES = 16


def run_benchmark(
    settings: Settings,
    out: Path,
    *,
    data_root: Source = None,
    device: str | None = None,
    resume: bool = False,
    quiet: bool = False,
    before_training: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """Train on a benchmark or on the user's photos. With `resume`, a finished run just gives its results."""
    folder, saved = RunFolder(out), SavedState(RunFolder(out).state)

    def check_folder() -> Settings:
        folder.require_usable(resume=resume)
        return saved.continued(settings)

    with process_group(choose_device(device)) as own_device:
        own_settings = from_leader(check_folder)
        resumed = out if from_leader(lambda: folder.holds_work) else None
        whole, matrix = with_noise(own_settings, data_root, own_device, resumed)
        data = cut_down(whole, own_settings)
        if from_leader(lambda: folder.finished):
            from_leader(lambda: saved.require_same_data(data))
        else:
            from_leader(before_training)
            run_training(own_settings, data, out, device=own_device, resume=resume, quiet=quiet, noise_matrix=matrix)
        if settings.save_labels:
            from_leader(lambda: write_noisy_labels(out / NOISY_LABELS, whole))
        return from_leader(folder.results)


def run_training(
    settings: Settings,
    data: ImageData,
    out: Path,
    *,
    device: torch.device,
    resume: bool = False,
    quiet: bool = False,
    noise_matrix: np.ndarray | None = None,
    setup: Setup | None = None,
    strategy: Strategy | None = None,
    report_labels: LabelReport | None = None,
) -> dict[str, Any]:
    """Train on any images, write the run folder, and return its results."""
    folder, steps = RunFolder(out), Steps(quiet or not is_leader())
    saved = SavedState(folder.state)
    settings = from_leader(lambda: saved.continued(settings))
    counts = torch.bincount(data.train.labels, minlength=len(data.class_names)).tolist()
    if absent := [name for name, count in zip(data.class_names, counts, strict=True) if not count]:
        warnings.warn(f"No training image has the label {', '.join(map(repr, absent))}.", stacklevel=2)

    with memory_advice(settings.batch_size), ExitStack() as held:
        with one_process_first():
            setup = setup or setup_for(settings, data, device, steps)
        trainer = Trainer(settings, data, device, setup, strategy)

        def open_folder() -> dict[str, Any] | None:
            held.enter_context(folder.claim(resume=resume))
            snapshot = saved.open(settings, data)
            if noise_matrix is not None:
                write_json(out / NOISE_MATRIX, noise_matrix.tolist())
            folder.write_metrics(snapshot["position"]["history"] if snapshot else [])
            return snapshot

        if snapshot := from_leader(open_folder):
            with saved.reading_snapshot():
                trainer.load_state_dict(snapshot)
        steps.say(_introduction(trainer))
        _train_resumably(trainer, folder, saved, steps.quiet)
        results = from_leader(lambda: write_results(trainer, folder, report_labels))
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
            if is_leader() and (stop or saved.due) and trainer.step.loss_sum.isfinite():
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
    path += ["compiled"] * trainer.step.compiled + ["CUDA graph"] * trainer.step.graphed
    path += [f"{world_size()} processes"] * (world_size() > 1)
    options = ", ".join(f"{name}={value}" for name, value in settings.options.items())
    lines = [
        f"{settings.name}: {len(train):,} images{noise}, seed {settings.seed}",
        f"  protocol {settings.protocol}: {'a head on ' * settings.frozen}{settings.model}, {settings.epochs} epochs, "
        f"batch {settings.batch_size}, {settings.optimizer} at {settings.lr:g}",
        f"  {settings.method}: {options}" if options else "",
        f"  on {', '.join(path)}",
        f"  resuming in epoch {trainer.position.epoch + 1}" if trainer.position.epoch or trainer.position.step else "",
    ]
    return "\n".join(filter(None, lines))
