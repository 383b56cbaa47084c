"""A timm network cut in two: a frozen trunk, whose output can be cached, and a last stage that can be trained."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from noisyzoo.checkpoints.format import Preprocessing
from noisyzoo.data.augment import Augment
from noisyzoo.training.build import build_network, preprocessing_of
from noisyzoo.training.hardware import memory_format
from noisyzoo.training.settings import Settings


@dataclass(frozen=True)
class Embedding:
    features: Tensor  # what the classifier sees
    earlier: Tensor | None  # the pooled activations: less specific to the pretraining classes
    activations: Tensor | None  # what enters the last stage


class Backbone:
    """Always in evaluation mode, since small sets give poor batch statistics."""

    def __init__(self, network: nn.Module, preprocessing: Preprocessing, device: torch.device) -> None:
        self.network: Any = network.eval().to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
        self.device, self.preprocessing = device, preprocessing
        self.augment = Augment(preprocessing.size, 0, False, preprocessing.mean, preprocessing.std).to(device)
        self.blank = torch.zeros(1, preprocessing.size, preprocessing.size, 3, dtype=torch.uint8, device=device)
        self.stage = _last_stage(network)
        self.activation_bytes = 0
        if not self._can_be_cut():
            self.stage = None
            self.network.requires_grad_(False)

    @torch.no_grad()
    def embed(self, pixels: Tensor) -> Embedding:
        entering: list[Tensor] = []
        with self._watch(lambda _, inputs: entering.append(inputs[0].clone())):
            features = self.network.forward_head(self.network.forward_features(self._inputs(pixels)), pre_logits=True)
        if not entering:
            return Embedding(features.flatten(1), None, None)
        activations = entering[0]
        channels_first = activations.ndim == 4 and getattr(self.network, "output_fmt", "NCHW") == "NCHW"
        by_position = activations.flatten(2).mT if channels_first else activations.flatten(1, -2)
        return Embedding(features.flatten(1), by_position.mean(1), activations)

    def from_pixels(self, pixels: Tensor) -> Tensor:
        return self.network(self._inputs(pixels))

    def from_activations(self, activations: Tensor) -> Tensor:
        """The trunk runs on one blank image, whose result is replaced. That needs no code for each architecture."""
        with self._watch(lambda _, inputs: (activations, *inputs[1:])):
            return self.from_pixels(self.blank)

    @property
    def trainable(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.network.parameters() if parameter.requires_grad]

    @property
    def classifiers(self) -> list[Any]:
        """Distilled models average two."""
        found = self.network.get_classifier()
        return list(found) if isinstance(found, tuple) else [found]

    def _inputs(self, pixels: Tensor) -> Tensor:
        return self.augment(pixels, "plain").contiguous(memory_format=memory_format(self.device))

    @contextmanager
    def _watch(self, hook: Any) -> Iterator[None]:
        handle = self.stage.register_forward_pre_hook(hook) if self.stage else None
        try:
            yield
        finally:
            if handle:
                handle.remove()

    @torch.enable_grad()
    def _can_be_cut(self) -> bool:
        """Whether all that the last stage needs passes through its input. If so, freeze what lies before it."""
        if self.stage is None:
            return False
        noise = torch.randint(256, (2, *self.blank.shape[1:]), generator=torch.Generator().manual_seed(0))
        pixels = noise.byte().to(self.device)
        try:
            activations = self.embed(pixels).activations
            if activations is None:
                return False
            logits, expected = self.from_activations(activations), self.from_pixels(pixels)
        except (AttributeError, IndexError, RuntimeError):  # the stage takes a list, or a second input
            return False
        if logits.shape != expected.shape or not torch.allclose(logits, expected, atol=1e-2, rtol=1e-2):
            return False
        logits.sum().backward()
        for parameter in self.network.parameters():
            parameter.requires_grad_(parameter.grad is not None)
        self.network.zero_grad()
        self.activation_bytes = activations[0].nbytes
        return True


def load_backbone(start: Settings, num_classes: int, device: torch.device) -> Backbone:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(start.seed)
        network = build_network(start, num_classes)
    return Backbone(network, preprocessing_of(start, network), device)


def _last_stage(network: nn.Module) -> nn.Module | None:
    stages: Any = getattr(network, "feature_info", None)
    return dict(network.named_modules()).get(stages[-1]["module"]) if stages else None
