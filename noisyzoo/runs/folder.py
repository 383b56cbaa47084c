import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from noisyzoo.checkpoints.card import model_card
from noisyzoo.checkpoints.format import read_config
from noisyzoo.errors import NoisyzooError
from noisyzoo.files import read_json, write_json, write_text
from noisyzoo.reports.curves import draw_curves


@dataclass(frozen=True)
class RunFolder:
    """A run is finished once it has `results.json`, which is written last."""

    path: Path

    @property
    def state(self) -> Path:
        return self.path / "state"

    @property
    def finished(self) -> bool:
        return (self.path / "results.json").is_file()

    def results(self) -> dict[str, Any]:
        return read_json(self.path / "results.json")

    def history(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.path / "metrics.jsonl").read_bytes().splitlines()]

    def require_usable(self, *, resume: bool = False) -> None:
        """Refuse a folder that holds anything, unless it is a run that is to be resumed."""
        if not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir())):
            return
        if not (resume and self.state.is_dir()):
            resumable = self.state.is_dir() and not self.finished
            advice = "Add --resume to continue it, or choose" if resumable else "Choose"
            raise NoisyzooError(f"{self.path} already exists. {advice} another folder with --out.")

    @contextmanager
    def claim(self, *, resume: bool = False) -> Iterator[None]:
        """Create the folder, and keep other processes out of it."""
        self.require_usable(resume=resume)
        self.state.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.state / "lock").acquire(timeout=0)
        except Timeout:
            raise NoisyzooError(f"Another process is training in {self.path}.") from None
        with lock:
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
        write_json(self.path / "results.json", results)
