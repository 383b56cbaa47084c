"""One look at each photo: whether it can be read, what it holds, and how bright a deep grey set is."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.data.grey import GreyRange, describe_range, is_deep, shared_range, to_8_bits, value_range
from noisyzoo.data.images import (
    ImageSource,
    UnreadableImageError,
    decode_image,
    holds_deep_grey,
    in_threads,
    open_image,
)
from noisyzoo.data.user.listing import Listing, Note, notes_about

Track = Callable[[Iterable[Any]], Iterable[Any]]

BLANK_LEVELS = 16  # a picture that spans fewer of the 256 levels is nearly blank
SKETCH_SIDE = 32


class Look(NamedTuple):
    digest: bytes
    deep: bool
    extremes: tuple[float, ...]  # the lowest and the highest value of each channel in turn
    sketch: bytes  # a small grey copy, to find near-copies by


@dataclass(frozen=True)
class Survey:
    digests: dict[int, bytes]  # of the pixels of each readable row
    grey_range: GreyRange | None
    unreadable: list[Note]
    blank: list[str]
    nothing_to_see: bool
    sketches: np.ndarray  # [readable rows, side, side]

    @property
    def notes(self) -> list[Note]:
        scaling = [Note(describe_range(self.grey_range))] if self.grey_range else []
        return self.unreadable + scaling + notes_about({"Photos are nearly blank, and were kept": self.blank})

    def refuse_blank_set(self) -> None:
        if self.nothing_to_see:
            raise NoisyzooError(
                f"All {len(self.blank):,} pictures are nearly blank, {self.blank[0]!r} for one, so there is nothing "
                "to learn from. If they are masks, or colour images that use only part of 16 bits, save them with "
                "values that span 0 to 255."
            )


def survey_photos(listing: Listing, rows: Sequence[int], track: Track = iter) -> Survey:
    looks, unreadable = {}, []
    for outcome, row in zip(track(_looks(listing, rows)), rows, strict=True):
        if isinstance(outcome, Look):
            looks[row] = outcome
        else:
            unreadable.append(f"{listing.names[row]}: {outcome}")
    grey_range = shared_range([(look.extremes[0], look.extremes[1]) for look in looks.values() if look.deep])
    levels = np.array([look.extremes for look in looks.values()], np.float64).reshape(-1, 3, 2)
    if grey_range:
        deep = np.array([look.deep for look in looks.values()])
        levels[deep] = np.interp(np.nan_to_num(levels[deep]), grey_range, (0, 255))
    blank = np.ptp(levels, axis=2).max(1) < BLANK_LEVELS
    return Survey(
        {row: look.digest for row, look in looks.items()},
        grey_range,
        notes_about({"Unreadable photos were skipped": unreadable}),
        [listing.names[row] for row, is_blank in zip(looks, blank, strict=True) if is_blank],
        bool(looks) and _nothing_to_see(levels),
        np.frombuffer(b"".join(look.sketch for look in looks.values()), np.uint8).reshape(-1, SKETCH_SIDE, SKETCH_SIDE),
    )


def measure_grey_range(source: ImageSource) -> GreyRange | None:
    """The range that `survey_photos` would find, without decoding the ordinary photos."""
    ranges = []
    for row in range(len(source)):
        with suppress(NoisyzooError):  # whoever decodes it reports it
            if holds_deep_grey(item := source[row]):
                ranges.append(value_range(decode_image(item)))
    return shared_range(ranges)


def _nothing_to_see(levels: np.ndarray) -> bool:
    """All pictures are one plain colour, or black or white. Swatches of different colours can be told apart."""
    black_or_white = (levels.max((1, 2)) < BLANK_LEVELS) | (levels.min((1, 2)) > 255 - BLANK_LEVELS)
    return bool(black_or_white.all() or np.ptp(levels, axis=(0, 2)).max() < BLANK_LEVELS)


def _looks(listing: Listing, rows: Sequence[int]) -> Iterator[Look | str]:
    """For each photo, what it holds or the reason why it cannot be read."""

    def look_at(row: int) -> Look | str:
        try:
            image = decode_image(listing.source[row], at_least=128)
            image = image if (deep := is_deep(image)) else open_image(image)
        except UnreadableImageError as error:
            if isinstance(error.__cause__, FileNotFoundError):
                return "no such file"
            cause = str(getattr(error.__cause__, "strerror", None) or error.__cause__).strip()
            return "not an image" if cause.startswith("cannot identify") else cause
        extremes = value_range(image) * 3 if deep else tuple(np.ravel(image.getextrema()).tolist())
        grey = to_8_bits(image, shared_range([(extremes[0], extremes[1])]) or (0, 1)) if deep else image.convert("L")
        sketch = grey.resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.BILINEAR).tobytes()
        return Look(hashlib.sha256(str(image.size).encode() + image.tobytes()).digest()[:16], deep, extremes, sketch)

    return in_threads(look_at, rows, listing.source)
