"""ImageNet networks with less downsampling, for 32 and 64 pixels. Like `densenet25`, they standardise each image."""

from typing import Any

import timm
from timm.models import generate_default_cfgs, register_model
from torch import nn

from noisyzoo.models.base import Classifier, Standardize, build, small_image_cfg

default_cfgs = generate_default_cfgs(
    {name: small_image_cfg("features.1") for name in ("small_vgg19", "small_resnet50", "small_mobilenetv2")}
)


class SmallVgg19(Classifier):
    def __init__(self, num_classes: int = 10, in_chans: int = 3, global_pool: str = "avg") -> None:
        layers: list[nn.Module] = [Standardize()]
        for width, depth in ((64, 2), (128, 2), (256, 4), (512, 4), (512, 4)):
            for _ in range(depth):
                layers += [nn.Conv2d(in_chans, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(True)]
                in_chans = width
            layers.append(nn.MaxPool2d(2, ceil_mode=True))
        super().__init__(layers, 512, num_classes, global_pool)


class SmallResNet50(Classifier):
    def __init__(self, num_classes: int = 10, in_chans: int = 3, global_pool: str = "avg") -> None:
        stock: Any = timm.create_model("resnet50", num_classes=0)
        stem = [Standardize(), nn.Conv2d(in_chans, 64, 3, padding=1, bias=False), stock.bn1, stock.act1]
        stages = [stock.layer1, stock.layer2, stock.layer3, stock.layer4]
        super().__init__(stem + stages, stock.num_features, num_classes, global_pool)


class SmallMobileNetV2(Classifier):
    def __init__(self, num_classes: int = 10, in_chans: int = 3, global_pool: str = "avg") -> None:
        stock: Any = timm.create_model("mobilenetv2_100", num_classes=0, in_chans=in_chans)
        stock.conv_stem.stride = stock.blocks[1][0].conv_dw.stride = (1, 1)
        layers = [Standardize(), stock.conv_stem, stock.bn1, stock.blocks, stock.conv_head, stock.bn2]
        super().__init__(layers, stock.num_features, num_classes, global_pool)


@register_model
def small_vgg19(pretrained: bool = False, **arguments: Any) -> nn.Module:
    """VGG-19 with batch norm and a single linear layer."""
    return build(SmallVgg19, "small_vgg19", pretrained, arguments)


@register_model
def small_resnet50(pretrained: bool = False, **arguments: Any) -> nn.Module:
    """ResNet-50 with a 3×3 stem and no max-pool."""
    return build(SmallResNet50, "small_resnet50", pretrained, arguments)


@register_model
def small_mobilenetv2(pretrained: bool = False, **arguments: Any) -> nn.Module:
    """MobileNetV2 without its first two strides."""
    return build(SmallMobileNetV2, "small_mobilenetv2", pretrained, arguments)
