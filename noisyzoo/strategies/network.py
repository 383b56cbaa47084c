"""A network as a strategy sees it: images in, fp32 logits of the whole batch out."""

import torch
import torch.distributed as dist
from torch import Tensor, nn

from noisyzoo.losses.base import at_least_float32


def world_size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def gather(local: Tensor, dim: int = 0) -> Tensor:
    """Every process's tensor, joined. The local slice stays differentiable, scaled to undo DDP's averaging."""
    if world_size() == 1:
        return local
    parts = [torch.empty_like(local, memory_format=torch.contiguous_format) for _ in range(world_size())]
    dist.all_gather(parts, local.detach().contiguous())
    if local.requires_grad:
        parts[dist.get_rank()] = local.detach() + world_size() * (local - local.detach())
    return torch.cat(parts, dim)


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
