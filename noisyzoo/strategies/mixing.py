from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from noisyzoo.options import in_range


@dataclass(frozen=True)
class Mix:
    """One draw of mixup: calling it blends any tensor's rows with their partners'."""

    weight: Tensor
    partners: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        return torch.lerp(rows[self.partners], rows, self.weight.to(rows.dtype))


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
