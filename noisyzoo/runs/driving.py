"""Take a trainer to its end: show its progress, keep snapshots, and stop between two steps on a signal."""

import signal
from collections.abc import Callable
from typing import Any

from noisyzoo.core.errors import Interrupted
from noisyzoo.core.processes import any_process, from_leader, is_leader, world_size
from noisyzoo.core.signals import stop_requests
from noisyzoo.core.steps import Steps
from noisyzoo.reports.summary import in_brief
from noisyzoo.runs.forecast import Forecast
from noisyzoo.runs.snapshots import Snapshots
from noisyzoo.training.trainer import Trainer

STEPS_BETWEEN_STOP_VOTES = 16


def train_resumably(
    trainer: Trainer,
    snapshots: Snapshots,
    steps: Steps,
    record_epoch: Callable[[dict[str, Any]], None] = lambda _: None,
) -> None:
    at, epochs, forecast = trainer.position, trainer.settings.epochs, Forecast(trainer)
    with (
        stop_requests() as signals,
        steps.track(None, epochs, "Training", at.epoch + at.step / at.steps_in_epoch) as bar,
    ):
        for at in trainer.train():
            bar.update(at.epoch + at.step / at.steps_in_epoch - bar.n)
            if advice := forecast.advice():
                steps.say(advice)
            if at.step == 0 and is_leader():
                record_epoch(line := at.history[-1])
                steps.say(f"epoch {at.epoch}/{epochs}  {in_brief(line)}  {line['seconds']:.1f} s")
            stop = bool(signals)
            if world_size() > 1:
                stop = at.step % STEPS_BETWEEN_STOP_VOTES == 0 and any_process(stop, trainer.device)
            if is_leader() and (stop or snapshots.due) and trainer.step.loss_sum.isfinite():
                snapshots.save(trainer.state_dict())
            if stop:
                from_leader(lambda: None)  # torchrun ends all processes once one exits
                raise Interrupted(signals[0] if signals else signal.SIGTERM)
