"""Pixels for lists of indices, from memory or from files, on the training device."""

import multiprocessing
import os
import signal
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.hardware import free_memory
from noisyzoo.data.images import Images, StreamedImages, in_threads

PIECE = 32  # images that one worker decodes at a time, so that a few large batches keep all workers busy


class _Decoder(Dataset[np.ndarray | str]):
    """Arrays go through a pipe. Tensors would go through shared memory, of which a container has 64 MB."""

    def __init__(self, images: StreamedImages, reduced: bool) -> None:
        self.images, self.reduced = images, reduced

    def __getitem__(self, indices: list[int]) -> np.ndarray | str:
        try:
            return self.images.decode(indices, reduced=self.reduced).numpy()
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
    cuda, pieces = device.type == "cuda", [piece.tolist() for indices in batches for piece in indices.split(PIECE)]
    workers, decoder = min(workers, len(pieces) // 2), _Decoder(images, reduced)
    if _workers_are_forked():
        decoded: Iterable[np.ndarray | str] = DataLoader(
            decoder,
            sampler=pieces,
            batch_size=None,
            num_workers=workers,
            collate_fn=lambda piece: piece,
            pin_memory=cuda,  # its thread empties the pipe while the device works
            worker_init_fn=_ignore_interrupts,
            generator=torch.Generator(),  # or the loader would draw from the global stream, and break exact resume
        )
    else:
        decoded = in_threads(decoder.__getitem__, pieces, images.source, workers)
    arriving = iter(decoded)
    for indices in batches:
        pixels = torch.empty(len(indices), images.size, images.size, 3, dtype=torch.uint8, pin_memory=cuda)
        for place, piece in zip(pixels.split(PIECE), arriving, strict=False):
            if isinstance(piece, str):
                raise NoisyzooError(piece)
            place.copy_(torch.from_numpy(piece))
        yield pixels.to(device, non_blocking=cuda)  # only pinned memory outlives the copy
