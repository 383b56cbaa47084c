from itertools import pairwise, starmap
from typing import Any

from timm.models import generate_default_cfgs, register_model
from torch import Tensor, nn

from noisyzoo.models.base import CIFAR_STATISTICS, Classifier, build, init_kaiming, small_image_cfg

default_cfgs = generate_default_cfgs({"small_resnet34": small_image_cfg("features.0", **CIFAR_STATISTICS)})


def _normalized(inputs: int, outputs: int, size: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)]


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.residual = nn.Sequential(
            *_normalized(inputs, outputs, 3, stride), nn.ReLU(inplace=True), *_normalized(outputs, outputs, 3)
        )
        self.shortcut = nn.Sequential(*_normalized(inputs, outputs, 1, stride)) if stride > 1 else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        return (self.residual(features) + self.shortcut(features)).relu_()


class ResNet34(Classifier):
    def __init__(
        self, num_classes: int = 10, in_chans: int = 3, global_pool: str = "avg", kaiming_init: bool = False
    ) -> None:
        widths = [64] * 4 + [128] * 4 + [256] * 6 + [512] * 3
        stem = [*_normalized(in_chans, 64, 3), nn.ReLU(inplace=True)]
        super().__init__([*stem, *starmap(BasicBlock, pairwise(widths))], 512, num_classes, global_pool)
        if kaiming_init:
            self.apply(init_kaiming)


@register_model
def small_resnet34(pretrained: bool = False, **arguments: Any) -> nn.Module:
    """CIFAR's ResNet-34, with a 3×3 stem and no max-pool. The robust losses' papers use `kaiming_init=True`."""
    return build(ResNet34, "small_resnet34", pretrained, arguments)
