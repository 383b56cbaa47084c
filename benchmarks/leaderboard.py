"""Every method as a head on frozen DINOv2-small features, beside cleanlab and the true labels.

    python benchmarks/leaderboard.py [--data PATH] [--publish]

It tunes each method's learning rate on held-out noisy labels, runs every board, and writes a table and a plot.
Finished runs are kept in --out, and are run again only if their settings or their method's code have changed.
"""

import argparse
import hashlib
import json
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

import numpy as np
import torch
from joblib import Parallel, delayed

import noisyzoo
from benchmarks.leaderboard_report import BOARDS, CLEANLAB, TRUE_LABELS, Board, publish, write_report
from noisyzoo.core.hardware import choose_device, usable_cores
from noisyzoo.core.settings import Settings
from noisyzoo.core.steps import Steps
from noisyzoo.data.dataset import ImageData, Split
from noisyzoo.recipes import get_recipe
from noisyzoo.reports.selection import detection_metrics
from noisyzoo.runs.prepare import cut_down, prepare_benchmark
from noisyzoo.runs.results import label_results, results_of
from noisyzoo.runs.source_digest import code_digest
from noisyzoo.training.setups import features_of, heads, load_backbone
from noisyzoo.training.trainer import Trainer

RATES, HOLDOUT, FOLDS = (1e-3, 1e-2), 0.1, 5
KEPT = (
    *("test_accuracy", "holdout_accuracy", "suspect_f1", "score_average_precision", "suspects", "labels_judged"),
    *("estimated_noise", "realised_noise", "hardware"),
)
CPU = torch.device("cpu")
Arrays = dict[str, np.ndarray]  # which joblib shares between processes


@dataclass(frozen=True)
class Run:
    board: Board
    entrant: str  # a method, or one of the two references
    seed: int = 0
    lr: float | None = None
    tuning: bool = False

    def settings(self, overrides: dict[str, Any]) -> Settings:
        method = "ce" if self.entrant in (CLEANLAB, TRUE_LABELS) else self.entrant
        own = {"protocol": "frozen", "noise": self.board.noise, "seed": self.seed, "holdout": HOLDOUT * self.tuning}
        own |= {"lr": self.lr} if self.lr else {}
        return get_recipe(f"{method}_{self.board.dataset}", {f"recipe.{k}": v for k, v in own.items()} | overrides)

    def key(self, overrides: dict[str, Any]) -> str:
        settings = self.settings(overrides)
        text = f"{self.entrant} {settings} {code_digest(settings)}"
        return hashlib.sha256(text.encode()).hexdigest()[:12]


def labelled_features(settings: Settings, data_root: Path | None, device: torch.device) -> Arrays:
    data, _ = prepare_benchmark(settings, data_root, device)
    features = features_of(data, load_backbone(settings, len(data.class_names), device), Steps(quiet=False))
    labels = {"given": data.train.labels, "true": data.train.true_labels, "test_labels": data.splits["test"].labels}
    return {name: np.asarray(values) for name, values in (features | labels).items()}


def trained(settings: Settings, data: ImageData) -> Trainer:
    """The images of `data` are features already, and no model is saved, so the backbone itself is not needed."""
    features = {name: cast(torch.Tensor, split.images).clone() for name, split in data.splits.items()}
    backbone: Any = SimpleNamespace(width=features["train"].shape[1], preprocessing=None)
    trainer = Trainer(settings, data, CPU, heads(backbone, features, len(data.class_names), {}))
    for _ in trainer.train():
        pass
    return trainer


def with_cleanlab(settings: Settings, data: ImageData) -> dict[str, Any]:
    """Its usual path, with our head as the classifier: five folds, its default filter, and a fit on what is left."""
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores
    from sklearn.model_selection import StratifiedKFold

    train, labels = data.train, data.train.labels.numpy()
    probabilities = np.zeros((len(train), len(data.class_names)))
    for seen, unseen in StratifiedKFold(FOLDS, shuffle=True, random_state=settings.seed).split(labels, labels):
        fold = trained(settings, ImageData(data.class_names, *(train.take(torch.tensor(r)) for r in (seen, unseen))))
        probabilities[unseen] = torch.cat([*fold.predict(fold.inputs["test"])]).double().softmax(1)
    suspect = torch.from_numpy(find_label_issues(labels, probabilities, n_jobs=1))
    scores = torch.from_numpy(1 - get_label_quality_scores(labels, probabilities))
    final = trained(settings, replace(data, train=train.take((~suspect).nonzero()[:, 0])))
    return results_of(final) | detection_metrics(scores, suspect, train)


def measure(run: Run, overrides: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    torch.set_num_threads(1)
    settings, tensors = run.settings(overrides), {name: torch.tensor(values) for name, values in arrays.items()}
    given = tensors["true" if run.entrant == TRUE_LABELS else "given"]
    train = Split(tensors["train"], given, [""] * len(given), None if run.tuning else tensors["true"])
    test = None if run.tuning else Split(tensors["test"], tensors["test_labels"], [])
    data = cut_down(ImageData(tuple(map(str, range(int(tensors["true"].max()) + 1))), train, test), settings)
    line = {"board": run.board.name, "entrant": run.entrant, "seed": run.seed, "lr": settings.lr, "tuning": run.tuning}
    started = time.process_time()  # which other work on the machine hardly changes
    try:
        if run.entrant == CLEANLAB:
            results = with_cleanlab(settings, data)
        else:
            trainer = trained(settings, data)
            results = results_of(trainer) | ({} if run.tuning else label_results(trainer, trainer.judge_labels()))
    except noisyzoo.NoisyzooError as error:
        return line | {"error": str(error)}
    kept = {name: results[name] for name in KEPT if name in results}
    kept["seconds"] = round(time.process_time() - started, 1)
    return line | {name: round(value, 4) if isinstance(value, float) else value for name, value in kept.items()}


class Leaderboard:
    def __init__(self, asked: argparse.Namespace, overrides: dict[str, Any]) -> None:
        self.asked, self.overrides, self.log = asked, overrides, asked.out / "runs.jsonl"
        asked.out.mkdir(parents=True, exist_ok=True)
        self.log.touch()
        self.lines = {line["key"]: line for line in map(json.loads, self.log.read_bytes().splitlines())}
        self.arrays = cache(self._arrays)

    def entrants(self, board: Board) -> list[str]:
        everyone = [name.removesuffix(f"_{board.dataset}") for name in noisyzoo.list_recipes(f"*_{board.dataset}")]
        names = board.entrants or (*everyone, CLEANLAB, TRUE_LABELS)
        return [name for name in names if not self.asked.only or name in self.asked.only]

    def run(self, boards: list[Board]) -> None:
        trials = {
            (board.dataset, entrant): [Run(board, entrant, lr=rate, tuning=True) for rate in RATES]
            for board in BOARDS
            for entrant in self.entrants(board)
            if board.tunes and board.dataset in {each.rates_from for each in boards}
            if entrant not in ("auto", CLEANLAB)
        }
        self._finish(run for runs in trials.values() for run in runs)

        def rate(board: Board, entrant: str) -> float | None:
            """cleanlab's classifier is the cross-entropy head, and takes its rate."""
            tried = trials.get((board.rates_from, "ce" if entrant == CLEANLAB else entrant), [])
            best = max(tried, key=lambda run: self._line(run).get("holdout_accuracy", 0), default=None)
            return best.lr if best else None

        self._finish(
            Run(board, entrant, seed, rate(board, entrant))
            for board in boards
            for entrant in self.entrants(board)
            for seed in range(board.seeds)
        )

    def _line(self, run: Run) -> dict[str, Any]:
        return self.lines.get(run.key(self.overrides), {})

    def _arrays(self, board: Board, seed: int) -> Arrays:
        settings = replace(Run(board, "ce", seed).settings(self.overrides), subset=None)
        return labelled_features(settings, self.asked.data, choose_device(self.asked.device))

    def _finish(self, runs: Iterable[Run]) -> None:
        def keyed(run: Run, key: str, overrides: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
            return measure(run, overrides, arrays) | {"key": key}

        pending = sorted((run for run in runs if not self._line(run)), key=lambda run: run.entrant != CLEANLAB)
        tasks = [
            delayed(keyed)(
                run,
                run.key(self.overrides),
                self.overrides,
                self.arrays(run.board, 0 if run.board.noise.startswith("human") else run.seed),
            )
            for run in pending
        ]
        outcomes = Parallel(self.asked.jobs, return_as="generator_unordered", batch_size=1)(tasks)
        for number, line in enumerate(outcomes, 1):
            self.lines[line["key"]] = line
            with self.log.open("a", encoding="utf-8") as log:
                log.write(json.dumps(line) + "\n")
            print(f"[{number}/{len(tasks)}] {line['board']}: {line['entrant']} at {line['lr']:g}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="the folder with the benchmarks; else $NOISYZOO_DATA")
    parser.add_argument("--out", type=Path, default=ROOT / "runs/leaderboard")
    parser.add_argument("--only", nargs="+", metavar="METHOD", help="run only these; the report still shows all")
    parser.add_argument("--benchmarks", nargs="+", choices=sorted({board.dataset for board in BOARDS}))
    parser.add_argument("--jobs", type=int, default=usable_cores(), help="heads that train at a time, a core each")
    parser.add_argument("--device", help="where features are computed")
    parser.add_argument("--publish", action="store_true", help="renew the docs, recipes/results/ and recipes' rates")
    asked = parser.parse_args()
    leaderboard = Leaderboard(asked, {})
    leaderboard.run([board for board in BOARDS if not asked.benchmarks or board.dataset in asked.benchmarks])
    lines = [*leaderboard.lines.values()]
    print(write_report(lines, asked.out))
    if asked.publish:
        publish(lines, ROOT)


if __name__ == "__main__":
    try:
        main()
    except noisyzoo.NoisyzooError as error:
        sys.exit(f"Error: {error}")
