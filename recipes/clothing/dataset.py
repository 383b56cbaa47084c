"""Alexey Grigorev's clothing data set (CC0): its photos, split by contributor, and what its own labels can measure."""

import csv
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.steps import Steps
from noisyzoo.data.photos import Photos
from noisyzoo.data.user.listing import warn_of
from noisyzoo.data.user.read import list_user_data
from noisyzoo.data.user.survey import open_photos

REPOSITORY = "https://github.com/alexeygrigorev/clothing-dataset"
SHARES = {"train": 0.55, "val": 0.2, "test": 0.25}
# The set's labels that mean one of Clothing1M's classes. Longsleeve, Polo, Blouse, Top and Body could each be several.
MEASURED = {
    "T-Shirt": "T-Shirt",
    "Shirt": "Shirt",
    "Hoodie": "Hoodie",
    "Blazer": "Suit",
    "Dress": "Dress",
    "Undershirt": "Vest",
}
# This label is checked apart from the accuracy, since any of three answers may be right.
OUTERWEAR, OUTERWEAR_CLASSES = "Outwear", ("Windbreaker", "Jacket", "Downcoat")
NO_SUCH_CLASS = ("Pants", "Shorts", "Skirt", "Shoes", "Hat")


def split_contributors(senders: Sequence[str]) -> list[str]:
    """A split for each photo. Largest first, each contributor joins the split that lacks the most photos."""
    lacking, split_of = {split: share * len(senders) for split, share in SHARES.items()}, {}
    for sender, count in sorted(Counter(senders).items(), key=lambda item: (-item[1], item[0])):
        split_of[sender] = split = max(lacking, key=lacking.__getitem__)
        lacking[split] -= count
    return [split_of[sender] for sender in senders]


def read_photos(checkout: Path, steps: Steps) -> Photos:
    """With the set's own labels, and without the clothes that Clothing1M has no class for."""
    if not (checkout / "images.csv").is_file():
        raise NoisyzooError(f"{checkout} has no images.csv. Name a clone of {REPOSITORY}.")
    rows = list(csv.DictReader((checkout / "images.csv").read_text("utf-8").splitlines()))
    table = {
        "path": [f"images/{row['image']}.jpg" for row in rows],
        "label": [row["label"] for row in rows],
        "split": split_contributors([row["sender_id"] for row in rows]),
    }
    photos = open_photos(list_user_data(pd.DataFrame(table), images=checkout), sorted({*table["label"]}), steps)
    warn_of(photos.notes)
    return photos.take(np.flatnonzero(~np.isin(own_labels(photos), NO_SUCH_CLASS)))


def own_labels(photos: Photos) -> np.ndarray:
    return np.array(photos.class_names)[photos.labels.numpy()]
