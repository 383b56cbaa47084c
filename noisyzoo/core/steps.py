"""Progress through long steps: a bar with the time left on a terminal, and a line now and then elsewhere."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

ON_A_TERMINAL: dict[str, Any] = {
    "bar_format": "{desc} {percentage:3.0f}% {bar:20} {left} left",
    "mininterval": 0.5,
}
IN_A_LOG: dict[str, Any] = {"bar_format": "{desc} {percentage:.0f}%, {left} left\n", "mininterval": 30}


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return tqdm.format_interval(seconds)


class Bar(tqdm):
    monitor_interval = 0  # its thread would repeat the lines of a log

    @property
    def format_dict(self) -> Any:
        shown = super().format_dict
        done = shown["n"] - shown["initial"]
        rate = shown["rate"] or (done / shown["elapsed"] if shown["elapsed"] else 0)
        return shown | {"left": duration((shown["total"] - shown["n"]) / rate) if rate else "?"}


@dataclass(frozen=True)
class Steps:
    quiet: bool

    def say(self, message: str) -> None:
        if self.quiet:
            return
        if sys.stderr.isatty():
            tqdm.write(message, sys.stderr)
        else:
            print(message, file=sys.stderr, flush=True)

    def track(self, items: Iterable[Any] | None, total: float, description: str, done: float = 0) -> Any:
        """A tqdm, which is iterated over, or without `items` is updated by hand."""
        style = ON_A_TERMINAL | {"leave": False} if sys.stderr.isatty() else IN_A_LOG
        return Bar(items, description, total, initial=done, disable=self.quiet, delay=1, smoothing=0.02, **style)


QUIET = Steps(quiet=True)
