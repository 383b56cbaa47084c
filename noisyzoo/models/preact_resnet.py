from typing import Any

from timm.models import generate_default_cfgs, register_model
from torch import Tensor, nn

from noisyzoo.models.base import CIFAR_STATISTICS, Classifier, build, small_image_cfg

default_cfgs = generate_default_cfgs({"preact_resnet18": small_image_cfg("features.0", **CIFAR_STATISTICS)})


class PreActBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, raw_shortcut: bool) -> None:
        super().__init__()
        self.raw_shortcut = raw_shortcut
        self.activate = nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(inplace=True))
        self.residual = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False) if (inputs, 1) != (outputs, stride) else None

    def forward(self, features: Tensor) -> Tensor:
        activated = self.activate(features)
        identity = features if self.raw_shortcut else activated
        return self.residual(activated) + (identity if self.shortcut is None else self.shortcut(activated))


class PreActResNet(Classifier):
    def __init__(
        self,
        num_classes: int = 10,
        in_chans: int = 3,
        global_pool: str = "avg",
        first_stride: int = 1,
        raw_shortcut: bool = False,
    ) -> None:
        layers: list[nn.Module] = [nn.Conv2d(in_chans, 64, 3, 1, 1, bias=False), nn.BatchNorm2d(64), nn.ReLU(True)]
        for inputs, outputs, stride in ((64, 64, first_stride), (64, 128, 2), (128, 256, 2), (256, 512, 2)):
            layers += [
                PreActBlock(inputs, outputs, stride, raw_shortcut),
                PreActBlock(outputs, outputs, 1, raw_shortcut),
            ]
        super().__init__(layers, 512, num_classes, global_pool)


@register_model
def preact_resnet18(pretrained: bool = False, **arguments: Any) -> nn.Module:
    """Pre-activation ResNet-18 of the complementary-loss paper. `first_stride=2` suits 64 pixels.

    Identity shortcuts carry relu(bn(x)), as in the authors' code. With `raw_shortcut=True` they carry x.
    """
    return build(PreActResNet, "preact_resnet18", pretrained, arguments)
