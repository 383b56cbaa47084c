"""What the loop is handed: inputs, and networks that take them. Images for whole networks, or features for heads."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from noisyzoo.core.settings import Settings
from noisyzoo.core.steps import Steps
from noisyzoo.data.augment import Augment
from noisyzoo.data.dataset import ImageData
from noisyzoo.data.images import Images, StreamedImages
from noisyzoo.features.backbone import Backbone
from noisyzoo.features.cache import FeatureCache
from noisyzoo.features.perturb import Perturb
from noisyzoo.models.preprocessing import Preprocessing
from noisyzoo.training.build import build_network, model_arguments, preprocessing_of


@dataclass(frozen=True)
class Setup:
    inputs: Mapping[str, Images]  # one row a sample, for each of the data's splits
    new_network: Callable[[], nn.Module]
    augment: nn.Module  # (rows of inputs, the name of a view) -> what a network takes
    as_classifier: Callable[[nn.Module], nn.Module]  # from a trained network to the timm model that is saved
    preprocessing: Preprocessing
    model_args: dict[str, Any]


def setup_for(settings: Settings, data: ImageData, device: torch.device, steps: Steps) -> Setup:
    if not settings.frozen:
        return whole_networks(settings, data)
    backbone = load_backbone(settings, len(data.class_names), device)
    return heads(backbone, features_of(data, backbone, steps), len(data.class_names), model_arguments(settings))


def features_of(data: ImageData, backbone: Backbone, steps: Steps) -> dict[str, Tensor]:
    cache, features = FeatureCache(backbone), {}
    for name, split in data.splits.items():
        images = split.images
        if isinstance(images, StreamedImages):
            images = replace(images, interpolation=backbone.preprocessing.interpolation)
        features[name] = cache.features(images, steps, f"Computing {name} features")
    steps.say(cache.describe())
    return features


def whole_networks(settings: Settings, data: ImageData) -> Setup:
    preprocessing = preprocessing_of(settings)
    return Setup(
        inputs={name: split.images for name, split in data.splits.items()},
        new_network=lambda: build_network(settings, len(data.class_names)),
        augment=Augment(**vars(preprocessing), padding=settings.crop_padding, flip=settings.flip),
        as_classifier=lambda network: network,
        preprocessing=preprocessing,
        model_args=model_arguments(settings),
    )


def heads(backbone: Backbone, features: Mapping[str, Tensor], num_classes: int, model_args: dict[str, Any]) -> Setup:
    """Linear heads on features that are centred and share one scale, so that one learning rate suits any backbone.

    The features are changed in place. Centre and scale are folded into the head that is saved.
    """
    centre = features["train"].mean(0)
    centred = {name: values.sub_(centre) for name, values in features.items()}
    scale = (centred["train"].norm(dim=1).square().mean() / len(centre)).sqrt().clamp_min(1e-12)

    def as_classifier(head: Any) -> nn.Module:
        weight = head.weight.detach().cpu() / scale
        return backbone.with_head(weight, head.bias.detach().cpu() - weight @ centre)

    return Setup(
        inputs={name: values.div_(scale) for name, values in centred.items()},
        new_network=lambda: nn.Linear(backbone.width, num_classes),
        augment=Perturb(),
        as_classifier=as_classifier,
        preprocessing=backbone.preprocessing,
        model_args=model_args,
    )


def load_backbone(settings: Settings, num_classes: int, device: torch.device) -> Backbone:
    if not settings.pretrained:
        warnings.warn(f"{settings.model} is frozen without pretrained weights: its features are random.", stacklevel=2)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = build_network(settings, num_classes)
    return Backbone(network, preprocessing_of(settings), device)
