"""Training on the judged labels: first without the held-out photos, which measure it, and at last with them."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from noisyzoo.data.dataset import ImageData, Split
from noisyzoo.data.user.photos import UserData
from noisyzoo.features.backbone import Backbone
from noisyzoo.fitting.judged_labels import JudgedLabels
from noisyzoo.fitting.plan import Plan
from noisyzoo.runs.results import LabelReport
from noisyzoo.runs.run import run_training
from noisyzoo.runtime.steps import Steps
from noisyzoo.scoring.class_table import ClassTable
from noisyzoo.settings import Settings
from noisyzoo.training.build import model_arguments
from noisyzoo.training.setups import Setup, heads, whole_networks
from noisyzoo.training.trainer import Trainer

HEAD_STEPS = 600
CLOSING_RATE_SHARE = 0.2


@dataclass(frozen=True)
class Lesson:
    """Rows of the listing, and what is believed of each one's class."""

    rows: np.ndarray
    beliefs: ClassTable

    @property
    def labels(self) -> Tensor:
        return self.beliefs.classes.gather(1, self.beliefs.values.argmax(1, keepdim=True))[:, 0]

    @property
    def noise_rate(self) -> float:
        """The share of `labels` that is expected to be wrong still."""
        return max(0.0, 1 - float(self.beliefs.values.amax(1).mean()))


@dataclass(frozen=True)
class Course:
    """`first` was judged without the held-out labels. `closing` has those photos too, if there are any."""

    first: Lesson
    closing: Lesson | None
    holdout: np.ndarray
    flip: bool = False


@dataclass(frozen=True)
class Learner:
    plan: Plan
    photos: UserData
    course: Course
    backbone: Backbone
    features: Tensor  # for each row of the listing
    steps: Steps

    def run(self, out: Path, report: LabelReport, *, resume: bool) -> dict[str, Any]:
        """Train, and write the run folder."""
        first, closing, closing_results = self.course.first, self.course.closing, {}
        if self.plan.strategy:
            classes, network = len(self.photos.class_names), self.backbone.network
            settings = self.plan.finetuning(classes, first.noise_rate, self.course.flip, network)
        else:
            settings = self.plan.head()
        data = self._data(settings, first, self.course.holdout)
        setup = self._whole_networks(settings, data) if self.plan.strategy else self._heads(first, self.course.holdout)

        def saved_model(network: nn.Module) -> nn.Module:
            if closing is None:
                return setup.as_classifier(network)
            self.steps.say("Training on the held-out photos too")
            trainer = (
                self._finetune_on(closing, settings, setup, network) if self.plan.strategy else self._head(closing)
            )
            closing_results["train_samples"] = len(closing.rows)
            closing_results.update({k: v for k, v in trainer.position.history[-1].items() if k == "test_accuracy"})
            return trainer.setup.as_classifier(trainer.results_of[0])

        def report_labels(results: dict[str, Any]) -> None:
            results |= closing_results
            report(results)

        if not self.plan.strategy:
            self.steps.say("Training the classifier")
        return run_training(
            settings,
            data,
            out,
            device=self.backbone.device,
            resume=resume,
            quiet=self.steps.quiet or not self.plan.strategy,
            setup=replace(setup, as_classifier=saved_model),
            strategy=None if self.plan.strategy else _for_head(first, settings),
            report_labels=report_labels,
        )

    def _data(self, settings: Settings, lesson: Lesson, holdout: np.ndarray | None = None) -> ImageData:
        def split(rows: np.ndarray | None) -> Split | None:
            return self.photos.split(rows, size) if rows is not None and len(rows) else None

        size = settings.resize or settings.image_size
        train = self.photos.split(lesson.rows, size)
        if not settings.frozen:
            train = replace(train, labels=lesson.labels)
        return ImageData(self.photos.class_names, train, split(self.photos.test), split(holdout))

    def _heads(self, lesson: Lesson, holdout: np.ndarray | None = None) -> Setup:
        rows = {"train": lesson.rows, "test": self.photos.test, "holdout": holdout}
        features = {name: self.features[each] for name, each in rows.items() if each is not None}
        setup = heads(self.backbone, features, len(self.photos.class_names), model_arguments(self.plan.start.settings))
        return replace(setup, new_network=lambda: _zeroed(setup.new_network()))

    def _head(self, lesson: Lesson) -> Trainer:
        settings, device = self.plan.head(), self.backbone.device
        data, strategy = self._data(settings, lesson), _for_head(lesson, settings)
        return _finished(Trainer(settings, data, device, self._heads(lesson), strategy))

    def _whole_networks(self, settings: Settings, data: ImageData) -> Setup:
        """Each starts with a trained head, since a random one would spoil the features in the first steps."""
        probe = self._head(self.course.first)
        probe.setup.as_classifier(probe.results_of[0])

        @torch.no_grad()
        def new_network() -> nn.Module:
            network = self.plan.start.network(settings, len(data.class_names))
            for own, trained in zip(_classifiers(network), self.backbone.classifiers, strict=True):
                if own.weight.shape == trained.weight.shape:  # --set model.… may have changed it
                    # The jitter keeps the networks of a two-network method apart.
                    own.weight.copy_(trained.weight * (1 + 0.1 * torch.randn(own.weight.shape).to(trained.weight)))
                    own.bias.copy_(trained.bias)
            return network

        return replace(whole_networks(settings, data), new_network=new_network)

    def _finetune_on(self, lesson: Lesson, settings: Settings, setup: Setup, network: nn.Module) -> Trainer:
        brief = replace(settings, epochs=1, lr=settings.lr * CLOSING_RATE_SHARE, schedule="cosine", weight_average=0.0)
        data = self._data(brief, lesson)
        inputs = {name: split.images for name, split in data.splits.items()}
        setup = replace(setup, inputs=inputs, new_network=lambda: network.requires_grad_())
        return _finished(Trainer(brief, data, self.backbone.device, setup, JudgedLabels(lesson.beliefs)))


def _for_head(lesson: Lesson, settings: Settings) -> JudgedLabels:
    return JudgedLabels(lesson.beliefs, min_steps=math.ceil(HEAD_STEPS / settings.epochs), penalised=True)


def _zeroed(head: nn.Module) -> nn.Module:
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    return head


def _classifiers(network: Any) -> list[Any]:
    found = network.get_classifier()
    return list(found) if isinstance(found, tuple) else [found]


def _finished(trainer: Trainer) -> Trainer:
    for _ in trainer.train():
        pass
    return trainer
