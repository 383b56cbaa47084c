from pathlib import Path
from typing import Any

from noisyzoo.reports.figures import literal, new_figure, save_figure

PANELS = {
    "Accuracy (%)": {"test_accuracy": "test", "holdout_accuracy": "held out, noisy labels"},
    "Labels trusted (%)": {"selection_precision": "precision", "selection_recall": "recall", "kept": "share kept"},
    "Training loss": {"loss": "loss"},
}


def draw_curves(history: list[dict[str, Any]], title: str, target: Path) -> None:
    logged = {key for line in history for key in line}
    shown = {label: series for label, series in PANELS.items() if logged & series.keys()}
    figure, panels = new_figure(max(1, len(shown)), width=4.2, height=3.5)
    for panel, (label, series) in zip(panels, shown.items(), strict=False):
        scale = 100 if "kept" in series else 1
        for key in (key for key in series if key in logged):
            points = [(line["epoch"], scale * line[key]) for line in history if line.get(key) is not None]
            panel.plot(*zip(*points, strict=True), label=series[key], marker="." if len(history) < 20 else None)
        panel.set(xlabel="Epoch", ylabel=label)
        panel.xaxis.get_major_locator().set_params(integer=True)
        if len(series) > 1:
            panel.legend(frameon=False)
    figure.suptitle(literal(title))
    save_figure(figure, target)
