import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from noisyzoo.checkpoints.card import model_card
from noisyzoo.checkpoints.format import RESULTS, read_config, read_results
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import PARTIAL, check_fields, reading, write_json, write_text
from noisyzoo.reports.curves import draw_curves

IDENTITY, RESULTS_CHECKSUM = "run.json", "results.sha256"
SCAFFOLDING = (f"state/{IDENTITY}", "metrics.jsonl", "noise_matrix.json")
COURSES = f"state/{'[0-9a-f]' * 32}.safetensors"  # which `fit` writes just before it trains
# The first release kept no checksum, so its results can only be checked for what is read from them.
FIRST_RELEASE_RESULTS: dict[str, type] = {"hardware": str, "data_sha256": str}
FIRST_RELEASE_RESULTS |= dict.fromkeys(("test_accuracy", "test_accuracy_last10", "seconds", "suspects"), Real)


@dataclass(frozen=True)
class RunFolder:
    """A run is finished once it has `results.json`, which is written last."""

    path: Path

    @property
    def state(self) -> Path:
        return self.path / "state"

    @property
    def finished(self) -> bool:
        return (self.path / RESULTS).is_file()

    @property
    def holds_work(self) -> bool:
        """False for a new folder, and for a run that failed before it saved anything that is worth keeping."""
        if not self.path.is_dir():
            return self.path.exists()
        entries = {*self.path.glob("[!.]*"), *self.state.glob("[!.]*")}
        if self.state.is_dir():
            entries -= {self.state, self.state / "lock", *self._found(*SCAFFOLDING, COURSES)}
        return bool(entries)

    def _found(self, *patterns: str) -> list[Path]:
        return [path for pattern in patterns for path in self.path.glob(pattern)]

    def results(self) -> dict[str, Any]:
        results, checksum = read_results(self.path), self.state / RESULTS_CHECKSUM
        with reading(self.path / RESULTS):
            if not checksum.is_file():
                check_fields(results, FIRST_RELEASE_RESULTS)
            elif checksum.read_bytes() != _checksum(results).encode():
                raise ValueError("it is not what the run wrote")
        return results

    def history(self) -> list[dict[str, Any]]:
        with reading(path := self.path / "metrics.jsonl"):
            return [{**json.loads(line)} for line in path.read_bytes().splitlines()]

    def require_usable(self, *, resume: bool = False) -> None:
        """Refuse a folder that holds anything of value, unless it is a run that is to be resumed."""
        is_run = (self.state / IDENTITY).is_file() or (self.finished and self.state.is_dir())
        if self.holds_work and not (resume and is_run):
            advice = "Add --resume to continue it, or choose" if is_run and not self.finished else "Choose"
            raise NoisyzooError(f"{self.path} already exists. {advice} another folder with --out.")

    @contextmanager
    def claim(self, *, resume: bool = False) -> Iterator[None]:
        """Create the folder, keep other processes out of it, and clear what a failed start or write has left."""
        self.require_usable(resume=resume)
        self.state.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.state / "lock").acquire(timeout=0)
        except Timeout:
            raise NoisyzooError(f"Another process is training in {self.path}.") from None
        with lock:
            for path in self._found(*(() if self.holds_work else SCAFFOLDING), f"{PARTIAL}*", f"state/{PARTIAL}*"):
                path.unlink(missing_ok=True)
            yield

    def write_metrics(self, history: list[dict[str, Any]]) -> None:
        write_text(self.path / "metrics.jsonl", "".join(json.dumps(line) + "\n" for line in history))

    def append_metrics(self, line: dict[str, Any]) -> None:
        with (self.path / "metrics.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")

    def finish(self, results: dict[str, Any], history: list[dict[str, Any]]) -> None:
        """Write metrics, curves, card and results beside the checkpoint, which must be saved already."""
        config = read_config(self.path)
        recipe = config["recipe"]
        noise = "" if recipe.get("noise", "none") == "none" else f", {recipe['noise']} noise"
        self.write_metrics(history)
        draw_curves(history, f"{recipe['name']}, {config['architecture']}{noise}", self.path / "curves.png")
        write_text(self.path / "README.md", model_card(config, results))
        write_text(self.state / RESULTS_CHECKSUM, _checksum(results))
        write_json(self.path / RESULTS, results)


def _checksum(results: dict[str, Any]) -> str:
    """Of the content as it is read back, so that an editor's reformatting does no harm."""
    return hashlib.sha256(json.dumps(json.loads(json.dumps(results)), sort_keys=True).encode()).hexdigest()
