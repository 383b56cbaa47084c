"""Training on the judged labels: first without the held-out photos, which measure it, and at last with them."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from noisyzoo.checkpoints.typical import save_typical
from noisyzoo.core.hardware import default_workers
from noisyzoo.core.settings import Settings
from noisyzoo.core.steps import Steps
from noisyzoo.data.augment import Augment
from noisyzoo.data.dataset import ImageData, Split
from noisyzoo.features.backbone import Backbone
from noisyzoo.fitting.audit import Audit
from noisyzoo.fitting.embedding import typical_after_finetuning
from noisyzoo.fitting.judged_labels import JudgedLabels
from noisyzoo.fitting.lessons import Course, Lesson
from noisyzoo.fitting.plan import Plan
from noisyzoo.inference.logits import logit_batches
from noisyzoo.models.ensemble import Ensemble
from noisyzoo.runs.results import LabelReport
from noisyzoo.runs.run import run_training
from noisyzoo.training.build import model_arguments
from noisyzoo.training.setups import Setup, heads, whole_networks
from noisyzoo.training.trainer import Trainer

HEAD_STEPS = 600
CLOSING_RATE_SHARE = 0.2


@dataclass(frozen=True)
class Learner:
    plan: Plan
    audit: Audit
    course: Course
    backbone: Backbone
    steps: Steps

    def run(self, out: Path, report: LabelReport) -> dict[str, Any]:
        """Train, or go on from the state in `out`, and write the run folder."""
        first, holdout, finetuning = self.course.first, self.course.holdout, bool(self.plan.strategy)
        if finetuning:
            classes = len(self.audit.photos.class_names)
            settings = self.plan.finetuning(classes, first.noise_rate, self.course.flip, self.backbone.network)
            data = self._data(settings, first, holdout)
            setup, strategy = self._whole_networks(settings, data), None
        else:
            settings = self.plan.head()
            data, setup, strategy = self._data(settings, first, holdout), self._heads(first, holdout), self._loss(first)
        of_saved_model: dict[str, Any] = {}

        def saved_model(network: nn.Module) -> nn.Module:
            last_setup = setup
            if closing := self.course.closing:
                self.steps.say("Training on the held-out photos too")
                trainer = self._finetuned(closing, settings, setup, network) if finetuning else self._head(closing)
                network, last_setup = trainer.model, trainer.setup
                of_saved_model["train_samples"] = len(closing.rows)
            of_saved_model.update(self._test_results(network, last_setup))
            classifier = last_setup.as_classifier(network)
            if not finetuning:
                save_typical(out, self.audit.typical)
            elif not isinstance(classifier, Ensemble):  # which has no features of its own
                save_typical(out, typical_after_finetuning(classifier, setup.preprocessing, self.audit, first))
            return classifier

        def report_labels(results: dict[str, Any]) -> None:
            results |= of_saved_model
            report(results)

        self.steps.say("Fine-tuning" if finetuning else "Training the classifier")
        return run_training(
            settings,
            data,
            out,
            device=self.backbone.device,
            resume=True,
            quiet=self.steps.quiet or not finetuning,
            setup=replace(setup, as_classifier=saved_model),
            strategy=strategy,
            report_labels=report_labels,
        )

    def _data(self, settings: Settings, lesson: Lesson, holdout: np.ndarray | None = None) -> ImageData:
        def split(rows: np.ndarray | None) -> Split | None:
            return photos.split(rows, size) if rows is not None and len(rows) else None

        photos, size = self.audit.photos, settings.resize or settings.image_size
        train = replace(photos.split(lesson.rows, size), labels=lesson.labels)
        return ImageData(photos.class_names, train, split(photos.test), split(holdout))

    def _heads(self, lesson: Lesson, holdout: np.ndarray | None = None) -> Setup:
        photos, arguments = self.audit.photos, model_arguments(self.plan.start.settings)
        rows = {"train": lesson.rows, "test": photos.test, "holdout": holdout}
        features = {name: self.audit.features[each] for name, each in rows.items() if each is not None}
        setup = heads(self.backbone, features, len(photos.class_names), arguments)
        return replace(setup, new_network=lambda: _zeroed(setup.new_network()))

    def _loss(self, lesson: Lesson) -> JudgedLabels:
        return JudgedLabels(lesson.beliefs, min_steps=math.ceil(HEAD_STEPS / self.plan.head().epochs), penalised=True)

    def _head(self, lesson: Lesson) -> Trainer:
        settings, device = self.plan.head(), self.backbone.device
        return _finished(
            Trainer(settings, self._data(settings, lesson), device, self._heads(lesson), self._loss(lesson))
        )

    def _whole_networks(self, settings: Settings, data: ImageData) -> Setup:
        """Each starts with a trained head, since a random one would spoil the features in the first steps."""
        probe = self._head(self.course.first)
        probe.setup.as_classifier(probe.model).cpu()

        @torch.no_grad()
        def new_network() -> nn.Module:
            network = self.plan.start.network(settings, len(data.class_names))
            found = network.get_classifier()
            for own, trained in zip(
                found if isinstance(found, tuple) else [found], self.backbone.classifiers, strict=True
            ):
                if own.weight.shape == trained.weight.shape:  # --set model.… may have changed it
                    # The jitter keeps the networks of a two-network method apart.
                    own.weight.copy_(trained.weight * (1 + 0.1 * torch.randn(own.weight.shape)))
                    own.bias.copy_(trained.bias)
            return network

        setup, own = whole_networks(settings, data), self.backbone.preprocessing
        steps = replace(setup.preprocessing, mean=own.mean, std=own.std)
        augment = Augment(**vars(steps), padding=settings.crop_padding, flip=settings.flip)
        return replace(setup, new_network=new_network, preprocessing=steps, augment=augment)

    def _finetuned(self, lesson: Lesson, settings: Settings, setup: Setup, network: nn.Module) -> Trainer:
        brief = replace(settings, epochs=1, lr=settings.lr * CLOSING_RATE_SHARE, schedule="cosine", weight_average=0.0)
        data = replace(self._data(brief, lesson), test=None)
        inputs = {**setup.inputs, "train": data.train.images}
        setup = replace(setup, inputs=inputs, new_network=network.requires_grad_)
        return _finished(Trainer(brief, data, self.backbone.device, setup, JudgedLabels(lesson.beliefs)))

    def _test_results(self, network: nn.Module, setup: Setup) -> dict[str, float]:
        photos, leaked = self.audit.photos, self.audit.leaked
        if not len(photos.test) or not (self.course.closing or leaked.any()):
            return {}
        logits = logit_batches(
            network, setup.inputs["test"], setup.augment, workers=default_workers(self.backbone.device)
        )
        right = torch.cat([each.argmax(1).cpu() for each in logits]).numpy() == photos.labels[photos.test]
        parts = {"test_accuracy": right, "test_accuracy_without_leaks": right[~leaked & leaked.any()]}
        return {name: 100 * int(part.sum()) / len(part) for name, part in parts.items() if len(part)}


def _zeroed(head: nn.Module) -> nn.Module:
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    return head


def _finished(trainer: Trainer) -> Trainer:
    for _ in trainer.train():
        pass
    return trainer
