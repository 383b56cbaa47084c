"""The network and the strategy that settings describe, checked before training starts."""

from typing import Any

import timm
import torch
from timm.models import PretrainedCfg
from torch import nn

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.hardware import free_memory
from noisyzoo.core.settings import Settings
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
        network = create_architecture(
            settings.model, pretrained=settings.pretrained, num_classes=num_classes, **arguments
        )
    except (OSError, RuntimeError, TypeError, ValueError, AssertionError) as error:
        raise NoisyzooError(f"Cannot build {settings.model}: {error}") from error
    try:
        with torch.no_grad():
            network.eval()(torch.zeros(1, 3, size, size))
    except (RuntimeError, AssertionError) as error:
        raise NoisyzooError(f"{settings.model} cannot take images of {size}×{size} pixels: {error}") from error
    return network.train()


def preprocessing_of(settings: Settings) -> Preprocessing:
    """A frozen backbone cannot adapt, so small images are enlarged for it as smoothly as it is used to."""
    cfg = timm.get_pretrained_cfg(settings.model) or PretrainedCfg()
    resize, interpolation = settings.resize or settings.image_size, "bicubic" if settings.frozen else "bilinear"
    return Preprocessing(settings.image_size, resize, tuple(cfg.mean), tuple(cfg.std), interpolation)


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
