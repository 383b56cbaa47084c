"""What the loop is handed: inputs, and networks that take them. Images for whole networks, or features for heads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from noisyzoo.core.settings import Settings
from noisyzoo.data.augment import Augment
from noisyzoo.data.images import Images, decoded_at
from noisyzoo.data.photos import Photos
from noisyzoo.features.backbone import Backbone
from noisyzoo.features.perturb import Perturb
from noisyzoo.models.preprocessing import Preprocessing
from noisyzoo.training.build import build_network, preprocessing_of


@dataclass(frozen=True)
class Setup:
    inputs: Images  # a row for each photo
    new_network: Callable[[], nn.Module]
    augment: nn.Module  # (rows of inputs, the name of a view) -> what a network takes
    as_classifier: Callable[[nn.Module], nn.Module]  # from a trained network to the timm model that is saved
    preprocessing: Preprocessing


def whole_networks(settings: Settings, photos: Photos) -> Setup:
    preprocessing = preprocessing_of(settings)
    return Setup(
        inputs=decoded_at(photos.images, preprocessing.resize),
        new_network=lambda: build_network(settings, len(photos.class_names)),
        augment=Augment(**vars(preprocessing), padding=settings.crop_padding, flip=bool(settings.flip)),
        as_classifier=lambda network: network,
        preprocessing=preprocessing,
    )


def heads(backbone: Backbone, photos: Photos, features: Tensor) -> Setup:
    """Linear heads on features that are centred and share one scale, so that one learning rate suits any backbone.

    The training photos come first, and the features are changed in place. The saved head holds centre and scale.
    """
    train = features[: len(photos.train)]
    features -= (centre := train.mean(0))
    features /= (scale := (train.norm(dim=1).square().mean() / len(centre)).sqrt().clamp_min(1e-12))

    def as_classifier(head: Any) -> nn.Module:
        weight = head.weight.detach().cpu() / scale
        return backbone.with_head(weight, head.bias.detach().cpu() - weight @ centre)

    return Setup(
        features,
        lambda: nn.Linear(backbone.width, len(photos.class_names)),
        Perturb(),
        as_classifier,
        backbone.preprocessing,
    )
