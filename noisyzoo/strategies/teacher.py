import torch
from torch import Tensor, nn

from noisyzoo.strategies.network import Network


class Teacher(nn.Module):
    """A moving average of a network's weights and batch-norm statistics, to be run by `Network.evaluate`."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        for name, value in _floating_state(network).items():
            self.register_buffer(name.replace(".", "/"), value.detach().clone())

    @property
    def weights(self) -> dict[str, Tensor]:
        return {name.replace("/", "."): value for name, value in self.named_buffers()}

    @torch.no_grad()
    def follow(self, network: Network, decay: Tensor | float) -> None:
        """Keep the share `decay` of the average, and take the rest from the network; in training mode only."""
        if self.training:
            averaged = list(self.buffers())
            torch._foreach_mul_(averaged, decay)
            torch._foreach_add_(averaged, torch._foreach_mul(list(_floating_state(network).values()), 1 - decay))


def _floating_state(network: Network) -> dict[str, Tensor]:
    named = [*network.module.named_parameters(), *network.module.named_buffers()]
    return {name: value for name, value in named if value.is_floating_point()}
