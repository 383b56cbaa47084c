from typing import Any

from timm.layers import SelectAdaptivePool2d
from timm.models import build_model_with_cfg
from torch import Tensor, nn

CIFAR_STATISTICS = {"mean": (0.4914, 0.4822, 0.4465), "std": (0.247, 0.2435, 0.2616)}


def small_image_cfg(first_conv: str, **overrides: Any) -> dict[str, Any]:
    """Everything is spelt out, because timm fills gaps with ImageNet's values."""
    return {
        "num_classes": 10,
        "input_size": (3, 32, 32),
        "crop_pct": 1.0,
        "interpolation": "bilinear",
        "mean": (0.5, 0.5, 0.5),
        "std": (0.25, 0.25, 0.25),
        "first_conv": first_conv,
        "classifier": "fc",
    } | overrides


def build(network: type[nn.Module], name: str, pretrained: bool, arguments: dict[str, Any]) -> nn.Module:
    return build_model_with_cfg(network, name, pretrained, **arguments)


def init_kaiming(layer: nn.Module) -> None:
    """He's uniform weights for a convolution, and Glorot's for a linear layer."""
    if isinstance(layer, nn.Conv2d):
        nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
    elif isinstance(layer, nn.Linear):
        nn.init.xavier_uniform_(layer.weight)


class Standardize(nn.Module):
    """Scales each image by its own mean and deviation, which timm's config cannot express."""

    def forward(self, images: Tensor) -> Tensor:
        centred = images - images.mean((1, 2, 3), keepdim=True)
        return centred * centred.square().mean((1, 2, 3), keepdim=True).clamp_min(1e-7).rsqrt()


class Classifier(nn.Module):
    """Convolutions, a global pool and a linear layer, with the methods that timm expects."""

    def __init__(self, layers: list[nn.Module], num_features: int, num_classes: int, global_pool: str) -> None:
        super().__init__()
        self.features = nn.Sequential(*layers)
        self.num_features = self.head_hidden_size = num_features
        self.reset_classifier(num_classes, global_pool)

    def get_classifier(self) -> nn.Module:
        return self.fc

    def reset_classifier(self, num_classes: int, global_pool: str | None = None) -> None:
        self.num_classes = num_classes
        if global_pool is not None:
            self.global_pool = SelectAdaptivePool2d(pool_type=global_pool, flatten=bool(global_pool))
        width = self.num_features * self.global_pool.feat_mult()
        self.fc = nn.Linear(width, num_classes) if num_classes else nn.Identity()

    def forward_features(self, images: Tensor) -> Tensor:
        return self.features(images)

    def forward_head(self, features: Tensor, pre_logits: bool = False) -> Tensor:
        pooled = self.global_pool(features)
        return pooled if pre_logits else self.fc(pooled)

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))
