"""The two small grey pictures of a photo, by which its near-copies are found."""

import numpy as np
from PIL import Image

SKETCH_SIDE = 32
SKETCHES_SHAPE = (2, SKETCH_SIDE, SKETCH_SIDE)
OUTLINE_SIDE, DIRECTIONS = 128, 180
FILL_LEVELS = 16  # what JPEG makes of plain black or white stays within this many levels
MOST_MARGIN, LEAST_CONTENT = 0.1, 0.35


def sketches_of(grey: Image.Image) -> np.ndarray:
    """The whole photo squeezed into a square, and its central square in true proportions, which a turn keeps."""
    centre, reach = np.divide(grey.size, 2), min(min(grey.size) / 2, _reach_within_filling(grey))
    boxes = (None, (*(centre - reach), *(centre + reach)))
    return np.array([grey.resize(SKETCHES_SHAPE[1:], Image.Resampling.BILINEAR, box) for box in boxes])


def _reach_within_filling(grey: Image.Image) -> float:
    """Half the shorter side of a photo that was turned on a canvas that grew to hold it, and else infinity."""
    corners = np.array([grey.getpixel((x, y)) for x in (0, grey.width - 1) for y in (0, grey.height - 1)])
    filling = 255 * int(corners[0] > 127)
    if np.abs(corners - filling).max() > FILL_LEVELS:
        return np.inf
    content = np.abs(np.array(grey.resize((OUTLINE_SIDE,) * 2, Image.Resampling.BOX), int) - filling) > FILL_LEVELS
    if content.mean() < LEAST_CONTENT:  # a drawing
        return np.inf
    rows = np.flatnonzero(content.any(1))
    left, right = content[rows].argmax(1), OUTLINE_SIDE - 1 - content[rows, ::-1].argmax(1)
    outline = (np.stack([np.append(left, right), np.tile(rows, 2)], 1) + 0.5) / OUTLINE_SIDE - 0.5
    if np.ptp(outline, axis=0).min() < 1 - MOST_MARGIN:  # a thing before a plain backdrop
        return np.inf
    angles = np.linspace(0, np.pi, DIRECTIONS, endpoint=False)
    widths = np.ptp(outline * grey.size @ np.stack([np.cos(angles), np.sin(angles)]), axis=0)
    return max(0.5, float(widths.min()) / 2)
