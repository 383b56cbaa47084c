"""Telling images apart by their content, without decoding files."""

import hashlib

import numpy as np
from PIL import Image
from torch import Tensor

from noisyzoo.data.images import Images, UnreadableImageError, in_threads, open_image

DIGEST = np.dtype("S16")


def image_digests(images: Images) -> np.ndarray:
    """Sixteen bytes for each image, which change whenever the pixels that it is decoded to may."""
    if isinstance(images, Tensor):
        return np.array([hashlib.sha256(pixels).digest() for pixels in images.cpu().contiguous().numpy()], DIGEST)
    decoding = repr([value for name, value in vars(images).items() if name not in ("source", "rows")]).encode()

    def digest(row: int) -> bytes:
        source = images.source[row]
        if isinstance(source, Image.Image):
            upright = open_image(source)
            return hashlib.sha256(decoding + repr(upright.size).encode() + upright.tobytes()).digest()
        try:
            with open(source, "rb") as file:  # noqa: PTH123
                return hashlib.sha256(decoding + file.read()).digest()
        except OSError as error:
            raise UnreadableImageError(f"{source} is not a readable image: {error}") from error

    rows = np.arange(len(images)) if images.rows is None else images.rows
    parts = in_threads(lambda part: [*map(digest, part.tolist())], np.array_split(rows, 64), images.source, 8)
    return np.array([each for part in parts for each in part], DIGEST)
