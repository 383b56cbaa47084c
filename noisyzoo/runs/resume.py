"""`state/`: what the run is, and where it stood."""

import io
import pickle
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from noisyzoo.checkpoints.format import check_version
from noisyzoo.errors import NoisyzooError
from noisyzoo.files import atomic_path
from noisyzoo.files import read_json
from noisyzoo.files import write_json
from noisyzoo.settings import Settings

STATE_VERSION = 1
MIN_SECONDS_BETWEEN_SAVES = 10.0
MAX_SHARE_OF_TIME_SAVING = 0.01


class SavedState:
    def __init__(self, folder: Path) -> None:
        self.identity, self.snapshot = folder / "run.json", folder / "training.pt"
        self.next_save = time.monotonic() + MIN_SECONDS_BETWEEN_SAVES

    def require_same_run(self, settings: Settings, fingerprint: str | None = None) -> None:
        if not self.identity.is_file():
            return
        recorded = read_json(self.identity)
        check_version(recorded, str(self.identity), STATE_VERSION)
        differences = settings.differences(recorded["recipe"])
        if not differences and fingerprint not in (None, recorded["data"]):
            differences = ["the training images, their order or their labels have changed"]
        if differences:
            raise NoisyzooError(
                f"{self.identity.parent.parent} holds another run: {'; '.join(differences)}. "
                "Repeat its command exactly, or choose another folder with --out."
            )

    def open(self, settings: Settings, fingerprint: str) -> dict[str, Any] | None:
        """Record what the run is, or check that it is the recorded one and return its snapshot."""
        self.require_same_run(settings, fingerprint)
        if not self.identity.is_file():
            record = {"format_version": STATE_VERSION, "recipe": settings.to_json(), "data": fingerprint}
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


