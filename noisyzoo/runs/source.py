"""What runs train on: a benchmark, or a user's own photos, whose classes and noise are known once they are read."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.hardware import choose_device
from noisyzoo.core.settings import Settings
from noisyzoo.core.steps import Steps
from noisyzoo.data.user.listing import describe
from noisyzoo.data.user.photos import UserData, check_user_data, list_user_data
from noisyzoo.recipes import CUSTOM, get_recipe, split_name
from noisyzoo.runs.prepare import Source, prepare_benchmark
from noisyzoo.runs.source_digest import code_digest
from noisyzoo.scoring.judge import LabelJudge
from noisyzoo.training.setups import features_of, load_backbone

HOLDOUT = 0.1
HIGHEST_ESTIMATE = 0.9


class Recipes:
    """Turns the recipes of one data set into settings. `hints` say how a user's table is read."""

    def __init__(
        self, names: Sequence[str], data: Any = None, device: str | None = None, *, quiet: bool = True, **hints: Any
    ) -> None:
        self.device, self.steps = device, Steps(quiet)
        self._estimates: dict[object, float] = {}
        self.source: Source
        if CUSTOM in {split_name(name)[1] for name in names}:
            if data is None:
                raise NoisyzooError(
                    f"{names[0]} names no benchmark. Add one, as in {split_name(names[0])[0]}_cifar10, "
                    "or give your own photos with --data PATH."
                )
            listing = list_user_data(data, **hints)
            self.steps.say(describe(listing))
            count = len(listing.names)
            self.source = check_user_data(listing, track=lambda rows: self.steps.track(rows, count, "Checking photos"))
            for note in self.source.notes:
                warnings.warn(note.brief(), stacklevel=2)
        elif any(hints.values()) or not isinstance(data, str | os.PathLike | None):
            raise NoisyzooError(f"{names[0]} trains on its benchmark. For your own data, name the method alone.")
        else:
            self.source = None if data is None else Path(data)

    def settings(self, name: str, overrides: Mapping[str, Any]) -> Settings:
        photos = self.source if isinstance(self.source, UserData) else None
        classes = len(photos.class_names) if photos else None
        settings = get_recipe(name, overrides, num_classes=classes, estimate=self._estimate)
        settings = replace(settings, plugin_code=code_digest(settings, outside_only=True))
        unmeasured = photos and not (len(photos.test) or len(photos.holdout) or settings.holdout)
        return replace(settings, holdout=HOLDOUT) if unmeasured else settings

    def _estimate(self, settings: Settings) -> float:
        """The share of wrong labels, from the features that a frozen run needs anyway."""
        key = (settings.noise, settings.model, settings.image_size, settings.subset, settings.subset and settings.seed)
        if key not in self._estimates:
            device = choose_device(self.device)
            data, _ = prepare_benchmark(replace(settings, holdout=0.0), self.source, device)
            data, classes = replace(data, test=None, holdout=None), len(data.class_names)
            features = features_of(data, load_backbone(settings, classes, device), self.steps)["train"]
            judge = LabelJudge(features, data.train.labels, classes)
            self._estimates[key] = round(min(judge.noise_rate, HIGHEST_ESTIMATE), 2)
            self.steps.say(
                f"About {self._estimates[key]:.0%} of the labels seem wrong. Methods that need a rate get that."
            )
            for reason in judge.distrust:
                warnings.warn(f"{reason} If you know the rate, give it with --set noise_rate=R.", stacklevel=2)
        return self._estimates[key]
