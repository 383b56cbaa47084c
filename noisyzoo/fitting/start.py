"""The network that a fit starts from: a timm model, or a checkpoint of one's own."""

import os
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import timm
import torch

from noisyzoo.checkpoints.catalogue import find_checkpoint
from noisyzoo.checkpoints.format import load_checkpoint, read_config
from noisyzoo.checkpoints.locate import locate
from noisyzoo.errors import NoisyzooError
from noisyzoo.features.backbone import Backbone
from noisyzoo.models import check_architecture
from noisyzoo.models.preprocessing import Preprocessing
from noisyzoo.options import in_range
from noisyzoo.recipes.protocols import FROZEN
from noisyzoo.settings import Settings
from noisyzoo.training.build import build_network, model_arguments, preprocessing_of

LARGEST_DEFAULT_SIZE = 384  # DINOv2's own 518 pixels would cost six times as much as the usual 224
MAX_IMAGE_SIZE = 2048


@dataclass(frozen=True)
class Start:
    settings: Settings  # of the network when it is frozen
    preprocessing: Preprocessing
    checkpoint: Path | None = None

    def network(self, settings: Settings, num_classes: int) -> Any:
        """The starting weights, the same every time, under a classifier that is yet to be set."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            network = build_network(settings, num_classes)
            if self.checkpoint:
                trained: Any = load_checkpoint(self.checkpoint)
                trained.reset_classifier(num_classes)
                try:
                    network.load_state_dict(trained.state_dict())
                except RuntimeError:
                    size = trained.pretrained_cfg["input_size"][-1]
                    raise NoisyzooError(f"{self.checkpoint} takes only images of {size} pixels a side.") from None
        return network

    def backbone(self, num_classes: int, device: torch.device) -> Backbone:
        return Backbone(self.network(self.settings, num_classes), self.preprocessing, device)


def choose_start(model: str | os.PathLike[str] | None, image_size: int | None) -> Start:
    model = model or FROZEN.model
    if image_size is not None:
        in_range("image_size", image_size, 1, MAX_IMAGE_SIZE)
    if not isinstance(model, str) or _names_checkpoint(model):
        return _from_checkpoint(locate(model), image_size)
    check_architecture(model)
    pretrained = timm.is_model_pretrained(model.split(".")[0])
    if not pretrained:
        warnings.warn(f"{model} has no pretrained weights, so labels are judged on random features.", stacklevel=4)
    cfg = timm.get_pretrained_cfg(model)
    own_size = cfg.input_size[-1] if cfg and cfg.input_size[-1] <= LARGEST_DEFAULT_SIZE else FROZEN.image_size
    settings = replace(FROZEN, model=model, pretrained=pretrained, image_size=image_size or own_size)
    return Start(settings, preprocessing_of(settings))


def _names_checkpoint(name: str) -> bool:
    return (
        "/" in name
        or os.sep in name
        or (not timm.is_model(name) and bool(Path(name).is_dir() or find_checkpoint(name)))
    )


def _from_checkpoint(folder: Path, image_size: int | None) -> Start:
    config = read_config(folder)
    if not config["recipe"].get("frozen") and config["recipe"].get("dataset", "custom") == "custom":
        warnings.warn(
            f"The backbone in {folder} was trained on its owner's labels. If these photos were among them, it has "
            "learnt some of their wrong labels, and those will be missed.",
            stacklevel=5,
        )
    preprocessing = Preprocessing.from_timm(config["pretrained_cfg"])
    if image_size not in (None, preprocessing.size):
        preprocessing = replace(preprocessing, size=image_size, resize=image_size)
    settings = replace(FROZEN, model=config["architecture"], pretrained=False, image_size=preprocessing.size)
    own_arguments = config["model_args"] | model_arguments(settings)
    return Start(replace(settings, model_args=own_arguments), preprocessing, folder)
