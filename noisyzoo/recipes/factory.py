"""`create_model`: one call for architectures, recipes, run folders and Hub repositories."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import timm
from torch import nn

from noisyzoo.checkpoints.catalogue import checkpoints, find_checkpoint
from noisyzoo.checkpoints.format import describe_network, load_checkpoint, read_config
from noisyzoo.checkpoints.hub import HUB_PREFIX
from noisyzoo.checkpoints.locate import locate, locate_recipe
from noisyzoo.core.errors import NoisyzooError, unknown_name
from noisyzoo.data.benchmarks import BENCHMARKS
from noisyzoo.models import create_architecture
from noisyzoo.recipes import get_recipe, list_recipes
from noisyzoo.training.build import build_network, preprocessing_of

Reference = str | os.PathLike[str]


def create_model(
    name: Reference, *, pretrained: bool | None = None, checkpoint: Reference | None = None, **arguments: Any
) -> nn.Module:
    """Build an architecture (ours or timm's), or load a recipe's weights, a run folder or `hf-hub:ORG/NAME`.

    A recipe without trained weights gives its starting network and a warning; `pretrained=True` raises instead, and
    `pretrained=False` asks for that network. `checkpoint` supplies the weights from a folder or the Hub. Checkpoints
    and recipes come in evaluation mode, with preprocessing and `label_names` in `pretrained_cfg`.
    """
    recipe = name.partition(".")[0] if isinstance(name, str) and _is_catalogued(name) else None
    if checkpoint is not None:
        return _trained(_matching(locate(checkpoint), str(name), recipe), arguments)
    if recipe is None:
        if isinstance(name, str) and not _looks_like_path(name) and timm.is_model(name):
            return create_architecture(name, pretrained=bool(pretrained), **arguments)
        if pretrained is False:
            raise NoisyzooError(f"pretrained=False needs an architecture or a recipe, and {name} is neither.")
        return _trained(trained_folder(name), arguments)
    if pretrained is False:
        return _starting_network(recipe, arguments)
    if folder := locate_recipe(str(name)):
        return _trained(folder, arguments)
    if pretrained:
        raise NoisyzooError(_untrained(recipe))
    start = "ImageNet weights under a random head" if get_recipe(recipe).pretrained else "random weights"
    warnings.warn(f"This is the untrained starting network, with {start}. {_untrained(recipe)}", stacklevel=2)
    return _starting_network(recipe, arguments)


def trained_folder(name: Reference) -> Path:
    """The folder of trained weights that a name, a path or a Hub reference stands for."""
    if not isinstance(name, str) or _looks_like_path(name):
        return locate(name)
    if not _is_catalogued(name):
        if Path(name).is_dir():
            return Path(name)
        if timm.is_model(name):
            raise NoisyzooError(f"{name} is an architecture. Name a recipe, a run folder or hf-hub:ORG/NAME.")
        raise unknown_name(
            "model", name, [*list_recipes(), *(each.name for each in checkpoints()), *timm.list_models()]
        )
    if Path(name).is_dir():
        warnings.warn(f"{name} is taken as a recipe's name. For the folder, write ./{name}.", stacklevel=2)
    if folder := locate_recipe(name):
        return folder
    raise NoisyzooError(_untrained(name))


def _is_catalogued(name: str) -> bool:
    return name in list_recipes() or find_checkpoint(name) is not None


def _looks_like_path(name: str) -> bool:
    return name.startswith(HUB_PREFIX) or "/" in name or os.sep in name


def _untrained(recipe: str) -> str:
    advice = f"{recipe} has no trained weights. Train them with `noisyzoo train {recipe}`, and load its folder."
    heads = [record.name for record in checkpoints() if record.recipe == recipe and record.frozen]
    return advice + f" A trained head on a pretrained backbone exists: {', '.join(heads)}." * bool(heads)


def _matching(folder: Path, name: str, recipe: str | None) -> Path:
    config = read_config(folder)
    held = config["recipe"].get("name") if recipe else config["architecture"]
    if held != (recipe or name.partition(".")[0]):
        raise NoisyzooError(f"The checkpoint holds {held}, not {name}. Load it alone: create_model(CHECKPOINT).")
    return folder


def _trained(folder: Path, arguments: dict[str, Any]) -> nn.Module:
    if fixed := arguments.keys() - {"num_classes"}:
        raise NoisyzooError(f"Trained weights fix {', '.join(sorted(fixed))}; only num_classes can change.")
    network: Any = load_checkpoint(folder)
    if (num_classes := arguments.get("num_classes", network.num_classes)) != network.num_classes:
        network.reset_classifier(num_classes)
        network.pretrained_cfg.update(num_classes=num_classes, label_names=None)
    return network.eval()


def _starting_network(recipe: str, arguments: dict[str, Any]) -> nn.Module:
    settings = get_recipe(recipe)
    benchmark = BENCHMARKS[settings.dataset]
    num_classes = arguments.pop("num_classes", benchmark.num_classes)
    network: Any = build_network(replace(settings, model_args=settings.model_args | arguments), num_classes)
    class_names = list(benchmark.class_names) if len(benchmark.class_names) == num_classes else None
    described = {"num_classes": num_classes, "label_names": class_names}
    network.pretrained_cfg = network.default_cfg = describe_network(network, preprocessing_of(settings)) | described
    return network.eval()
