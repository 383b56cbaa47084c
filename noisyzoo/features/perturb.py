import torch
from torch import Tensor, nn

STRONG_DROPOUT = 0.3


class Perturb(nn.Module):
    """What `Augment` is to images: the plain and weak views are the features themselves, and the strong drops some."""

    def forward(self, features: Tensor, view: str) -> Tensor:
        if view != "strong":
            return features
        count, width = features.shape
        kept = (torch.rand(count + width - 1, device=features.device) >= STRONG_DROPOUT) / (1 - STRONG_DROPOUT)
        return features * kept.unfold(0, width, 1)  # a number for every entry would cost more than the head's step
