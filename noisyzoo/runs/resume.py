"""`state/`: what the run is, and where it stood."""

import io
import pickle
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from noisyzoo.checkpoints.format import check_version
from noisyzoo.data.dataset import ImageData
from noisyzoo.errors import NoisyzooError
from noisyzoo.files import atomic_path, read_json, write_json
from noisyzoo.recipes.protocols import CLOTHING1M
from noisyzoo.settings import Settings
from noisyzoo.strategies import method_class

STATE_VERSION = 2
FORMER_CLOTHING1M_MODEL = "resnet50.a1_in1k"
MIN_SECONDS_BETWEEN_SAVES = 10.0
MAX_SHARE_OF_TIME_SAVING = 0.01


class SavedState:
    def __init__(self, folder: Path) -> None:
        self.identity, self.snapshot = folder / "run.json", folder / "training.pt"
        self.next_save = time.monotonic() + MIN_SECONDS_BETWEEN_SAVES

    def continued(self, settings: Settings) -> Settings:
        """The settings to go on with, which must be the recorded run's. A run keeps the defaults of its own day."""
        if not (record := self._record()):
            return settings
        recipe = record["recipe"]
        if record["format_version"] == 1:
            settings, recipe = _as_in_version_1(settings, recipe)
        if differences := settings.differences(recipe):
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
        try:
            return torch.load(self.snapshot, map_location="cpu", weights_only=True)
        except (RuntimeError, OSError, EOFError, pickle.UnpicklingError) as error:
            raise NoisyzooError(f"{self.snapshot} is damaged. Remove it to train again from the start.") from error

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
        if not self.identity.is_file():
            return None
        record = read_json(self.identity)
        check_version(record, str(self.identity), STATE_VERSION)
        return record

    def _another_run(self, difference: str) -> NoisyzooError:
        return NoisyzooError(
            f"{self.identity.parent.parent} holds another run: {difference}. "
            "Repeat its command exactly, or choose another folder with --out."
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
