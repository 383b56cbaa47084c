from torch import Tensor, nn
from torch.nn.functional import dropout

STRONG_DROPOUT = 0.3


class Perturb(nn.Module):
    """What `Augment` is to images: the plain and weak views are the features themselves, and the strong drops some."""

    def forward(self, features: Tensor, view: str) -> Tensor:
        return dropout(features, STRONG_DROPOUT) if view == "strong" else features
