from typing import Any

import torch
from timm.models import generate_default_cfgs, register_model
from torch import Tensor, nn

from noisyzoo.models.base import Classifier, Standardize, build, small_image_cfg

default_cfgs = generate_default_cfgs({"densenet25": small_image_cfg("features.1")})

GROWTH = 12
LAYERS_PER_BLOCK = 7


def _convolution(inputs: int, outputs: int, size: int) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer


class DenseLayer(nn.Module):
    def __init__(self, channels: int, drop_rate: float) -> None:
        super().__init__()
        self.grow = nn.Sequential(
            nn.BatchNorm2d(channels), nn.ReLU(inplace=True), _convolution(channels, GROWTH, 3), nn.Dropout(drop_rate)
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([features, self.grow(features)], 1)


class DenseNet(Classifier):
    def __init__(
        self, num_classes: int = 10, in_chans: int = 3, global_pool: str = "avg", drop_rate: float = 0.2
    ) -> None:
        channels = 16
        layers: list[nn.Module] = [Standardize(), _convolution(in_chans, channels, 3)]
        for block in range(3):
            for _ in range(LAYERS_PER_BLOCK):
                layers.append(DenseLayer(channels, drop_rate))
                channels += GROWTH
            layers += [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
            if block < 2:
                layers += [_convolution(channels, channels, 1), nn.ReLU(), nn.Dropout(drop_rate), nn.AvgPool2d(2)]
        super().__init__(layers, channels, num_classes, global_pool)


@register_model
def densenet25(pretrained: bool = False, **arguments: Any) -> nn.Module:
    """DenseNet with 25 layers and growth rate 12, as in the SELFIE and FOCI papers."""
    return build(DenseNet, "densenet25", pretrained, arguments)
