"""How many labels are wrong, from a person's answers about a random sample. review/script/survey.js does the same.

The order is a priority sample (Duffield, Lund and Thorup, 2007), so each of its prefixes has known chances. The scores
only steer it: where they are wrong, the interval is wider, and holds all the same.
"""

import hashlib
import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaincinv

from noisyzoo.core.errors import NoisyzooError

FLOOR = 0.02  # added to every score, so that labels that the model believes are asked about too
TAIL = 0.05


class Range(NamedTuple):
    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class SpotEstimate:
    left: float
    """The estimated number of wrong labels among the photos that nobody has looked at."""
    low: int
    high: int
    """The ends of its 90% interval."""
    unchecked: int
    """The number of those photos."""
    answers: int
    """The answers that count, which end at the first photo of the order that has none."""
    wrong: int
    """How many of them found a wrong label."""
    answers_to_halve: int
    """About how many more would halve the interval's width."""


@dataclass(frozen=True)
class SpotCheck:
    scores: np.ndarray
    verified: np.ndarray
    weights: np.ndarray
    keys: np.ndarray

    @property
    def order(self) -> np.ndarray:
        """The indices of the unverified photos, in the order in which to look at them."""
        order = self.keys.argsort(kind="stable")
        return order[~self.verified[order]]

    def estimate(self, answers: Mapping[int, bool] | Sequence[bool]) -> SpotEstimate:
        """`answers` is true where the label was wrong: by index, or as a list that follows `order`."""
        order, (answered, wrong) = self.order, self._marks(answers)
        waiting = order[~answered[order]]
        if not len(waiting):
            return SpotEstimate(0.0, 0, 0, 0, len(order), int(wrong.sum()), 0)
        sampled = np.zeros(len(answered), bool)
        sampled[order[: answered[order].argmin()]] = True
        standing_in = self.weights[sampled & wrong & ~self._passed(answered | self.verified, sampled)]
        limits, least = self.keys[waiting], self.weights[waiting].min()

        def after(more: int) -> Range:
            now, then = (np.minimum(1, standing_in * limits[each]) for each in (0, more))
            return _count(now, then, min(1, least * limits[more]), len(waiting) - more)

        found = after(0)
        half = (found.high - found.low) / 2
        to_halve = bisect_left(range(len(waiting)), True, key=lambda more: (it := after(more)).high - it.low <= half)
        ends = math.floor(found.low), math.ceil(found.high)
        return SpotEstimate(
            found.estimate, *ends, len(waiting), int(sampled.sum()), int(wrong[sampled].sum()), to_halve
        )

    def _passed(self, settled: np.ndarray, sampled: np.ndarray) -> np.ndarray:
        """The top of the ranking is known as far as it was reviewed, so its answers stand in for no others."""
        ranking = np.argsort(-self.scores, kind="stable")
        reviewed = np.flatnonzero(~sampled[ranking[: settled[ranking].argmin()]])
        return np.isin(np.arange(len(settled)), ranking[: reviewed.max(initial=0)])

    def _marks(self, answers: Any) -> tuple[np.ndarray, np.ndarray]:
        if not hasattr(answers, "items"):
            said = _flags("answers", answers)
            if len(said) > len(order := self.order):
                raise NoisyzooError(f"There are {len(said):,} answers for the {len(order):,} photos of the order.")
            answers = dict(zip(order.tolist(), said, strict=False))
        answers, count = dict(answers.items()), len(self.scores)
        for index in answers:
            if not isinstance(index, int | np.integer) or not 0 <= index < count:
                raise NoisyzooError(f"answers has the key {index!r}, but takes indices from 0 to {count - 1:,}.")
        answered, wrong, rows = np.zeros(count, bool), np.zeros(count, bool), np.array([*answers], int)
        answered[rows], wrong[rows] = True, _flags("answers", [*answers.values()])
        return answered & ~self.verified, wrong & ~self.verified


def spot_check(scores: Any, *, verified: Any = None, seed: int | None = None) -> SpotCheck:
    """A random order of the photos, the doubtful ones sooner. Answers about its first photos count the wrong labels.

    `scores` has a number from 0 to 1 for each photo, or is the result of `score_labels`, or a run's `labels`. Photos
    that are true in `verified` are left out. Unless there is a `seed`, other scores draw an independent order.
    """
    if isinstance(scores, Sequence) and scores and all(isinstance(row, Mapping) and "score" in row for row in scores):
        verified = [row.get("verified", False) for row in scores] if verified is None else verified
        scores = [row["score"] for row in scores]
    doubts = _numbers(getattr(scores, "score", scores))
    if doubts.ndim != 1 or not len(doubts) or not ((doubts >= 0) & (doubts <= 1)).all():
        raise NoisyzooError("scores must hold one number from 0 to 1 for each photo.")
    known = np.zeros(len(doubts), bool) if verified is None else _flags("verified", verified)
    if len(known) != len(doubts):
        raise NoisyzooError(f"verified has {len(known):,} entries for {len(doubts):,} scores.")
    if seed is None:
        seed = int.from_bytes(hashlib.sha256(doubts.tobytes() + known.tobytes()).digest())
    elif not isinstance(seed, int | np.integer) or seed < 0:
        raise NoisyzooError(f"seed must be a whole number of at least 0, not {seed!r}.")
    weights = np.sqrt(doubts + FLOOR).round(3)  # few digits keep the review page small
    draws = np.random.default_rng(seed).integers(1, 10**9, len(doubts)) / 10**9
    return SpotCheck(doubts, known, weights, (draws / weights).round(9))


def accuracy_change(chances: np.ndarray, changes: np.ndarray, unchecked: np.ndarray, agrees: np.ndarray) -> Range:
    """How many more of the unchecked test photos the model gets right than their labels say.

    Each wrong label of the sample has a chance, and a change: 1 if the model named the true class, -1 if it named the
    wrong label, 0 if neither, or NaN if that is not known. Each unchecked photo has its chance in `unchecked`, and
    `agrees` says whether the model names its label.
    """

    def count(change: int, among: np.ndarray) -> Range:
        sure, possible = (
            _count(chances[rows], chances[rows], among.min(initial=1), len(among))
            for rows in (changes == change, (changes == change) | np.isnan(changes))
        )
        return sure._replace(high=max(sure.high, possible.high))

    gained, lost = count(1, unchecked[~agrees]), count(-1, unchecked[agrees])
    estimate = gained.estimate - lost.estimate
    # The two counts are independent, so their margins add in squares.
    below = math.hypot(gained.estimate - gained.low, lost.high - lost.estimate)
    above = math.hypot(gained.high - gained.estimate, lost.estimate - lost.low)
    return Range(estimate, max(estimate - below, -agrees.sum()), min(estimate + above, (~agrees).sum()))


def _count(chances: np.ndarray, later: np.ndarray, least: float, most: int) -> Range:
    """The wrong labels that a sample missed, by the `chances` of its finds, once these have grown to `later`.

    This is the Horvitz-Thompson sum with the gamma interval of Fay and Feuer (1997). Its upper end supposes one more
    find, at the `least` chance, which keeps it honest when there are few.
    """
    total, variance = float(((1 - later) / chances).sum()), float(((1 - later) / (later * chances)).sum())
    extra = 1 / least - 1
    ends = _gamma(TAIL, total, variance), _gamma(1 - TAIL, total + extra, variance + extra / least)
    return Range(*(float(min(each, most)) for each in (total, ends[0], max(total, ends[1]))))


def _gamma(share: float, mean: float, variance: float) -> float:
    return float(gammaincinv(mean**2 / variance, share)) * variance / mean if mean > 0 else 0.0


def _numbers(values: Any) -> np.ndarray:
    """What is not numbers becomes one NaN, which no caller takes."""
    try:
        return np.asarray(values.tolist() if hasattr(values, "tolist") else values, float)
    except (TypeError, ValueError):
        return np.array(np.nan)


def _flags(name: str, values: Any) -> np.ndarray:
    if (flags := _numbers(values)).ndim != 1 or not np.isin(flags, (0, 1)).all():
        raise NoisyzooError(f"{name} must hold True or False for each photo.")
    return flags.astype(bool)
