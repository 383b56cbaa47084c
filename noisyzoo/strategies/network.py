"""A network as a strategy sees it: images in, fp32 logits of the whole batch out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.losses.base import at_least_float32

Forward = Callable[[Tensor], Tensor]
Weights = Mapping[str, Tensor]


class Network:
    def __init__(self, module: nn.Module) -> None:
        self.module = module

    def __call__(self, images: Tensor) -> Tensor:
        return self.run(self.forward, images)

    @property
    def forward(self) -> Forward:
        """The module as it is to be called now."""
        return self.module

    def run(self, forward: Forward, images: Tensor) -> Tensor:
        return at_least_float32(forward(images))

    def on_views(self, views: Sequence[Tensor]) -> Tensor:
        """[view, B, C] from one pass."""
        return self(torch.cat(list(views))).unflatten(0, (len(views), -1))

    @torch.no_grad()
    def peek(self, images: Tensor) -> Tensor:
        """Logits without gradient, in the current mode."""
        return self(images)

    def evaluate(self, images: Tensor, weights: Weights | None = None) -> Tensor:
        """Logits without gradient, in evaluation mode, under the network's own weights or under others."""
        with self.evaluating():
            return self(images) if weights is None else self.run(self.substituted(weights), images)

    def with_features(self, images: Tensor, weights: Weights | None = None) -> tuple[Tensor, Tensor]:
        """Logits, and the input of the last layer as [B, width]."""
        forward = self.forward if weights is None else self.substituted(weights)
        seen: list[Tensor] = []
        with self.classifier.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            logits = self.run(forward, images)
        return logits, self.run(lambda _: seen[-1].flatten(1), images)  # `run` gathers the other processes' rows

    def substituted(self, weights: Weights) -> Forward:
        """The module under other weights. Its own batch-norm statistics stay as they are."""
        spare = {name: value.clone() for name, value in self.module.named_buffers() if name not in weights}
        return lambda images: torch.func.functional_call(self.module, {**spare, **weights}, (images,))

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        was_training = [(layer, layer.training) for layer in self.module.modules()]
        self.module.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            for layer, training in was_training:
                layer.training = training

    @property
    def classifier(self) -> Any:
        """The layer that timm names as such, or else the last linear one."""
        module: Any = self.module
        named = module.get_classifier() if hasattr(module, "get_classifier") else None
        if isinstance(named, nn.Linear | nn.Conv2d):
            return named
        if linear := [layer for layer in module.modules() if isinstance(layer, nn.Linear)]:
            return linear[-1]
        raise NoisyzooError(f"This method needs the last layer's input, and {type(module).__name__} has no linear one.")

    @property
    def width(self) -> int:
        return self.classifier.weight.shape[1]
