"""A network as a strategy sees it: images in, fp32 logits of the whole batch out."""

import torch
from torch import Tensor, nn

from noisyzoo.losses.base import at_least_float32


class Network:
    def __init__(self, module: nn.Module) -> None:
        self.module = module

    def __call__(self, images: Tensor) -> Tensor:
        return at_least_float32(self.module(images))

    @torch.no_grad()
    def peek(self, images: Tensor) -> Tensor:
        """Logits without gradient, in the current mode."""
        return self(images)

    def evaluate(self, images: Tensor) -> Tensor:
        """Logits without gradient, in evaluation mode."""
        was_training = [(layer, layer.training) for layer in self.module.modules()]
        self.module.eval()
        try:
            return self.peek(images)
        finally:
            for layer, training in was_training:
                layer.training = training
