"""A list of runs, one after another or side by side on one device. Finished ones are skipped, stopped ones resumed."""

import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import torch

from noisyzoo.core.errors import Interrupted, NoisyzooError
from noisyzoo.core.hardware import choose_device, release_memory
from noisyzoo.core.plugins import LOADED, load_plugins
from noisyzoo.core.settings import Settings
from noisyzoo.core.signals import stop_requests
from noisyzoo.runs.folder import RunFolder
from noisyzoo.runs.prepare import NOISY_LABELS, Source
from noisyzoo.runs.progress import summary
from noisyzoo.runs.run import run_benchmark
from noisyzoo.runs.source_digest import definitions

Outcome = dict[str, Any] | NoisyzooError


def default_jobs(settings: Settings, device: str | None) -> int:
    """Tiny images cannot keep two cores busy, so there each core takes a run."""
    return torch.get_num_threads() if choose_device(device).type == "cpu" and settings.image_size <= 16 else 1


def run_all(
    runs: Sequence[tuple[Settings, Path]], *, data_root: Source, device: str | None, jobs: int, quiet: bool = False
) -> list[Outcome]:
    """One run's failure does not stop the others."""
    pending = [(settings, out) for settings, out in runs if not _complete(settings, out)]
    if (done := len(runs) - len(pending)) and not quiet:
        print(f"{done} of {len(runs)} runs are finished already.", file=sys.stderr)
    if jobs > 1 and pending:
        outcomes = _side_by_side(pending, data_root, device, jobs)
    else:
        outcomes = [_attempt(settings, out, data_root, device, quiet) for settings, out in pending]
    by_folder = {out: outcome for (_, out), outcome in zip(pending, outcomes, strict=True)}
    return [by_folder.get(out) or RunFolder(out).results() for _, out in runs]


def _complete(settings: Settings, out: Path) -> bool:
    return RunFolder(out).finished and (not settings.save_labels or (out / NOISY_LABELS).is_file())


def _attempt(settings: Settings, out: Path, data_root: Source, device: str | None, quiet: bool) -> Outcome:
    release_memory()  # of the run before, whose trainer may sit in a reference cycle
    try:
        return run_benchmark(settings, out, data_root=data_root, device=device, resume=True, quiet=quiet)
    except Exception as error:
        # A new error, since this one's traceback holds the trainer.
        if isinstance(error, NoisyzooError | OSError):
            return NoisyzooError(str(error))
        traceback.print_exc()  # a fault in a method's code, which its author needs to see
        return NoisyzooError(f"{type(error).__name__}: {error}")


def _attempt_in_worker(settings: Settings, out: Path, data_root: Source, device: str | None) -> Outcome:
    try:
        return _attempt(settings, out, data_root, device, quiet=True)
    except Interrupted:
        os._exit(1)  # the state is saved, and the pool must not hand this worker another run


def _start_worker(threads: int, plugins: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent passes it on
    torch.set_num_threads(threads)
    load_plugins(plugins)


def _plugins_for(runs: Sequence[tuple[Settings, Path]]) -> list[str]:
    """What a new process must load to know the runs' methods and networks. It imports a script by itself."""
    modules = {each.__module__ for settings, _ in runs for each in definitions(settings)}
    if "__main__" in modules and not hasattr(sys.modules["__main__"], "__file__"):
        raise NoisyzooError(
            "Other processes cannot see what a notebook defines. Use jobs=1, or put it in a plugin file."
        )
    loaded = {module.__name__: name for name, module in LOADED.items()}
    return [loaded.get(name, name) for name in sorted(modules - {"__main__"})]


def _outcome(future: Future[Outcome]) -> Outcome:
    try:
        return future.result()
    except BrokenProcessPool:
        return NoisyzooError("A worker was killed, perhaps for lack of memory. Repeat the command with fewer --jobs.")


def _side_by_side(
    runs: Sequence[tuple[Settings, Path]], data_root: Source, device: str | None, jobs: int
) -> list[Outcome]:
    threads, context = max(1, torch.get_num_threads() // jobs), multiprocessing.get_context("spawn")
    plugins = _plugins_for(runs)
    print(f"Training {len(runs)} run(s), up to {jobs} at a time.", file=sys.stderr, flush=True)
    with stop_requests() as signals, ProcessPoolExecutor(jobs, context, _start_worker, (threads, plugins)) as pool:
        futures = {pool.submit(_attempt_in_worker, *run, data_root, device): run[0] for run in runs}
        waiting = set(futures)
        while waiting and not signals:
            done, waiting = wait(waiting, timeout=0.2)
            for number, future in enumerate(done if not signals else (), len(runs) - len(waiting) - len(done) + 1):
                settings, outcome = futures[future], _outcome(future)
                result = summary(outcome) if isinstance(outcome, dict) else "failed"
                line = f"[{number}/{len(runs)}] {settings.name}, {settings.noise}, seed {settings.seed}: {result}"
                print(line, file=sys.stderr, flush=True)
        if signals:
            for worker in multiprocessing.active_children():
                worker.terminate()
            raise Interrupted(signals[0])
    return [_outcome(future) for future in futures]
