"""The plain networks of three papers' CIFAR protocols, named by their depth as those papers count it."""

from itertools import pairwise
from typing import Any

from timm.models import generate_default_cfgs, register_model
from torch import nn

from noisyzoo.models.base import CIFAR_STATISTICS, Classifier, build, init_kaiming, small_image_cfg

_UNSCALED = small_image_cfg("features.0", mean=(0.0, 0.0, 0.0), std=(1.0, 1.0, 1.0))
default_cfgs = generate_default_cfgs(
    {"cnn7": _UNSCALED, "cnn8": small_image_cfg("features.0", **CIFAR_STATISTICS), "cnn9": _UNSCALED}
)


def _stage(*widths: int, padding: int = 1, leaky: bool = False) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        activation = nn.LeakyReLU(inplace=True) if leaky else nn.ReLU(inplace=True)
        layers += [nn.Conv2d(inputs, outputs, 3, padding=padding), nn.BatchNorm2d(outputs), activation]
    return layers


def _six_convolutions(in_chans: int, last: int) -> list[nn.Module]:
    """They end in a flattened 4×4 map, to which images of other sizes than 32 pixels are pooled."""
    stages = (_stage(in_chans, 64, 64), _stage(64, 128, 128), _stage(128, 196, last))
    return [*(layer for stage in stages for layer in (*stage, nn.MaxPool2d(2))), nn.AdaptiveAvgPool2d(4), nn.Flatten()]


class Cnn7(Classifier):
    def __init__(self, num_classes: int = 10, in_chans: int = 3, global_pool: str = "avg") -> None:
        layers = [*_six_convolutions(in_chans, 16), nn.Unflatten(1, (256, 1, 1))]
        super().__init__(layers, 256, num_classes, global_pool)


class Cnn8(Classifier):
    def __init__(self, num_classes: int = 10, in_chans: int = 3, global_pool: str = "avg") -> None:
        hidden = [nn.Linear(196 * 16, 256), nn.BatchNorm1d(256), nn.ReLU(inplace=True), nn.Unflatten(1, (256, 1, 1))]
        super().__init__([*_six_convolutions(in_chans, 196), *hidden], 256, num_classes, global_pool)
        self.apply(init_kaiming)


class Cnn9(Classifier):
    def __init__(
        self, num_classes: int = 10, in_chans: int = 3, global_pool: str = "avg", drop_rate: float = 0.0
    ) -> None:
        layers = [*_stage(in_chans, 128, 128, 128, leaky=True), nn.MaxPool2d(2), nn.Dropout2d(drop_rate)]
        layers += [*_stage(128, 256, 256, 256, leaky=True), nn.MaxPool2d(2), nn.Dropout2d(drop_rate)]
        super().__init__(layers + _stage(256, 512, 256, 128, padding=0, leaky=True), 128, num_classes, global_pool)


@register_model
def cnn7(pretrained: bool = False, **arguments: Any) -> nn.Module:
    """JoCoR's network: six convolutions and the classifier."""
    return build(Cnn7, "cnn7", pretrained, arguments)


@register_model
def cnn8(pretrained: bool = False, **arguments: Any) -> nn.Module:
    """The robust losses' network for CIFAR-10: six convolutions, a hidden layer and the classifier."""
    return build(Cnn8, "cnn8", pretrained, arguments)


@register_model
def cnn9(pretrained: bool = False, **arguments: Any) -> nn.Module:
    """Co-teaching's network of nine convolutions, for 28 pixels or more."""
    return build(Cnn9, "cnn9", pretrained, arguments)
