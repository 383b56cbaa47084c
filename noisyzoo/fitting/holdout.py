"""Which photos are held out of training. Near-copies stay on one side."""

from collections import Counter
from dataclasses import replace

import numpy as np

from noisyzoo.data.user.photos import UserData

HOLDOUT_SHARE, MAX_HOLDOUT, MIN_CLASS_TO_SPLIT = 0.1, 5_000, 5


def with_holdout(photos: UserData, groups: np.ndarray, seed: int, *, largest_group: float = np.inf) -> UserData:
    """Validation photos join their copies in training. With neither them nor test photos, a share is held out."""
    leaked = np.isin(groups[photos.holdout], groups[photos.train])
    train, holdout = np.concatenate([photos.train, photos.holdout[leaked]]), photos.holdout[~leaked]
    if not len(holdout) and not len(photos.test):
        held = _share_of_each_class(photos.labels[train], groups[train], seed, largest_group)
        train, holdout = train[~held], train[held]
    return replace(photos, train=train, holdout=holdout)


def _share_of_each_class(labels: np.ndarray, groups: np.ndarray, seed: int, largest_group: float) -> np.ndarray:
    """Single photos and then whole groups, while their classes have room. A tiny class has none."""
    share = min(HOLDOUT_SHARE, MAX_HOLDOUT / len(labels))
    sizes = Counter(labels.tolist())
    room = Counter({label: max(1, round(share * size)) for label, size in sizes.items() if size >= MIN_CLASS_TO_SPLIT})
    waiting: dict[int, list[int]] = {}
    for position in np.random.default_rng(seed).permutation(len(labels)):
        waiting.setdefault(groups[position], []).append(position)
    held = np.zeros(len(labels), bool)
    for members in sorted(waiting.values(), key=lambda members: len(members) > 1):
        needed = Counter(labels[members].tolist())
        if len(members) <= largest_group and all(count <= room[label] for label, count in needed.items()):
            room.subtract(needed)
            held[members] = True
    return held
