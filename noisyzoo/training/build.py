"""The network and the strategy that settings describe, checked before training starts."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import PretrainedCfg
from timm.models.vision_transformer import VisionTransformer, checkpoint_filter_fn
from torch import nn

from noisyzoo.checkpoints.backbones import pretrained_network
from noisyzoo.checkpoints.format import read_start, starting_weights, without_head
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.hardware import free_memory
from noisyzoo.core.settings import Settings
from noisyzoo.features.backbone import Backbone
from noisyzoo.models import check_architecture, create_architecture
from noisyzoo.models.preprocessing import Preprocessing
from noisyzoo.strategies import Strategy, create_strategy, state_bytes


def model_arguments(settings: Settings) -> dict[str, Any]:
    check_architecture(settings.model)
    cfg = timm.get_pretrained_cfg(settings.model)
    return ({"img_size": settings.image_size} if cfg and cfg.fixed_input_size else {}) | settings.model_args


def build_network(settings: Settings, num_classes: int) -> nn.Module:
    arguments, size = model_arguments(settings), settings.image_size
    try:
        network = (pretrained_network if settings.pretrained else create_architecture)(
            settings.model, num_classes=num_classes, **arguments
        )
    except NoisyzooError:
        raise
    except (OSError, RuntimeError, TypeError, ValueError, AssertionError) as error:
        raise NoisyzooError(f"Cannot build {settings.model}: {error}") from error
    if settings.weights_folder:
        _start_from(starting_weights(Path(settings.weights_folder)), network, settings)
    try:
        with torch.no_grad():
            network.eval()(torch.zeros(1, 3, size, size))
    except (RuntimeError, AssertionError) as error:
        raise NoisyzooError(f"{settings.model} cannot take images of {size}×{size} pixels: {error}") from error
    return network.train()


def _start_from(weights: dict[str, torch.Tensor], network: nn.Module, settings: Settings) -> None:
    try:
        weights = {name: weights[name] for name in without_head(network)}
        if isinstance(network, VisionTransformer):  # its position embedding is resampled for another size
            weights = checkpoint_filter_fn(weights, network)
        network.load_state_dict(weights, strict=False)
    except (KeyError, RuntimeError):
        raise NoisyzooError(
            f"The weights of --model do not fit {settings.model} at {settings.image_size} pixels. "
            "Some networks take only the size that they were saved with."
        ) from None


def preprocessing_of(settings: Settings) -> Preprocessing:
    """A frozen backbone cannot adapt, so small images are enlarged for it as smoothly as it is used to."""
    cfg: Any = vars(timm.get_pretrained_cfg(settings.model) or PretrainedCfg()) | {"interpolation": "bicubic"}
    if settings.weights_folder:
        cfg = read_start(Path(settings.weights_folder))["pretrained_cfg"]
    size, interpolation = settings.image_size, cfg["interpolation"] if settings.frozen else "bilinear"
    return Preprocessing(size, settings.resize or size, tuple(cfg["mean"]), tuple(cfg["std"]), interpolation)


def load_backbone(settings: Settings, num_classes: int, device: torch.device) -> Backbone:
    """The network that a run starts with, frozen. Without pretrained weights it is the same random one every time."""
    if not settings.frozen:  # the audit is the same, however the network is fine-tuned afterwards
        arguments = read_start(Path(settings.weights_folder))["model_args"] if settings.weights_folder else {}
        settings = replace(settings, model_args=arguments, frozen=True, resize=None, flip=False, crop_padding=0)
    if not (settings.pretrained or settings.weights):
        warnings.warn(f"{settings.model} has no pretrained weights, so its features are random.", stacklevel=2)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = build_network(settings, num_classes)
    return Backbone(network, preprocessing_of(settings), device, model_arguments(settings))


def build_strategy(settings: Settings, num_samples: int, num_classes: int, device: torch.device) -> Strategy:
    size, free = state_bytes(settings.method, num_samples, num_classes, settings.options), free_memory(device)
    if size > free / 2:
        raise NoisyzooError(
            f"{settings.method} needs {size / 1e9:.1f} GB of state for {num_samples:,} samples of {num_classes:,} "
            f"classes, and may take half of the {free / 1e9:.1f} GB that are free. "
            "Use --subset, or a method whose state does not grow with the classes, such as foci."
        )
    strategy = create_strategy(settings.method, num_samples=num_samples, num_classes=num_classes, **settings.options)
    return strategy.to(device)
