"""`state/training.pt`, or a fold's file beside it: where training stood."""

import io
import time
import zipfile
from pathlib import Path
from typing import Any

import torch

from noisyzoo.checkpoints.migrations import current_snapshot
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import check_fields, reading, write_bytes
from noisyzoo.core.processes import from_leader
from noisyzoo.training.trainer import Trainer

MIN_SECONDS_BETWEEN_SAVES = 10.0
MAX_SHARE_OF_TIME_SAVING = 0.01


class Snapshots:
    def __init__(self, state: Path, name: str = "training") -> None:
        self.path, self.next_save = state / f"{name}.pt", time.monotonic() + MIN_SECONDS_BETWEEN_SAVES

    @property
    def due(self) -> bool:
        return time.monotonic() >= self.next_save

    def restore(self, trainer: Trainer) -> None:
        if (content := from_leader(lambda: self.path.read_bytes() if self.path.is_file() else None)) is None:
            return
        with reading(self.path, "Remove it to train again from the start."):
            if zipfile.ZipFile(io.BytesIO(content)).testzip():  # torch.load does not look at the checksums
                raise ValueError("a checksum is wrong")
            snapshot = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
            check_fields(snapshot["position"], {"history": list, "epoch": int, "step": int})
            trainer.load_state_dict(current_snapshot(snapshot, trainer.state_dict()))

    def save(self, state: dict[str, Any]) -> None:
        started, content = time.monotonic(), io.BytesIO()  # torch.save would report a full disk as an internal error
        torch.save(state, content)
        try:
            write_bytes(self.path, content.getbuffer())
        except OSError as error:
            raise NoisyzooError(
                f"Cannot save {self.path}: {error.strerror}. "
                "The previous state is whole; once there is room, continue with --resume."
            ) from error
        cost = time.monotonic() - started
        self.next_save = time.monotonic() + max(MIN_SECONDS_BETWEEN_SAVES, cost / MAX_SHARE_OF_TIME_SAVING)
