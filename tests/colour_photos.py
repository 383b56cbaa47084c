"""A photo set that any network can tell apart, even with random weights."""

import csv

import numpy as np
from PIL import Image

COLOURS = {"<script>": (200, 60, 60), "=1+1": (60, 200, 60), "blue": (60, 60, 200)}


def write_colour_photos(root):
    """120 training photos, of which ten are in the next class's folder and have `wrong` in their name."""
    rng, names = np.random.default_rng(0), list(COLOURS)
    for split, count in (("train", 120), ("test", 30)):
        for n in range(count):
            wrong = split == "train" and n < 10
            path = root / split / names[(n + wrong) % 3] / f"{'wrong' if wrong else 'right'}-{n}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            colour = COLOURS[names[n % 3]] + rng.normal(0, 15, 3) + rng.normal(0, 20, (24, 40, 3))
            Image.fromarray(colour.clip(0, 255).astype(np.uint8)).save(path)
    return root


def read_rows(table):
    with table.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
