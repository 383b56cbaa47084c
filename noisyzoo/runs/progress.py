"""A bar with the time left on a terminal, and one plain line an epoch elsewhere."""

from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from noisyzoo.training.trainer import Position

SHOWN = {"loss": "loss {:.3f}", "test_accuracy": "test {:.2f}%", "holdout_accuracy": "held out {:.2f}%"}
SHOWN |= {"kept": "kept {:.0%}", "estimated_noise": "noise {:.0%}"}


def summary(metrics: dict[str, Any]) -> str:
    return "  ".join(form.format(metrics[key]) for key, form in SHOWN.items() if key in metrics)


class RunProgress:
    def __init__(self, epochs: int, start: Position, *, quiet: bool) -> None:
        self.epochs, console = epochs, Console(stderr=True)
        self.plain = not quiet and not console.is_terminal
        self.bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(bar_width=20),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            TextColumn("left  {task.fields[summary]}"),
            console=console,
            disable=quiet or self.plain,
            refresh_per_second=2,
            speed_estimate_period=120,
        )
        self.task = self.bar.add_task("", total=epochs, completed=start.epoch, summary="")

    def __enter__(self) -> "RunProgress":
        if not self.bar.disable:
            self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def show(self, at: Position) -> None:
        if not self.bar.disable:
            self.bar.update(
                self.task,
                completed=at.epoch + at.step / at.steps_in_epoch,
                description=f"epoch {min(at.epoch + 1, self.epochs)}/{self.epochs}",
                summary=summary(at.history[-1]) if at.history else "",
            )
        elif self.plain and at.step == 0:
            recent = [line["seconds"] for line in at.history[-10:]]
            left = timedelta(seconds=round(sum(recent) / len(recent) * (self.epochs - at.epoch)))
            line = f"epoch {at.epoch}/{self.epochs}  {summary(at.history[-1])}  {recent[-1]:.1f} s  {left} left"
            print(line, file=self.bar.console.file, flush=True)
