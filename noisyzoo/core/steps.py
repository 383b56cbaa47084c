"""Progress through long steps: a bar with the time left on a terminal, and a line now and then elsewhere."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

ON_A_TERMINAL: dict[str, Any] = {
    "bar_format": "{desc} {percentage:3.0f}% {bar:20} {remaining} left",
    "mininterval": 0.5,
}
IN_A_LOG: dict[str, Any] = {"bar_format": "{desc} {percentage:.0f}%, {remaining} left\n", "mininterval": 30}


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
        return tqdm(items, description, total, initial=done, disable=self.quiet, delay=1, smoothing=0.02, **style)


QUIET = Steps(quiet=True)
