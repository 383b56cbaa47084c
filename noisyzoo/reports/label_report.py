"""`report.html`: one offline page for reviewing suspect labels and downloading the corrected list."""

import base64
import hashlib
import io
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import torch

from noisyzoo.data.images import open_image
from noisyzoo.data.user.listing import Note
from noisyzoo.data.user.photos import UserData
from noisyzoo.errors import NoisyzooError
from noisyzoo.files import write_text

MAX_CARDS, BORDERLINE_CARDS = 1500, 60
EXAMPLES, MAX_CLASSES_WITH_EXAMPLES = 4, 150
CARD_PIXELS, EXAMPLE_PIXELS = 224, 96
MAX_NOTE_ITEMS = 200


def write_label_report(
    target: Path,
    photos: UserData,
    *,
    scores: np.ndarray,
    suspect: np.ndarray,
    alternative: np.ndarray,
    notes: Sequence[Note],
    results: Mapping[str, Any],
) -> None:
    """The arrays follow `photos.scored`. `alternative` is the likeliest class besides the given one."""
    order = np.argsort(-scores, kind="stable")
    ranked = photos.scored[order]
    rows, suspects = np.concatenate([ranked, photos.test]), int(suspect.sum())
    described = suspects + BORDERLINE_CARDS
    cards = ranked[: min(MAX_CARDS, described)]
    given, listing = photos.labels[ranked], photos.listing
    rates = results["estimated_noise_by_class"]
    # Every list about photos starts with the most suspect one, so shorter lists line up with longer ones.
    data = {
        "classes": photos.class_names,
        "noise": [rates.get(name) for name in photos.class_names],
        "root": None if listing.root is None else str(listing.root).encode(errors="replace").decode(),
        "paths": [listing.names[row] for row in rows],
        "given": photos.labels[rows].tolist(),
        "splits": "".join({"train": "t", "val": "v", "test": "e"}[listing.splits[row]] for row in rows),
        "scored": len(ranked),
        "suspects": suspects,
        "scores": scores[order][:described].round(3).tolist(),
        "alternative": alternative[order][:described].tolist(),
        "thumbnails": _thumbnails(photos, cards, CARD_PIXELS),
        "examples": _examples(photos, ranked, [*given[: len(cards)], *alternative[order][: len(cards)]]),
    }
    identity = repr([data[key] for key in ("root", "classes", "paths", "given")]).encode()
    assets = files(__package__) / "label_report_assets"
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = template.from_string((assets / "page.html").read_text("utf-8")).render(
        data=data | {"identity": hashlib.sha256(identity).hexdigest()[:16]},
        title=Path(str(data["root"])).name if data["root"] else "data set",
        results=results,
        notes=notes,
        max_note_items=MAX_NOTE_ITEMS,
        without_cards=max(0, suspects - len(cards)),
        style=(assets / "page.css").read_text("utf-8"),
        script=(assets / "page.js").read_text("utf-8"),
    )
    write_text(target, page)


def _examples(photos: UserData, ranked: np.ndarray, mentioned: Sequence[int]) -> dict[int, list[str]]:
    """The least doubted photos of the classes that the cards mention most, to compare a suspect with."""
    mentions, surest_first = np.bincount(mentioned), ranked[::-1]
    labels = photos.labels[surest_first]
    return {
        int(label): _thumbnails(photos, surest_first[labels == label][:EXAMPLES], EXAMPLE_PIXELS)
        for label in np.argsort(-mentions, kind="stable")[:MAX_CLASSES_WITH_EXAMPLES]
        if mentions[label]
    }


def _thumbnails(photos: UserData, rows: np.ndarray, side: int) -> list[str]:
    def thumbnail(row: int) -> str:
        try:
            image = open_image(photos.listing.source[int(row)], at_least=side)
        except NoisyzooError:
            return ""  # a photo removed during training is no reason to lose the run
        image.thumbnail((side, side))
        image.info.clear()  # metadata may say where a photo was taken
        image.save(encoded := io.BytesIO(), "WEBP", quality=60, method=2)
        return base64.b64encode(encoded.getvalue()).decode()

    with ThreadPoolExecutor(1 if photos.listing.root is None else min(8, torch.get_num_threads())) as pool:
        return list(pool.map(thumbnail, rows))
