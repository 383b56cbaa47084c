"""Decoding. Every image becomes upright RGB, and every batch is uint8 of shape [B, H, W, 3]."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from noisyzoo.errors import NoisyzooError

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".avif"})
MAX_PIXELS = 170_000_000  # just under the size at which Pillow itself refuses


class UnreadableImageError(NoisyzooError):
    pass


class OversizedImageError(NoisyzooError):
    pass


class ImageSource(Protocol):
    """Anything indexable that gives paths or Pillow images."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> str | Path | Image.Image: ...


def image_names(folder: Path, base: Path) -> list[str]:
    """Images anywhere under `folder`, relative to `base`, without hidden files."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES)
    return sorted(name for path in found if "/." not in f"/{(name := path.relative_to(base).as_posix())}")


def to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))  # plain conversion clips 16-bit grey
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def open_image(source: str | Path | Image.Image, at_least: int | None = None) -> Image.Image:
    """Decode to upright RGB. With `at_least`, a JPEG is decoded at the smallest scale that keeps both sides as long."""
    if isinstance(source, Image.Image):
        return to_rgb(ImageOps.exif_transpose(source))
    too_large = OversizedImageError(f"{source} has more than {MAX_PIXELS:,} pixels. Shrink or remove it.")
    try:
        with Image.open(source) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            if at_least:
                image.draft("RGB", (at_least, at_least))
            return to_rgb(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError:
        raise too_large from None
    except OversizedImageError:
        raise
    except (OSError, SyntaxError, ValueError) as error:
        raise UnreadableImageError(f"{source} is not a readable image: {error}") from error


@dataclass(frozen=True)
class StreamedImages:
    """Images that stay where they are until a batch needs them, and are then squashed to `size` × `size`."""

    source: ImageSource
    size: int
    rows: np.ndarray | None = None
    interpolation: str = "bilinear"

    def __len__(self) -> int:
        return len(self.source if self.rows is None else self.rows)

    def __getitem__(self, indices: Tensor) -> "StreamedImages":
        chosen = indices.numpy()
        return replace(self, rows=chosen if self.rows is None else self.rows[chosen])

    def decode(self, indices: Sequence[int], *, reduced: bool = False) -> Tensor:
        """`reduced` is faster; without it the pixels are exactly those of timm's evaluation transform."""
        resampling = Image.Resampling[self.interpolation.upper()]
        pixels = np.empty((len(indices), self.size, self.size, 3), np.uint8)
        for position, index in enumerate(indices):
            row = index if self.rows is None else int(self.rows[index])
            image = open_image(self.source[row], self.size if reduced else None)
            pixels[position] = np.asarray(image.resize((self.size, self.size), resampling))
        return torch.from_numpy(pixels)

    def load(self) -> Tensor:
        """Decode everything into memory."""
        pixels = torch.empty(len(self), self.size, self.size, 3, dtype=torch.uint8)

        def fill(indices: Tensor) -> None:
            pixels[indices] = self.decode(indices.tolist())

        with ThreadPoolExecutor(min(8, torch.get_num_threads())) as pool:
            list(pool.map(fill, torch.arange(len(self)).split(256)))
        return pixels


Images = Tensor | StreamedImages
