"""Holding photos out of training, where the data has neither a validation nor a test split."""

from collections import Counter
from dataclasses import replace

import numpy as np

from noisyzoo.data.user.photos import UserData

HOLDOUT_SHARE, MAX_HOLDOUT, MIN_CLASS_TO_SPLIT = 0.1, 5_000, 5


def with_holdout(photos: UserData, seed: int) -> UserData:
    if len(photos.holdout) or len(photos.test):
        return photos
    train, holdout = _hold_out(photos.train, photos.labels, photos.first_copy, seed)
    return replace(photos, train=train, holdout=holdout)


def _hold_out(rows: np.ndarray, labels: np.ndarray, first_copy: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A share of each class. Photos that have copies, and classes that are tiny, stay in training."""
    share, counts = min(HOLDOUT_SHARE, MAX_HOLDOUT / len(rows)), Counter(labels[rows].tolist())
    room = {label: max(1, round(share * count)) for label, count in counts.items() if count >= MIN_CLASS_TO_SPLIT}
    copies = np.bincount(first_copy[rows])
    held = np.zeros(len(rows), bool)
    for position in np.random.default_rng(seed).permutation(len(rows)):
        row = rows[position]
        if copies[first_copy[row]] == 1 and room.get(labels[row]):
            room[labels[row]] -= 1
            held[position] = True
    return rows[~held], rows[held]
