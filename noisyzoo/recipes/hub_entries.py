"""The entry points of `hubconf.py`, generated from the registries and the catalogue."""

from collections.abc import Callable
from typing import Any

import timm

from noisyzoo.checkpoints.catalogue import checkpoints, find_checkpoint
from noisyzoo.losses import LOSSES, create_loss
from noisyzoo.models import list_models
from noisyzoo.recipes import list_recipes
from noisyzoo.recipes.factory import create_named
from noisyzoo.strategies import STRATEGIES, create_strategy, method_options


def entry_points() -> dict[str, Callable[..., Any]]:
    entries = {}

    def add(entry_name: str, create: Callable[..., Any], name: str, help_text: str | None) -> None:
        def entry(**arguments: Any) -> Any:
            return create(name, **arguments)

        entry.__name__ = entry.__qualname__ = entry_name
        entry.__doc__ = help_text
        entries[entry_name] = entry

    for name in list_models():
        add(name, create_named, name, timm.model_entrypoint(name).__doc__)
    for name in (*list_recipes(), *(record.name for record in checkpoints())):
        record = find_checkpoint(name)
        untrained = f"{name}: no trained weights are catalogued."
        usage = "checkpoint= loads a run folder or hf-hub:ORG/NAME; pretrained=False gives the starting network."
        add(name, create_named, name, f"{record.describe() if record else untrained}\n\n{usage}")
    for name, loss in LOSSES.items():
        add(f"{name}_loss", create_loss, name, loss.__doc__)
    for name, strategy in STRATEGIES.items():
        options = ", ".join(["num_samples", "num_classes", *method_options(name)])
        add(f"{name}_strategy", create_strategy, name, f"{strategy.__doc__}\n\nOptions: {options}.")
    return entries
