"""Grey images of more than 8 bits. One range of values, from black to white, serves a whole set."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

GreyRange = tuple[float, float]

OUTLYING_PIXELS, OUTLYING_IMAGES = 0.001, 0.01
MIN_SHARE_OF_DEPTH = 0.25
NO_DATA = (-9999, -32768, -(2**31))  # how maps and satellite images mark a gap, besides NaN and the largest floats


def is_deep(image: Image.Image) -> bool:
    return image.mode[0] in "IF"


def value_range(image: Image.Image) -> GreyRange:
    """One image's darkest and brightest values, without gaps and hot pixels. NaN if it has none."""
    values = np.asarray(image)
    values = values[_is_measured(values)]
    if not values.size:
        return math.nan, math.nan
    low, high = np.quantile(values, (OUTLYING_PIXELS, 1 - OUTLYING_PIXELS), method="nearest").tolist()
    return (low, high) if low < high else (float(values.min()), float(values.max()))


def shared_range(ranges: Sequence[GreyRange]) -> GreyRange | None:
    """The smallest bit depth that holds the set's values if they fill enough of it, and else just their span."""
    if not ranges:
        return None
    lows, highs = np.array([each for each in ranges if not math.isnan(each[0])] or [(0, 0)], float).T
    low = float(np.quantile(lows, OUTLYING_IMAGES, method="lower"))
    high = float(np.quantile(highs, 1 - OUTLYING_IMAGES, method="higher"))
    depth = 1.0 if high <= 1 else 2.0 ** max(8, math.floor(math.log2(high)) + 1)
    if low >= 0 and high - low >= MIN_SHARE_OF_DEPTH * depth:
        return 0.0, depth
    return low, high if high > low else low + 1


def describe_range(grey_range: GreyRange) -> str:
    black, white = grey_range
    return f"Grey images of more than 8 bits are scaled so that {black:.6g} is black and {white:.6g} is white."


def to_8_bits(image: Image.Image, grey_range: GreyRange) -> Image.Image:
    (black, white), values = grey_range, np.asarray(image)
    levels = (np.where(_is_measured(values), values, np.float64(black)) - black) * (256 / (white - black))
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def _is_measured(values: np.ndarray) -> np.ndarray:
    return (np.abs(values) < 1e30) & ~np.isin(values, NO_DATA)
