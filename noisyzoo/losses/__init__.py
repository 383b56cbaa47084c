"""Stateless criteria, called as `loss(logits, labels)`."""

from typing import Any

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.options import check_options, option_types
from noisyzoo.core.registry import import_submodules, matching
from noisyzoo.losses.base import LOSSES, Loss, Reduction, register_loss

__all__ = ["LOSSES", "Loss", "create_loss", "list_losses", "register_loss"]

import_submodules(__name__)


def list_losses(pattern: str = "*") -> list[str]:
    return matching(LOSSES, pattern)


def create_loss(name: str, *, reduction: Reduction = "mean", **options: Any) -> Loss:
    known = option_types(LOSSES[name]) | {"reduction": Reduction}
    check_options(name, options | {"reduction": reduction}, known)
    try:
        loss = LOSSES[name](**options)
    except TypeError as error:
        raise NoisyzooError(f"Cannot create the {name} loss: {error}") from error
    loss.reduction = reduction
    return loss
