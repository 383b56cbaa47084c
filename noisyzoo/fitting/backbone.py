"""A timm network cut in two: a frozen trunk, whose output can be cached, and a last stage that can be trained."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from noisyzoo.data.augment import Augment
from noisyzoo.models.preprocessing import Preprocessing
from noisyzoo.runtime.hardware import memory_format
from noisyzoo.settings import Settings
from noisyzoo.training.build import build_network, preprocessing_of

TRAINING_CROP = 6 / 7


@dataclass(frozen=True)
class Embedding:
    features: Tensor  # what the classifier sees
    activations: Tensor | None  # what enters the last stage


class _Reached(Exception):
    pass


class Backbone:
    """Always in evaluation mode, since small sets give poor batch statistics."""

    def __init__(self, network: nn.Module, preprocessing: Preprocessing, device: torch.device) -> None:
        self.network: Any = network.eval().to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
        self.device, self.preprocessing = device, preprocessing
        self.augment = Augment(preprocessing.size, preprocessing.size, preprocessing.mean, preprocessing.std).to(device)
        self.blank = torch.zeros(1, preprocessing.size, preprocessing.size, 3, dtype=torch.uint8, device=device)
        self.stage = _last_stage(network)
        self.activation_bytes = self.channels = 0
        if not self._can_be_cut():
            self.stage = None
            self.network.requires_grad_(False)

    @torch.no_grad()
    def embed(self, pixels: Tensor) -> Embedding:
        entering: list[Tensor] = []
        with self._watch(lambda _, inputs: entering.append(inputs[0].clone())):
            features = self.network.forward_head(self.network.forward_features(self._inputs(pixels)), pre_logits=True)
        return Embedding(features.flatten(1), entering[0] if entering else None)

    @torch.no_grad()
    def trunk(self, pixels: Tensor) -> Tensor:
        """The activations alone, without the cost of the last stage."""

        def stop(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            raise _Reached(inputs[0])

        try:
            with self._watch(stop):
                self.network(self._inputs(pixels))
        except _Reached as reached:
            return reached.args[0]
        raise AssertionError("This network has no last stage.")

    def view(self, pixels: Tensor, mirrored: bool) -> Tensor:
        """The centre crop that prediction uses, or else the mirror image of the whole photo, edges included."""
        if not mirrored:
            return self.augment.centre_crop(pixels)
        whole, size = pixels.flip(2).permute(0, 3, 1, 2).float(), self.preprocessing.size
        return functional.interpolate(whole, (size, size), mode="bilinear", antialias=True).permute(0, 2, 3, 1)

    def as_map(self, activations: Tensor) -> Tensor:
        """[B, channels, H, W], whichever layout the architecture uses."""
        if activations.ndim == 4:
            return activations if self._channels_first else activations.permute(0, 3, 1, 2)
        side = math.isqrt(activations.shape[1])  # class tokens come before the square of patches
        return activations[:, -side * side :].mT.unflatten(2, (side, side))

    def random_crop(self, activations: Tensor, generator: torch.Generator) -> Tensor:
        """Augmentation for cached activations, where the last stage takes any size."""
        if activations.ndim != 4 or not self._channels_first or self.network.pretrained_cfg.get("fixed_input_size"):
            return activations
        side = min(activations.shape[2:])
        kept = min(side, 2 * math.ceil(TRAINING_CROP * side / 2))  # even, since the stage may halve it
        corners = torch.randint(side - kept + 1, (len(activations), 2), generator=generator).tolist()
        crops = [each[:, y : y + kept, x : x + kept] for each, (y, x) in zip(activations, corners, strict=True)]
        return torch.stack(crops).contiguous(memory_format=memory_format(self.device))

    def from_activations(self, activations: Tensor) -> Tensor:
        """The trunk runs on one blank image, whose result is replaced. That needs no code for each architecture."""
        with self._watch(lambda _, inputs: (activations, *inputs[1:])):
            return self.network(self._inputs(self.blank))

    @property
    def _channels_first(self) -> bool:
        return getattr(self.network, "output_fmt", "NCHW") == "NCHW"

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
            logits, expected = self.from_activations(activations), self.network(self._inputs(pixels))
        except (AttributeError, IndexError, RuntimeError):  # the stage takes a list, or a second input
            return False
        if logits.shape != expected.shape or not torch.allclose(logits, expected, atol=1e-2, rtol=1e-2):
            return False
        logits.sum().backward()
        for parameter in self.network.parameters():
            parameter.requires_grad_(parameter.grad is not None)
        self.network.zero_grad()
        self.activation_bytes, self.channels = activations[0].nbytes, self.as_map(activations).shape[1]
        return True


def load_backbone(start: Settings, num_classes: int, device: torch.device) -> Backbone:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(start.seed)
        network = build_network(start, num_classes)
    return Backbone(network, preprocessing_of(start), device)


def _last_stage(network: nn.Module) -> nn.Module | None:
    stages: Any = getattr(network, "feature_info", None)
    return dict(network.named_modules()).get(stages[-1]["module"]) if stages else None
