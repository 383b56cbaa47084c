from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from noisyzoo.core.options import in_range


@dataclass(frozen=True)
class Mix:
    """One draw of mixup: calling it blends any tensor's rows with their partners'."""

    weight: Tensor
    partners: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        return torch.lerp(rows[self.partners], rows, self.weight.to(rows.dtype))

    def within(self, mask: Tensor) -> "Mix":
        """The same draw, in which rows under the mask have partners under it, and the others among the others."""
        places, shuffled = (each.byte().argsort(stable=True) for each in (mask, mask[self.partners]))
        return Mix(self.weight, self.partners.scatter(0, places, self.partners[shuffled]))


class Mixer(nn.Module):
    """Draws a weight m ~ Beta(alpha, alpha), or max(m, 1 − m) if `dominant`, and a partner for each row."""

    weights: Tensor

    def __init__(self, alpha: float, *, dominant: bool = False) -> None:
        super().__init__()
        # A table, because picking from it works on every device and inside a CUDA graph.
        draws = np.random.default_rng(0).beta(in_range("mixup_alpha", alpha, 0, ends="(]"), alpha, 4096)
        weights = np.maximum(draws, 1 - draws) if dominant else np.concatenate([draws, 1 - draws])
        self.register_buffer("weights", torch.from_numpy(weights).float(), persistent=False)

    def forward(self, rows: int) -> Mix:
        device = self.weights.device
        weight = self.weights[torch.randint(len(self.weights), (1,), device=device)].squeeze(0)
        return Mix(weight, torch.rand(rows, device=device).argsort())


class PatchMixer(nn.Module):
    """FMix: pastes a partner's pixels through a random smooth mask, whose area m ~ U(0, 1) also weights the labels.

    Features have no neighbours, so a random share of them is pasted.
    """

    def forward(self, rows: Tensor, mask: Tensor) -> tuple[Tensor, Mix]:
        """The pasted rows, and the mix for their labels. Partners stay on their side of `mask`."""
        device = rows.device
        heights = smooth_noise(rows) if rows.ndim == 4 else torch.rand(rows.shape[1:], device=device)
        share, coin = torch.rand(2, device=device)
        rank = heights.flatten().argsort(descending=True).argsort().view_as(heights)
        own = rank + (coin <= 0.5) < share * heights.numel()  # the coin rounds the area down or up
        mix = Mix(share, torch.rand(len(rows), device=device).argsort()).within(mask)
        return torch.where(own, rows, rows[mix.partners]), mix


def smooth_noise(images: Tensor) -> Tensor:
    """One plane of Gaussian noise in the images' size, whose amplitude falls with the cube of the frequency.

    FMix's code takes the first two rows of its spectrum for the real and the imaginary part. That leaves only the two
    lowest horizontal frequencies, and it made the published figures.
    """
    (height, width), device = images.shape[2:], images.device
    rows, columns = torch.arange(2, device=device) / height, torch.fft.rfftfreq(width, device=device)
    frequency = torch.hypot(rows[:, None], columns).clamp_min(1 / max(height, width))
    real, imaginary = torch.randn(*frequency.shape, 2, device=device) / frequency[..., None] ** 3
    return torch.fft.irfft(torch.fft.ifft(torch.complex(real, imaginary), height, dim=0), width)
