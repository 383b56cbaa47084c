"""Features on disk: a folder for each backbone and preprocessing, in which each image is found by its content.

A folder holds shards that are written whole and named by their own SHA-256, so damage shows and stopping loses little.
"""

import hashlib
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import cache_folder, write_bytes
from noisyzoo.core.hardware import default_workers
from noisyzoo.core.steps import Steps
from noisyzoo.data.batches import pixel_batches
from noisyzoo.data.digests import image_digests
from noisyzoo.data.images import Images, decoded_at
from noisyzoo.features.backbone import Backbone

SHARD_ROWS, SECONDS_BETWEEN_SHARDS = 8192, 30
STORED_AS = torch.float16


class FeatureCache:
    def __init__(self, backbone: Backbone, *, mirrored: bool = False) -> None:
        self.backbone, self.mirrored = backbone, mirrored
        self.folder = cache_folder() / "features" / f"{backbone.name}-{backbone.identity[:16]}{'-mirrored' * mirrored}"

    def features(self, images: Images, steps: Steps, digests: np.ndarray | None = None) -> Tensor:
        """[N, width] in fp32, the same whether they were read or computed just now."""
        decoding = self.backbone.preprocessing
        images = decoded_at(images, decoding.resize, decoding.interpolation)
        digests = image_digests(images) if digests is None else digests
        keys, first, positions = np.unique(digests, return_index=True, return_inverse=True)
        table = torch.empty(len(keys), self.backbone.width, dtype=STORED_AS)
        missing = np.ones(len(keys), bool)
        self._read(keys, table, missing)
        if missing.any():
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.folder / "lock")
            try:
                held = lock.acquire(timeout=0)
            except Timeout:
                steps.say(f"Waiting for another process, which is filling {self.folder}")
                held = lock.acquire()
            with held:
                self._read(keys, table, missing)
                rows = np.flatnonzero(missing)
                rows = rows[first[rows].argsort()]  # files are read in their own order
                for done, values in self._compute(images, first[rows], steps):
                    table[rows[done]] = values
                    self._write(keys[rows[done]], values)
        return table[torch.from_numpy(positions)].float()

    def describe(self) -> str:
        megabytes = sum(shard.stat().st_size for shard in self._shards()) / 1e6
        return f"Features are cached in {self.folder} ({megabytes:,.1f} MB)."

    def _shards(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9a-f]*.safetensors"))

    def _read(self, keys: np.ndarray, table: Tensor, missing: np.ndarray) -> None:
        """Fill the rows of `table` that are stored. `keys` are sorted."""
        for shard in self._shards():
            if not missing.any():
                return
            try:
                with safe_open(shard, "numpy") as opened:
                    stored = opened.get_tensor("keys").reshape(-1).view(keys.dtype)
                rows = keys.searchsorted(stored).clip(max=len(keys) - 1)
                if not (wanted := (keys[rows] == stored) & missing[rows]).any():
                    continue
                content = shard.read_bytes()
            except (SafetensorError, FileNotFoundError, ValueError):
                content = b""
            if hashlib.sha256(content).hexdigest() != shard.stem:
                shard.unlink(missing_ok=True)
                continue
            table[rows[wanted]] = load(content)["features"][wanted]
            missing[rows[wanted]] = False

    def _compute(self, images: Images, indices: np.ndarray, steps: Steps) -> Iterator[tuple[slice, Tensor]]:
        """Features for consecutive slices of `indices`, a shard's worth at a time."""
        if not len(indices):
            return
        backbone, batches = self.backbone, torch.from_numpy(indices).split(self.backbone.batch_size)
        pixels = pixel_batches(images, batches, backbone.device, workers=default_workers(backbone.device))
        held, start, end, due = [], 0, 0, time.monotonic() + SECONDS_BETWEEN_SHARDS
        for batch in steps.track(
            pixels, len(batches), "Trying mirror images" if self.mirrored else "Computing features"
        ):
            held.append(backbone.embed(batch, mirrored=self.mirrored).to(STORED_AS))
            if not held[-1].isfinite().all():
                raise NoisyzooError(f"{backbone.name} gives NaN or infinite features. Choose another --model.")
            end += len(batch)
            if end == len(indices) or end - start >= SHARD_ROWS or time.monotonic() > due:
                yield slice(start, end), torch.cat(held)
                held, start, due = [], end, time.monotonic() + SECONDS_BETWEEN_SHARDS

    def _write(self, keys: np.ndarray, features: Tensor) -> None:
        content = save({"keys": torch.from_numpy(keys.view(np.uint8).reshape(len(keys), -1)), "features": features})
        write_bytes(self.folder / f"{hashlib.sha256(content).hexdigest()}.safetensors", content)
