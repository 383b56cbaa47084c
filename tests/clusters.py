"""Gaussian clouds with known classes, and wrong labels for them."""

import numpy as np


def clusters(sizes, distance=4.0, width=24):
    true = np.repeat(np.arange(len(sizes)), sizes)
    return distance * np.eye(width)[true] + np.random.default_rng(0).normal(size=(len(true), width)), true


def corrupt(true, rate, pair=False):
    rng, classes = np.random.default_rng(1), true.max() + 1
    shift = 1 if pair else rng.integers(1, classes, len(true))
    return np.where(rng.random(len(true)) < rate, (true + shift) % classes, true)
