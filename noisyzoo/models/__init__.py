"""Architectures for small images. They are registered with timm, and any timm name works beside them."""

from typing import Any

import timm
from torch import nn

from noisyzoo.core.errors import NoisyzooError, unknown_name
from noisyzoo.core.registry import import_submodules, matching

import_submodules(__name__)


def list_models(pattern: str = "*") -> list[str]:
    """The architectures that noisyzoo and its plugins add to timm's."""
    ours = (name for name in timm.list_models() if not timm.model_entrypoint(name).__module__.startswith("timm."))
    return matching(ours, pattern)


def check_architecture(name: str) -> None:
    if not timm.is_model(name):
        raise unknown_name("model", name, timm.list_models())
    if "." in name and name not in timm.list_pretrained():
        raise unknown_name("model", name, timm.list_pretrained())


def create_architecture(name: str, *, pretrained: bool = False, **arguments: Any) -> nn.Module:
    check_architecture(name)
    if pretrained and not timm.is_model_pretrained(name.split(".")[0]):
        raise NoisyzooError(f"{name} has no pretrained weights.")
    try:
        network = timm.create_model(name, pretrained=pretrained, **arguments)
    except TypeError as error:
        raise NoisyzooError(f"Cannot build {name} with {arguments}: {error}") from error
    described = getattr(network, "pretrained_cfg", {})  # a plugin may return any module
    vars(network)["pretrained_cfg"] = described | {"architecture": name.partition(".")[0]}
    return network
