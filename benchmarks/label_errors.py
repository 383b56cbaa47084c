"""Finding wrong labels: noisyzoo beside cleanlab, on the same cached features.

    python benchmarks/label_errors.py human:worst human:aggregate PHOTOS...

A set is CIFAR-10 with one of CIFAR-10N's label sets, or photos that `noisyzoo fit` reads. Their true labels are in
PHOTOS.truth.csv or PHOTOS/truth.csv, with the columns path and true, and are also judged in place of the given ones.
True labels only score the results, and pick the better of cleanlab's two filters.
"""

import argparse
import csv
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from torch import Tensor

from noisyzoo import NoisyzooError, score_labels
from noisyzoo.core.hardware import choose_device, describe_hardware
from noisyzoo.recipes.fit import head_recipe
from noisyzoo.runs.source import Source

PENALTIES = (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1)
FILTERS = ("prune_by_noise_rate", "confident_learning")
HEADER = "| Labels | Samples | Wrong | Estimate (range) | Flagged | F1 | AP | CPU s | cleanlab: flagged | F1 | AP |"

Case = tuple[str, Tensor, np.ndarray, np.ndarray]  # a name, features, given labels and true labels


def cifar_cases(noise: str, options: argparse.Namespace, device: torch.device) -> Iterator[Case]:
    model = {"model": options.model} if options.model else {}
    source = Source("cifar10", options.data, device, quiet=False)
    source.photos = source.photos.train
    stages = source.stages(source.settings("ce_cifar10", {"protocol": "frozen", "noise": noise} | model))
    assert stages.features is not None
    yield f"CIFAR-10, `{noise}`", stages.features, stages.photos.labels.numpy(), source.photos.labels.numpy()


def photo_cases(path: Path, options: argparse.Namespace, device: torch.device) -> Iterator[Case]:
    source, beside = Source("custom", path, device), Path(f"{path}.truth.csv")
    photos = source.photos = source.photos.take(source.photos.rows("train", "val"))
    with (beside if beside.is_file() else path / "truth.csv").open(encoding="utf-8-sig", newline="") as file:
        try:
            truth = {row["path"]: photos.class_names.index(row["true"]) for row in csv.DictReader(file)}
            true = np.array([truth[name] for name in photos.names])
        except (KeyError, ValueError) as error:
            raise NoisyzooError(
                f"{file.name} needs a path and a true class for every training photo: {error}"
            ) from error
    features = source.stages(head_recipe(options.model)).features
    assert features is not None
    yield f"`{path.name}`", features, photos.labels.numpy(), true
    yield f"`{path.name}`, true labels", features, true, true


def run_cleanlab(features: Tensor, given: np.ndarray, wrong: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its usual recipe: logistic regression in five folds, with the penalty that predicts the given labels best."""
    rows = ((features - features.mean(0)) / features.std()).numpy()
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    candidates = (
        cross_val_predict(LogisticRegression(C=c, max_iter=1000), rows, given, cv=folds, method="predict_proba")
        for c in PENALTIES
    )
    held_out = min(candidates, key=lambda probabilities: log_loss(given, probabilities))
    flags = [find_label_issues(given, held_out, filter_by=name, n_jobs=1) for name in FILTERS]
    best = max(flags, key=lambda suspect: (f1_score(wrong, suspect, zero_division=0), -suspect.sum()))
    return best, 1 - get_label_quality_scores(given, held_out)


def quality(suspect: np.ndarray, score: np.ndarray, wrong: np.ndarray) -> str:
    if not wrong.any():
        return f"{suspect.mean():.1%} | | "
    return f"{suspect.mean():.1%} | {f1_score(wrong, suspect):.3f} | {average_precision_score(wrong, score):.3f}"


def table_row(name: str, features: Tensor, given: np.ndarray, true: np.ndarray) -> str:
    wrong, started = given != true, time.process_time()
    found = score_labels(given, features=features)
    seconds, (low, high) = time.process_time() - started, found.noise_range
    estimate = (
        f"{found.noise_rate:.1%} ({100 * low:.0f} to {100 * high:.0f}){', with a warning' * bool(found.distrust)}"
    )
    ours, theirs = quality(found.suspect, found.score, wrong), quality(*run_cleanlab(features, given, wrong), wrong)
    return f"| {name} | {len(given):,} | {wrong.mean():.1%} | {estimate} | {ours} | {seconds:.0f} | {theirs} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", help="human:VARIANT, or a folder of photos")
    parser.add_argument("--data", type=Path, help="where CIFAR-10 is")
    parser.add_argument("--model", help="the backbone, by default that of fit")
    parser.add_argument("--device")
    options = parser.parse_args()
    try:
        device = choose_device(options.device)
        print(f"{describe_hardware(device)}\n\n{HEADER}\n{'|---' * (HEADER.count('|') - 1)}|")
        for name in options.sets:
            cifar = name.startswith("human:")
            for case in cifar_cases(name, options, device) if cifar else photo_cases(Path(name), options, device):
                print(table_row(*case), flush=True)
    except (NoisyzooError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
