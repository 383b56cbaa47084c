"""What `fit` finds besides wrong labels, and how accurate its model is.

python benchmarks/audit.py accuracy PHOTOS...
python benchmarks/audit.py strays PHOTOS PHOTOS...      # each set gets 5% of each other one
python benchmarks/audit.py harm PHOTOS PHOTOS...        # accuracy with such strays, and without
python benchmarks/audit.py unseen                       # CIFAR-10 with strays from a class that it lost
python benchmarks/audit.py copies PHOTOS...
python benchmarks/audit.py cifair duplicates_cifar10.csv
python benchmarks/audit.py votes votes.csv truth.csv    # truth.csv has the columns path and true
"""

import argparse
import csv
import io
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise, permutations
from pathlib import Path
from typing import cast

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageEnhance, ImageOps
from torch import Tensor

import noisyzoo
from noisyzoo.core.hardware import choose_device
from noisyzoo.core.steps import QUIET
from noisyzoo.data.benchmarks import load_benchmark
from noisyzoo.data.images import open_image
from noisyzoo.data.photos import Photos
from noisyzoo.data.sketches import sketches_of
from noisyzoo.data.user.read import check_user_data, list_user_data
from noisyzoo.recipes.fit import head_recipe
from noisyzoo.runs.stages import Stages
from noisyzoo.scoring.near_copies import NEIGHBOURS, group_copies
from noisyzoo.scoring.neighbours import nearest_neighbours
from noisyzoo.scoring.strays import find_strays

STRAY_SHARE, COPIES_OF_EACH_KIND, CIFAR_SAMPLE = 0.05, 15, 4000
STRAY_COLUMNS = ["Recall", "Precision", "Sure", "Own photos called sure", "Recall if all in one class"]
Rows = Iterator[list[object]]


def recompressed(image: Image.Image, quality: int) -> Image.Image:
    image.save(encoded := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(encoded).convert("RGB")


def cropped(image: Image.Image, *shares: float) -> Image.Image:
    left, top, right, bottom = np.multiply(shares, image.size * 2).tolist()
    return image.crop((left, top, right, bottom))


def exposed(image: Image.Image, factor: float) -> Image.Image:
    return recompressed(ImageEnhance.Brightness(image).enhance(factor), 75)


BILINEAR = Image.Resampling.BILINEAR
EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "Half the size": lambda image: recompressed(image.reduce(2), 75),
    "JPEG quality 30": lambda image: recompressed(image, 30),
    "Cropped to 64%": lambda image: cropped(image, 0.05, 0.15, 0.85, 0.95),
    "Turned 3° and moved": lambda image: cropped(image.rotate(3, Image.Resampling.BICUBIC), 0.07, 0.06, 0.97, 0.96),
    "Quarter-turned and 20% brighter": lambda image: exposed(image.rotate(90, expand=True), 1.2),
    "Mirrored and 20% darker": lambda image: exposed(ImageOps.mirror(image), 0.8),
    "Turned 12°, black corners": lambda image: recompressed(image.rotate(12, BILINEAR), 75),
    "Mirrored, turned 125°, white corners": lambda image: ImageOps.mirror(image).rotate(
        125, BILINEAR, fillcolor="white"
    ),
    "Turned 30° on a larger canvas": lambda image: recompressed(image.rotate(30, BILINEAR, expand=True), 75),
    "Mirrored and cropped to 76%": lambda image: cropped(ImageOps.mirror(image), 0.03, 0.08, 0.9, 0.95),
    "Turned 12° and cropped to 76%": lambda image: cropped(image.rotate(12, BILINEAR), 0.03, 0.08, 0.9, 0.95),
}


def stages_of(photos: Photos, options: argparse.Namespace) -> Stages:
    return Stages(photos, head_recipe(options.model, options.image_size), choose_device(), QUIET)


def embedded(photos: Photos, options: argparse.Namespace) -> Tensor:
    return cast(Tensor, stages_of(photos, options).features)


def fitted(data: object, options: argparse.Namespace) -> tuple[dict, list[dict], list[dict]]:
    with tempfile.TemporaryDirectory() as out:
        run = noisyzoo.fit(data, out=out, model=options.model, image_size=options.image_size, quiet=True)
        return run.results, run.labels, run.annotators


def true_labels(photos: Photos, table: Path) -> np.ndarray:
    """Photos that the table lacks keep their label."""
    with table.open(encoding="utf-8-sig", newline="") as file:
        truth = {Path(row["path"]).name: photos.class_names.index(row["true"]) for row in csv.DictReader(file)}
    return np.array([*map(truth.get, (Path(name).name for name in photos.names), photos.labels.tolist())])


def accuracy(options: argparse.Namespace) -> Rows:
    yield [
        "Set",
        "Photos",
        "Test accuracy",
        "Test photos not counted",
        "Strays",
        "Near-copies",
        "Classes that look alike",
    ]
    for path in options.paths:
        found = fitted(path, options)[0]
        pairs = "; ".join(map(" and ".join, found["look_alike_classes"]))
        yield [
            path.name,
            found["scored_samples"],
            f"{found['test_accuracy']:.1f}",
            found["leaked_test_photos"],
            found["strays"],
            found["photos_in_copy_groups"],
            pairs,
        ]


def planted(own: Tensor, labels: np.ndarray, foreign: Tensor) -> list[object]:
    """The cells under STRAY_COLUMNS. The strays get random labels, and then all the same one."""
    rng, num_classes = np.random.default_rng(0), int(labels.max()) + 1
    count = round(len(own) * STRAY_SHARE / (1 - STRAY_SHARE))
    both = torch.cat([own, foreign[rng.choice(len(foreign), count, replace=False)]])
    neighbours, groups = nearest_neighbours(both, NEIGHBOURS), torch.arange(len(both))
    spread, together = (
        find_strays(both, torch.from_numpy(np.append(labels, given)), num_classes, groups, neighbours)
        for given in (rng.integers(num_classes, size=count), np.zeros(count, int))
    )
    hits, sure, hits_together = (int(each[-count:].sum()) for each in (spread.likely, spread.sure, together.likely))
    shares = (hits / count, hits / max(1, int(spread.likely.sum())), sure / count)
    return [*(f"{share:.0%}" for share in shares), int(spread.sure.sum()) - sure, f"{hits_together / count:.0%}"]


def strays(options: argparse.Namespace) -> Rows:
    yield ["Set", "Strays from", *STRAY_COLUMNS]
    photos = {path.name: check_user_data(list_user_data(path)).train for path in options.paths}
    features = {name: embedded(each, options) for name, each in photos.items()}
    for name, other in permutations(photos, 2):
        yield [name, other, *planted(features[name], photos[name].labels.numpy(), features[other])]


def harm(options: argparse.Namespace) -> Rows:
    """Each set gets the next one's training photos as strays, with random labels."""
    yield ["Set", "Strays from", "Test accuracy with them", "Without"]
    for path, other in pairwise([*options.paths, options.paths[0]]):
        own, foreign, rng = list_user_data(path), list_user_data(other), np.random.default_rng(0)
        count = round(own.splits.count("train") * STRAY_SHARE / (1 - STRAY_SHARE))
        rows = rng.choice(foreign.splits.count("train"), count, replace=False).tolist()
        table = {
            "path": [*(own.source[row] for row in range(len(own.names))), *(foreign.source[row] for row in rows)],
            "label": [*own.labels, *rng.choice(sorted({*own.labels}), count)],
            "split": [*own.splits, *["train"] * count],
        }
        both = (fitted(data, options)[0]["test_accuracy"] for data in (pd.DataFrame(table).astype(str), path))
        yield [path.name, other.name, *(f"{each:.1f}" for each in both)]


def unseen(options: argparse.Namespace) -> Rows:
    """Strays of the same make as the set: CIFAR-10 loses one class, and gets some of its images back."""
    yield ["CIFAR-10 without", *STRAY_COLUMNS]
    cifar = load_benchmark("cifar10").take(range(CIFAR_SAMPLE))
    features, labels = embedded(cifar, options), cifar.labels.numpy()
    for label, name in enumerate(cifar.class_names):
        own = labels != label
        yield [name, *planted(features[own], labels[own] - (labels[own] > label), features[~own])]


def copies(options: argparse.Namespace) -> Rows:
    """With the features, and by the sketches alone, as in a run that has no frozen backbone."""
    columns = [["Copies", *EDITS, "The set's own photos in groups"]]
    for path in options.paths:
        listing, count = list_user_data(path), COPIES_OF_EACH_KIND * len(EDITS)
        originals = np.random.default_rng(0).choice(len(listing.names), count, replace=False).tolist()
        edits = [edit for edit in EDITS.values() for _ in range(COPIES_OF_EACH_KIND)]
        made = [edit(open_image(listing.source[row])) for edit, row in zip(edits, originals, strict=True)]
        rows = [*range(len(listing.names)), *originals]
        listed = {key: [getattr(listing, key)[row] for row in rows] for key in ("names", "labels", "splits")}
        source = [*(listing.source[row] for row in rows[:-count]), *made]
        photos = check_user_data(replace(listing, source=source, **listed))  # type: ignore[arg-type]
        assert photos.sketches is not None
        for name, features in {path.name: embedded(photos, options), "without features": None}.items():
            groups = group_copies(photos.sketches, features, photos.groups)
            own, found = groups[:-count], (groups[-count:] == groups[originals]).reshape(len(EDITS), -1).sum(1)
            columns.append([name, *found, (np.bincount(own)[own] > 1).sum()])
    yield from map(list, zip(*columns, strict=True))


def cifair(options: argparse.Namespace) -> Rows:
    """The pairs are looked for among all 60,000 images."""
    test, train, judgements = np.loadtxt(options.paths[0], int, delimiter=",", skiprows=1, usecols=(0, 1, 3)).T
    cifar = load_benchmark("cifar10")
    pixels, features, first_test = cast(Tensor, cifar.images), embedded(cifar, options), len(cifar.train)
    sketches = np.array([sketches_of(Image.fromarray(each).convert("L")) for each in pixels.numpy()])
    groups = group_copies(sketches, features, np.arange(len(sketches)))
    found = groups[train] == groups[first_test + test]
    yield ["ciFAIR's judgement", "Pairs", "Found"]
    for number, name in {1: "near-duplicate", 2: "very similar"}.items():  # CIFAR-10 has no exact ones
        yield [name, (judgements == number).sum(), f"{found[judgements == number].mean():.0%}"]
    yield ["all", len(found), f"{found.mean():.0%}"]
    leaked = np.flatnonzero(np.isin(groups[first_test:], groups[:first_test]))
    yield ["not listed", "", f"{len(np.setdiff1d(leaked, test))} test images"]


def votes(options: argparse.Namespace) -> Rows:
    """CROWDLAB gets five-fold probabilities on the same features, with the penalty that suits the majority best."""
    from cleanlab.multiannotator import get_label_quality_multiannotator
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss
    from sklearn.model_selection import cross_val_predict

    table, truth_table = options.paths
    photos = check_user_data(list_user_data(table))
    true = true_labels(photos, truth_table)
    assert photos.votes is not None
    names, majority = sorted({name for votes in photos.votes for name in votes}), photos.labels.numpy()
    cast = np.full((len(true), len(names)), np.nan)
    for at, ballots in enumerate(photos.votes):
        cast[at, [*map(names.index, ballots)]] = [*ballots.values()]
    counts = (~np.isnan(cast)).sum(0)
    real = (cast == true[:, None]).sum(0) / counts

    def row(method: str, labels: np.ndarray, reliability: np.ndarray) -> list[object]:
        covariance = np.cov(real, reliability, fweights=counts)
        return [
            method,
            f"{100 * (labels == true).mean():.1f}",
            f"{covariance[0, 1] / covariance.diagonal().prod() ** 0.5:.2f}",
        ]

    yield ["Consensus", "Right labels (%)", "Correlation of reliability with the truth, by votes"]
    yield row("Majority vote", majority, (cast == majority[:, None]).sum(0) / counts)
    features = embedded(photos, options)
    scaled = ((features - features.mean(0)) / features.std()).numpy()
    tried = [
        cross_val_predict(LogisticRegression(C=c), scaled, majority, method="predict_proba")
        for c in (1e-3, 3e-3, 0.01, 0.03)
    ]
    crowdlab = get_label_quality_multiannotator(
        cast, min(tried, key=lambda each: log_loss(majority, each)), verbose=False
    )
    quality = crowdlab["annotator_stats"]["annotator_quality"].sort_index().to_numpy()
    yield row("cleanlab's CROWDLAB", crowdlab["label_quality"]["consensus_label"].to_numpy(), quality)
    _, labels, annotators = fitted(table, options)
    suggested = {each["path"]: photos.class_names.index(each["suggested"]) for each in labels}
    reliability = {each["annotator"]: each["reliability"] for each in annotators}
    yield row("`fit`", np.array([suggested[name] for name in photos.names]), np.array([*map(reliability.get, names)]))


def main(arguments: list[str] | None = None) -> None:
    measures = {each.__name__: each for each in (accuracy, strays, harm, unseen, copies, cifair, votes)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("paths", type=Path, nargs="*")
    parser.add_argument("--model")
    parser.add_argument("--image-size", type=int)
    options = parser.parse_args(arguments)
    if len(options.paths) < (needed := {"unseen": 0, "strays": 2, "harm": 2, "votes": 2}.get(options.measure, 1)):
        parser.error(f"{options.measure} needs {needed} path{'s' * (needed > 1)}")
    try:
        with warnings.catch_warnings(action="ignore"):
            for number, cells in enumerate(measures[options.measure](options)):
                print(
                    "| " + " | ".join(map(str, cells)) + " |" + ("\n|" + "---|" * len(cells)) * (not number), flush=True
                )
    except (noisyzoo.NoisyzooError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
