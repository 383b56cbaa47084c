"""Progress through long steps: a bar on a terminal, and a plain line now and then elsewhere."""

import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

Item = TypeVar("Item")
SECONDS_BETWEEN_LINES = 60


@dataclass(frozen=True)
class Steps:
    quiet: bool

    def say(self, message: str) -> None:
        if not self.quiet:
            print(message, file=sys.stderr, flush=True)

    def track(self, items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
        from rich.console import Console  # not at the top, since hubconf.py does without it
        from rich.progress import track

        console = Console(stderr=True)
        if console.is_terminal and not self.quiet:
            yield from track(items, f"{description:<28}", total, console=console, refresh_per_second=2)
            return
        self.say(description)
        started = last_line = time.monotonic()
        for done, item in enumerate(items, 1):
            yield item
            if (now := time.monotonic()) - last_line > SECONDS_BETWEEN_LINES and done < total:
                last_line, left = now, timedelta(seconds=round((now - started) * (total / done - 1)))
                self.say(f"  {done / total:.0%}, {left} left")
