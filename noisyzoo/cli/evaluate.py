import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import noisyzoo
from noisyzoo.cli.options import Checkpoint, Device, ImageFolder, LabelColumn, PathColumn, Plugins

MAX_CLASSES_SHOWN = 20


def evaluate(
    checkpoint: Checkpoint,
    data: Annotated[
        Path | None, Option(metavar="PATH", help="Labelled images, or the folder with the benchmark.")
    ] = None,
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    images: ImageFolder = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the confusion matrix there.")] = None,
    device: Device = None,
    plugins: Plugins = None,
) -> None:
    """Measure a checkpoint on its test set, beside the recorded figure."""
    hints: dict[str, Any] = {"path_column": path_column, "label_column": label_column, "images": images}
    scores = asdict(noisyzoo.evaluate(checkpoint, data=data, plot=plot, device=device, plugins=plugins, **hints))
    print(json.dumps(scores, indent=2) if as_json else _describe(scores))


def _left_out(learnt: int | None) -> list[str]:
    if learnt is None:
        return ["This model has no record of its training photos. If any are among these, the figures are too high."]
    return [f"Left out           {learnt:,} images that the model has learnt, or copies of those"] * bool(learnt)


def _describe(scores: dict[str, Any]) -> str:
    from noisyzoo.data.user.listing import printable
    from noisyzoo.reports.tables import markdown_table

    recorded, by_class = scores["recorded_accuracy"], list(scores["class_accuracy"].items())
    heading = "Class"
    if len(by_class) > MAX_CLASSES_SHOWN:
        heading, by_class = "Weakest classes", sorted(by_class, key=lambda item: item[1])[:MAX_CLASSES_SHOWN]
    lines = [
        *([scores["substitute"], ""] if scores["substitute"] else []),
        f"Top-1 accuracy     {scores['test_accuracy']:6.2f}% of {scores['images']:,} images"
        + ("" if recorded is None else f" (recorded: {recorded:.2f}%)"),
        f"Top-5 accuracy     {scores['top5_accuracy']:6.2f}%",
        f"Calibration error  {scores['calibration_error']:6.2f}%",
        *_left_out(scores["learnt_images"]),
        "",
        markdown_table([heading, "Accuracy"], [[printable(name), f"{value:.1f}"] for name, value in by_class]),
    ]
    return "\n".join(lines)
