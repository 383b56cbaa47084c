from typing import Any

from timm.models import generate_default_cfgs, register_model
from torch import nn

from noisyzoo.models.base import Classifier, build, small_image_cfg

default_cfgs = generate_default_cfgs({"small_cnn": small_image_cfg("features.0")})


class SmallCnn(Classifier):
    def __init__(self, num_classes: int = 10, in_chans: int = 3, global_pool: str = "avg", width: int = 32) -> None:
        layers: list[nn.Module] = []
        for multiple, pooled in ((1, True), (2, True), (2, False), (4, True), (4, False)):
            layers.append(nn.Conv2d(in_chans, in_chans := width * multiple, 3, padding=1, bias=False))
            if pooled:  # before the normalisation, which then has a quarter of the work
                layers.append(nn.MaxPool2d(2, ceil_mode=True))
            layers += [nn.BatchNorm2d(in_chans), nn.ReLU(inplace=True)]
        super().__init__(layers, in_chans, num_classes, global_pool)


@register_model
def small_cnn(pretrained: bool = False, **arguments: Any) -> nn.Module:
    """Five convolutions for any input size, for the digits and for runs on a CPU."""
    return build(SmallCnn, "small_cnn", pretrained, arguments)
