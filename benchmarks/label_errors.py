"""noisyzoo and cleanlab side by side, with the same backbone, on any labelled photos that `noisyzoo fit` reads.

    python benchmarks/label_errors.py PHOTOS --truth truth.csv      # wrong labels are known; columns: path, true
    python benchmarks/label_errors.py PHOTOS --noise pair:0.3       # labels are right, and some are then changed
    python benchmarks/label_errors.py PHOTOS --truth truth.csv --noise none     # with the true labels restored

True labels only score the results. Every setting of either side is fixed, or chosen on the given labels.
"""

import argparse
import csv
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import noisyzoo
from noisyzoo.cells import as_cell, from_cell
from noisyzoo.data.noise import draw_labels, transition_matrix
from noisyzoo.data.user.photos import UserData, check_user_data, list_user_data
from noisyzoo.errors import NoisyzooError
from noisyzoo.fitting.embedding import embed_photos
from noisyzoo.fitting.start import choose_start
from noisyzoo.noise_spec import Noise
from noisyzoo.runtime.hardware import choose_device, describe_hardware
from noisyzoo.runtime.steps import Steps

PENALTIES = (0.001, 0.003, 0.01, 0.03, 0.1, 1.0)
FILTERS = ("prune_by_noise_rate", "confident_learning")


@dataclass(frozen=True)
class Outcome:
    method: str
    accuracy: float
    seconds: float
    suspect: np.ndarray | None = None
    score: np.ndarray | None = None

    def row(self, wrong: np.ndarray) -> str:
        flagged = f1 = precision = ""
        if self.suspect is not None:
            flagged = f"{self.suspect.mean():.1%}"
            if wrong.any():
                f1 = f"{f1_score(wrong, self.suspect):.3f}"
                precision = f"{average_precision_score(wrong, self.score):.3f}"
        return f"| {self.method} | {self.accuracy:.1f} | {f1} | {precision} | {flagged} | {self.seconds:.0f} |"


def read_rows(table: Path) -> list[dict[str, str]]:
    with table.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def true_labels(photos: UserData, table: Path | None) -> np.ndarray:
    if table is None:
        return photos.labels[photos.train]
    try:
        truth = {row["path"]: photos.class_names.index(row["true"]) for row in read_rows(table)}
        return np.array([truth[photos.listing.names[row]] for row in photos.train])
    except (KeyError, ValueError) as error:
        raise NoisyzooError(f"{table} needs a path and a true class for every training photo: {error}") from error


def run_cleanlab(photos: UserData, given: np.ndarray, model: str, device: torch.device) -> Iterator[Outcome]:
    """Its usual recipe: logistic regression on frozen features, five folds, and retraining without the suspects."""
    started, backbone = time.perf_counter(), choose_start(model, None).backbone(len(photos.class_names), device)
    embedded = embed_photos(backbone, photos, Steps(False))
    train, test = embedded[photos.train], embedded[photos.test]
    features, test_features = (((each - train.mean(0)) / train.std()).numpy() for each in (train, test))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    held_out = {
        c: cross_val_predict(LogisticRegression(C=c, max_iter=1000), features, given, cv=folds, method="predict_proba")
        for c in PENALTIES
    }
    c = min(PENALTIES, key=lambda c: log_loss(given, held_out[c]))
    shared_seconds = time.perf_counter() - started

    def outcome(method: str, suspect: np.ndarray | None = None, score: np.ndarray | None = None) -> Outcome:
        kept = slice(None) if suspect is None else ~suspect
        classifier = LogisticRegression(C=c, max_iter=1000).fit(features[kept], given[kept])
        accuracy = 100 * classifier.score(test_features, photos.labels[photos.test])
        return Outcome(method, accuracy, shared_seconds, suspect, score)

    yield outcome("logistic regression on the given labels")
    score = 1 - get_label_quality_scores(given, held_out[c])
    for name in FILTERS:
        yield outcome(f"cleanlab, `{name}`", find_label_issues(given, held_out[c], filter_by=name, n_jobs=1), score)


def run_noisyzoo(photos: UserData, given: np.ndarray, options: argparse.Namespace, scratch: Path) -> Outcome:
    names, table = photos.listing.names, scratch / "photos.csv"
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "split", "root"])
        for split, rows, labels in (("train", photos.train, given), ("test", photos.test, photos.labels[photos.test])):
            for row, label in zip(rows, labels, strict=True):
                writer.writerow([as_cell(names[row]), as_cell(photos.class_names[label]), split, photos.listing.root])
    run = noisyzoo.fit(
        table, out=options.out or scratch / "run", model=options.model, strategy=options.strategy, device=options.device
    )
    by_path = {from_cell(row["path"]): row for row in read_rows(run.folder / "labels.csv")}
    verdicts = [by_path[names[row]] for row in photos.train]
    suspect, score = (np.array([float(each[column]) for each in verdicts]) for column in ("suspect", "score"))
    return Outcome("`noisyzoo fit`", run.results["test_accuracy"], run.results["seconds"], suspect > 0, score)


def compare(options: argparse.Namespace) -> None:
    if options.truth is None and options.noise is None:
        raise NoisyzooError("Give --truth, --noise, or both.")
    device, photos = choose_device(options.device), check_user_data(list_user_data(options.photos))
    if not len(photos.test):
        raise NoisyzooError(f"{options.photos} needs a test split with correct labels.")
    true, given = true_labels(photos, options.truth), photos.labels[photos.train]
    if options.noise is not None:
        noise, given = Noise.parse(options.noise), true
        if noise.kind in ("human", "instance", "nearest"):
            raise NoisyzooError(f"This benchmark cannot make {noise.kind} noise.")
        if noise.kind != "none":
            given = draw_labels(torch.from_numpy(true), transition_matrix(noise, photos.class_names), 0).numpy()

    outcomes = [*run_cleanlab(photos, given, options.model, device)]
    with tempfile.TemporaryDirectory() as scratch:
        outcomes.append(run_noisyzoo(photos, given, options, Path(scratch)))
    wrong = given != true
    print(f"{len(given):,} photos, {wrong.mean():.1%} wrong, {options.model}, {describe_hardware(device)}\n")
    print("| Method | Test accuracy | F1 | Average precision | Flagged | Seconds |\n|---|---|---|---|---|---|")
    print("\n".join(outcome.row(wrong) for outcome in outcomes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, help="class folders or a CSV, with a test split")
    parser.add_argument("--truth", type=Path, help="CSV with the columns path and true")
    parser.add_argument("--noise", help="none, symmetric:R, uniform:R, pair:R or mixed:P,S, applied to the true labels")
    parser.add_argument("--model")
    parser.add_argument("--strategy")
    parser.add_argument("--device")
    parser.add_argument("--out", type=Path, help="keep noisyzoo's run folder here")
    try:
        compare(parser.parse_args())
    except (NoisyzooError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
