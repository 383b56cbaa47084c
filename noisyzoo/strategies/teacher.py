import torch
from torch import Tensor, nn

from noisyzoo.strategies.network import Network


class Teacher(nn.Module):
    """A moving average of a network's weights and batch-norm statistics."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        for name, value in _floating_state(network).items():
            self.register_buffer(name.replace(".", "/"), value.detach().clone())

    @property
    def weights(self) -> dict[str, Tensor]:
        return {name.replace("/", "."): value for name, value in self.named_buffers()}

    @torch.no_grad()
    def predict(self, network: Network, images: Tensor) -> Tensor:
        """Logits under the averaged parameters, in the network's mode: in training, batch norm uses the batch."""
        averaged = self.weights
        parameters = {name: averaged[name] for name, _ in network.module.named_parameters()}
        return network.run(network.substituted(parameters), images)

    @torch.no_grad()
    def follow(self, network: Network, decay: Tensor | float) -> None:
        """Keep the share `decay` of the average, and take the rest from the network; in training mode only."""
        if self.training:
            averaged = list(self.buffers())
            torch._foreach_mul_(averaged, decay)
            torch._foreach_add_(averaged, torch._foreach_mul(list(_floating_state(network).values()), 1 - decay))


def gaussian_ramp(progress: Tensor) -> Tensor:
    """Rises from nearly 0 to 1 as `progress` does, and stays there."""
    return (-5 * (1 - progress.clamp_max(1)) ** 2).exp()


def _floating_state(network: Network) -> dict[str, Tensor]:
    named = [*network.module.named_parameters(), *network.module.named_buffers()]
    return {name: value for name, value in named if value.is_floating_point()}
