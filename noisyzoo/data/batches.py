"""Pixels for lists of indices, from memory or from files, on the training device."""

import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.hardware import free_memory
from noisyzoo.data.images import Images, StreamedImages, in_threads


class _Decoder(Dataset[Tensor | str]):
    def __init__(self, images: StreamedImages, reduced: bool) -> None:
        self.images, self.reduced = images, reduced

    def __getitem__(self, indices: list[int]) -> Tensor | str:
        try:
            return self.images.decode(indices, reduced=self.reduced)
        except NoisyzooError as error:
            return str(error)  # raised in a worker, it would arrive wrapped in that worker's traceback


def _ignore_interrupts(_worker: int) -> None:
    """Signals meant for the trainer would kill its workers in mid-step, before it can save its state."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.setpgrp()


def _workers_are_forked() -> bool:
    """Other workers, as on Windows and macOS, must unpickle the user's data set and run the user's script again."""
    return (multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]) == "fork"


def resident(images: Images, device: torch.device) -> Images:
    """Move images that are in memory to the device, if they leave most of it free."""
    if isinstance(images, StreamedImages):
        return images
    too_large = device.type == "cuda" and images.nbytes > free_memory(device) // 3
    return images if too_large else images.to(device)


def pixel_batches(
    images: Images, batches: Sequence[Tensor] | Tensor, device: torch.device, *, workers: int = 0, reduced: bool = False
) -> Iterator[Tensor]:
    if isinstance(images, Tensor):
        for indices in batches:
            yield images.index_select(0, indices.to(images.device)).to(device)
        return
    workers = min(workers, len(batches) // 4)
    if not _workers_are_forked():
        decode = partial(images.decode, reduced=reduced)
        for pixels in in_threads(decode, (indices.tolist() for indices in batches), images.source, workers):
            yield pixels.to(device)
        return
    loader = DataLoader(
        _Decoder(images, reduced),
        sampler=[indices.tolist() for indices in batches],
        batch_size=None,
        num_workers=workers,
        pin_memory=device.type == "cuda",
        worker_init_fn=_ignore_interrupts,
        generator=torch.Generator(),  # or the loader would draw from the global stream, and break exact resume
    )
    for pixels in loader:
        if isinstance(pixels, str):
            raise NoisyzooError(pixels)
        yield pixels.to(device, non_blocking=device.type == "cuda")  # only pinned memory outlives the copy
