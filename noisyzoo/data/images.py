"""Decoding. Every image becomes upright RGB, and every batch is uint8 of shape [B, H, W, 3]."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from PIL import ExifTags, Image
from torch import Tensor

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.data.grey import GreyRange, is_deep, to_8_bits

Result = TypeVar("Result")

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".bmp", ".dib", ".gif", ".webp", ".tif", ".tiff"}
    | {".avif", ".heic", ".heif", ".hif", ".jp2", ".j2k", ".ppm", ".pgm", ".pbm", ".pnm", ".tga", ".pcx", ".qoi"}
)
MAX_PIXELS = 170_000_000  # just under the size at which Pillow itself refuses
TURNS = dict(
    enumerate(
        ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90"], 2
    )
)


class UnreadableImageError(NoisyzooError):
    pass


class OversizedImageError(NoisyzooError):
    pass


class ImageSource(Protocol):
    """Anything indexable that gives paths or Pillow images."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> str | Path | Image.Image: ...


def decode_image(source: str | Path | Image.Image, at_least: int | None = None) -> Image.Image:
    """Upright, in its own mode. A JPEG is decoded at the smallest scale that keeps both sides `at_least` long."""
    if isinstance(source, Image.Image):
        return _upright(source, source.size)
    with _opened(source) as image:
        size = image.size
        if at_least:
            image.draft("RGB", (at_least, at_least))
        return _upright(image, size)


def _upright(image: Image.Image, full_size: tuple[int, int]) -> Image.Image:
    """Pillow's `exif_transpose` also writes the metadata anew, and so fails on any odd tag."""
    image.load()
    turn = None
    with suppress(Exception):  # metadata that cannot be parsed gives no orientation
        turn = TURNS.get(image.getexif()[ExifTags.Base.Orientation])
    upright = image.copy() if turn is None else image.transpose(Image.Transpose[turn])
    upright.info = {key: value for key, value in image.info.items() if key == "transparency"}
    upright.info["full_size"] = full_size if upright.size == image.size else full_size[::-1]
    return upright


def to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # outside a set with a grey range, 16 bits are taken to be in full use
        image = to_8_bits(image, (0, 2**16))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def open_image(source: str | Path | Image.Image, at_least: int | None = None) -> Image.Image:
    with blamed_on(source):
        return to_rgb(decode_image(source, at_least))


def holds_deep_grey(source: str | Path | Image.Image) -> bool:
    """Reads only the header of a file."""
    if isinstance(source, Image.Image):
        return is_deep(source)
    with _opened(source) as image:
        return is_deep(image)


@contextmanager
def _opened(path: str | Path) -> Iterator[Image.Image]:
    _register_heif()
    with blamed_on(path), Image.open(path) as image:
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


@contextmanager
def blamed_on(source: object) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise OversizedImageError(f"{source} has more than {MAX_PIXELS:,} pixels. Shrink or remove it.") from None
    except MemoryError:
        raise OversizedImageError(f"{source} is too large for the free memory. Shrink or remove it.") from None
    except NoisyzooError:
        raise
    except Exception as error:  # each decoder fails in its own way
        raise UnreadableImageError(f"{source} is not a readable image: {error}") from error


@cache
def _register_heif() -> None:
    with suppress(ImportError):  # hubconf.py does without it
        import pillow_heif

        pillow_heif.register_heif_opener()


def in_threads(
    read: Callable[[Any], Result], jobs: Iterable[Any], source: ImageSource, threads: int | None = None
) -> Iterator[Result]:
    """`map`, a few jobs ahead of its consumer, where `source` allows it. Decoders and hashes release the GIL."""
    threads = min(8, torch.get_num_threads()) if threads is None else threads
    if not threads or getattr(source, "single_threaded", False):
        yield from map(read, jobs)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for job in jobs:
            pending.append(pool.submit(read, job))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


@dataclass(frozen=True)
class GreyScaled:
    """A source whose deep grey images come out in 8 bits, so that their digests follow the range too."""

    source: ImageSource
    grey_range: GreyRange

    @property
    def single_threaded(self) -> bool:
        return getattr(self.source, "single_threaded", False)

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int, /) -> str | Path | Image.Image:
        item = self.source[index]
        return to_8_bits(decode_image(item), self.grey_range) if holds_deep_grey(item) else item


@dataclass(frozen=True)
class StreamedImages:
    """Images that stay where they are until a batch needs them, and are then squashed to `size` × `size`."""

    source: ImageSource
    size: int
    rows: np.ndarray | None = None
    interpolation: str = "bilinear"

    def __len__(self) -> int:
        return len(self.source if self.rows is None else self.rows)

    def __getitem__(self, indices: Any) -> "StreamedImages":
        rows = np.arange(len(self)) if self.rows is None else self.rows
        return replace(self, rows=rows[indices if isinstance(indices, slice) else np.asarray(indices)])

    def item(self, index: int) -> str | Path | Image.Image:
        return self.source[index if self.rows is None else int(self.rows[index])]

    def decode(self, indices: Sequence[int], *, reduced: bool = False) -> Tensor:
        """`reduced` is faster; without it the pixels are exactly those of timm's evaluation transform."""
        resampling = Image.Resampling[self.interpolation.upper()]
        pixels = np.empty((len(indices), self.size, self.size, 3), np.uint8)
        for position, index in enumerate(indices):
            image = open_image(self.item(index), self.size if reduced else None)
            pixels[position] = np.asarray(image.resize((self.size, self.size), resampling))
        return torch.from_numpy(pixels)

    def load(self) -> Tensor:
        """Decode everything into memory."""
        pixels = torch.empty(len(self), self.size, self.size, 3, dtype=torch.uint8)

        def fill(indices: Tensor) -> None:
            pixels[indices] = self.decode(indices.tolist())

        list(in_threads(fill, torch.arange(len(self)).split(256), self.source))
        return pixels


Images = Tensor | StreamedImages


def decoded_at(images: Images, size: int, interpolation: str = "bilinear") -> Images:
    """Images in memory stay as they are, and are resized on their device."""
    return images if isinstance(images, Tensor) else replace(images, size=size, interpolation=interpolation)
