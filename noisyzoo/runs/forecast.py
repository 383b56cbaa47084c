"""A run that will keep a CPU busy for hours says so at once, and names the quicker ways."""

from time import monotonic

from noisyzoo.core.steps import duration
from noisyzoo.training.trainer import Trainer

LONG_SECONDS, SECONDS_TO_MEASURE = 2 * 3600, 2


class Forecast:
    def __init__(self, trainer: Trainer) -> None:
        self.trainer, self.open = trainer, trainer.device.type == "cpu" and not trainer.settings.frozen
        self.steps, self.started = -1, 0.0  # the first step is slow, and does not count

    def advice(self) -> str:
        """Called after every step. It answers at most once."""
        self.steps, now = self.steps + 1, monotonic()
        self.started = self.started if self.steps else now
        if not self.open or (elapsed := now - self.started) < SECONDS_TO_MEASURE:
            return ""
        self.open, at, settings = False, self.trainer.position, self.trainer.settings
        left = elapsed / self.steps * ((settings.epochs - at.epoch) * at.steps_in_epoch - at.step)
        if left < LONG_SECONDS:
            return ""
        ways = {"--protocol frozen": "trains a head on a pretrained network's features, computed once"}
        ways |= {"--model small_cnn --epochs 10": "trains a small network briefly"} if not settings.pretrained else {}
        ways = {"no --strategy": "keeps the network frozen, and trains a head"} if settings.audit else ways
        return "\n".join(
            [
                f"At this speed, about {duration(left)} are left on this CPU. Ctrl-C stops the run, and --resume "
                "continues it, on a GPU too. These are quicker, in a new --out folder:",
                *(f"  {flags:<32}{effect}" for flags, effect in ways.items()),
            ]
        )
