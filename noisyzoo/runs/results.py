"""The one writer of what a finished run leaves in its folder."""

from collections.abc import Callable
from statistics import fmean
from typing import Any

from noisyzoo.checkpoints.format import save_checkpoint
from noisyzoo.core.hardware import describe_hardware, versions
from noisyzoo.core.processes import world_size
from noisyzoo.models.ensemble import arguments_of
from noisyzoo.reports.diagnostics import draw_diagnostics
from noisyzoo.reports.labels import write_labels
from noisyzoo.reports.selection import detection_metrics
from noisyzoo.runs.folder import RunFolder
from noisyzoo.runs.source_digest import code_digest
from noisyzoo.training.label_evidence import Judgement
from noisyzoo.training.trainer import Trainer

# Writes the files about the labels, and adds to the results. `fit` has its own, since it judges labels beforehand.
LabelReport = Callable[[dict[str, Any]], None]


def results_of(trainer: Trainer) -> dict[str, Any]:
    history, networks = trainer.position.history, len(trainer.networks)
    results: dict[str, Any] = {"recipe": trainer.settings.name}
    results |= {key: history[-1][key] for key in ("test_accuracy", "holdout_accuracy") if key in history[-1]}
    if "test_accuracy" in results:
        results["test_accuracy_last10"] = round(fmean(line["test_accuracy"] for line in history[-10:]), 4)
    part = "ensemble" if trainer.strategy.ensemble else "first"
    accuracy_of = "one network" if networks == 1 else f"the {part} of {networks} networks"
    return results | {
        "accuracy_of": accuracy_of + ", with averaged weights" * bool(trainer.average),
        "train_samples": len(trainer.data.train),
        "data_sha256": trainer.data.train.fingerprint(),
        "code_sha256": code_digest(trainer.settings),
        "seconds": round(sum(line["seconds"] for line in history), 1),
        "hardware": describe_hardware(trainer.device) + f" × {world_size()}" * (world_size() > 1),
        "precision": str(trainer.precision).removeprefix("torch."),
        "compiled": trainer.step.compiled,
        "cuda_graph": trainer.step.graph is not None,
        "versions": versions(),
    }


def label_results(trainer: Trainer, judgement: Judgement) -> dict[str, Any]:
    return judgement.results | detection_metrics(judgement.scores, judgement.suspect, trainer.data.train)


def write_results(trainer: Trainer, folder: RunFolder, report_labels: LabelReport | None = None) -> dict[str, Any]:
    settings, data, setup, results = trainer.settings, trainer.data, trainer.setup, results_of(trainer)
    model = setup.as_classifier(trainer.model)
    save_checkpoint(
        folder.path,
        model,
        class_names=data.class_names,
        preprocessing=setup.preprocessing,
        recipe=settings.to_json(),
        model_args=setup.model_args | arguments_of(model),
        grey_range=data.grey_range,
    )
    if settings.diagnostics:
        draw_diagnostics(trainer.strategy.diagnostic(trainer.labels), data.train, folder.path / "diagnostics.png")
    if report_labels:
        report_labels(results)
    else:
        judgement = trainer.judge_labels()
        results |= label_results(trainer, judgement)
        write_labels(
            folder.path / "labels.csv",
            data.train.names,
            data.class_names,
            given=data.train.labels,
            suggested=judgement.suggested,
            scores=judgement.scores,
            suspect=judgement.suspect,
        )
    folder.finish(results, trainer.position.history)
    return results
