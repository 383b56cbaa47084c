"""`state/`: what the run is, and where it stood."""

import io
import time
import zipfile
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from noisyzoo.checkpoints.format import check_version
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import atomic_path, check_fields, read_json, reading, write_json
from noisyzoo.core.settings import Settings
from noisyzoo.data.dataset import ImageData
from noisyzoo.recipes.protocols import CLOTHING1M
from noisyzoo.runs.folder import IDENTITY, RunFolder
from noisyzoo.strategies import method_class

STATE_VERSION = 2
FORMER_CLOTHING1M_MODEL = "resnet50.a1_in1k"
MIN_SECONDS_BETWEEN_SAVES = 10.0
MAX_SHARE_OF_TIME_SAVING = 0.01


class SavedState:
    def __init__(self, folder: Path) -> None:
        self.run = RunFolder(folder.parent)
        self.identity, self.snapshot = folder / IDENTITY, folder / "training.pt"
        self.next_save = time.monotonic() + MIN_SECONDS_BETWEEN_SAVES

    def continued(self, settings: Settings) -> Settings:
        """The settings to go on with, which must be the recorded run's. A run keeps the defaults of its own day."""
        if not (record := self._record()):
            return settings
        with reading(self.identity):
            recipe = record["recipe"]
            if record["format_version"] == 1:
                settings, recipe = _as_in_version_1(settings, recipe)
            differences = settings.differences(recipe)
        if differences:
            raise self._another_run("; ".join(differences))
        return settings

    def require_same_data(self, data: ImageData) -> None:
        if record := self._record():
            now = data.train.fingerprint() if record["format_version"] == 1 else data.fingerprint()
            if now != record["data"]:
                raise self._another_run("the images, their order or their labels have changed")

    def open(self, settings: Settings, data: ImageData) -> dict[str, Any] | None:
        """Record what the run is, or check that its data is the recorded one and return its snapshot."""
        self.require_same_data(data)
        if not self.identity.is_file():
            record = {"format_version": STATE_VERSION, "recipe": settings.to_json(), "data": data.fingerprint()}
            write_json(self.identity, record)
        if not self.snapshot.is_file():
            return None
        with self.reading_snapshot():
            content = io.BytesIO(self.snapshot.read_bytes())
            if zipfile.ZipFile(content).testzip():  # torch.load does not look at the checksums
                raise ValueError("a checksum is wrong")
            content.seek(0)
            snapshot = torch.load(content, map_location="cpu", weights_only=True)
            check_fields(snapshot["position"], {"history": list, "epoch": int, "step": int})
            return snapshot

    def reading_snapshot(self) -> AbstractContextManager[None]:
        return reading(self.snapshot, "Remove it to train again from the start.")

    @property
    def due(self) -> bool:
        return time.monotonic() >= self.next_save

    def save(self, state: dict[str, Any]) -> None:
        started = time.monotonic()
        content = io.BytesIO()  # torch.save would report a full disk as an internal error
        torch.save(state, content)
        try:
            with atomic_path(self.snapshot) as partial:
                partial.write_bytes(content.getbuffer())
        except OSError as error:
            raise NoisyzooError(
                f"Cannot save {self.snapshot}: {error.strerror}. "
                "The previous state is whole; once there is room, continue with --resume."
            ) from error
        cost = time.monotonic() - started
        self.next_save = time.monotonic() + max(MIN_SECONDS_BETWEEN_SAVES, cost / MAX_SHARE_OF_TIME_SAVING)

    def _record(self) -> dict[str, Any] | None:
        if not (self.identity.is_file() and self.run.holds_work):
            return None
        record = read_json(self.identity)
        check_version(record, str(self.identity), STATE_VERSION)
        with reading(self.identity):
            check_fields(record, {"recipe": dict, "data": str})
            check_fields(record["recipe"], {"method": str, "options": dict})
        return record

    def _another_run(self, difference: str) -> NoisyzooError:
        return NoisyzooError(
            f"{self.run.path} holds another run: {difference}. "
            f"Repeat its command exactly, as state/{IDENTITY} records it, or choose another folder with --out."
        )


def _as_in_version_1(settings: Settings, recipe: dict[str, Any]) -> tuple[Settings, dict[str, Any]]:
    """Give the command the defaults that it had then, and the record the options that it did not spell out."""
    former, options = method_class(settings.method).former_options, settings.options
    if settings.protocol == "clothing1m" and (recipe["model"], settings.model) == (
        FORMER_CLOTHING1M_MODEL,
        CLOTHING1M.model,
    ):
        settings = replace(settings, model=FORMER_CLOTHING1M_MODEL)
    if settings.name == "dividemix_clothing1m":
        options = {name: value for name, value in options.items() if name in recipe["options"]}
    if settings.method == "auto":
        options = options | former
    return replace(settings, options=former | options), recipe | {"options": former | recipe["options"]}
