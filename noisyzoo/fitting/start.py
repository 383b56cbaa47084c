"""The network that a fit starts from: a timm model, or weights of one's own."""

import os
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.models.vision_transformer import VisionTransformer, checkpoint_filter_fn
from torch import Tensor

from noisyzoo.checkpoints.catalogue import find_checkpoint
from noisyzoo.checkpoints.format import CONFIG, WEIGHTS, load_checkpoint, refuse_foreign_weights, without_head
from noisyzoo.checkpoints.hub import HUB_PREFIX, check_repo_id, hub_requests
from noisyzoo.checkpoints.locate import locate
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import read_json
from noisyzoo.core.options import in_range
from noisyzoo.core.settings import Settings
from noisyzoo.features.backbone import Backbone
from noisyzoo.models import check_architecture
from noisyzoo.models.preprocessing import Preprocessing
from noisyzoo.recipes.protocols import FROZEN
from noisyzoo.training.build import build_network, model_arguments, preprocessing_of

USUAL_SIZE, LARGEST_DEFAULT_SIZE = 224, 384  # DINOv2's own 518 pixels would cost over five times as much
MAX_IMAGE_SIZE = 2048


@dataclass(frozen=True)
class Start:
    settings: Settings  # of the network when it is frozen
    preprocessing: Preprocessing
    own_weights: dict[str, Tensor] = field(default_factory=dict)

    def network(self, settings: Settings, num_classes: int) -> Any:
        """The starting weights, the same every time, under a classifier that is yet to be set."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            network = build_network(settings, num_classes)
        if self.own_weights:
            try:
                weights = {name: self.own_weights[name] for name in without_head(network)}
                if isinstance(network, VisionTransformer):  # its position embedding is resampled for another size
                    weights = checkpoint_filter_fn(weights, network)
                network.load_state_dict(weights, strict=False)
            except (KeyError, RuntimeError):
                raise NoisyzooError(
                    f"The weights of --model do not fit {settings.model} at {settings.image_size} pixels. "
                    "Some networks take only the size that they were saved with."
                ) from None
        return network

    def backbone(self, num_classes: int, device: torch.device) -> Backbone:
        return Backbone(self.network(self.settings, num_classes), self.preprocessing, device)


def choose_start(model: str | os.PathLike[str] | None, image_size: int | None) -> Start:
    model = model or FROZEN.model
    if image_size is not None:
        in_range("image_size", image_size, 1, MAX_IMAGE_SIZE)
    if not isinstance(model, str) or _names_weights(model):
        return _from_folder(_folder_of(model), image_size)
    check_architecture(model)
    pretrained = timm.is_model_pretrained(model.split(".")[0])
    if not pretrained:
        warnings.warn(f"{model} has no pretrained weights, so labels are judged on random features.", stacklevel=4)
    cfg = timm.get_pretrained_cfg(model)
    own_size = cfg.input_size[-1] if cfg and cfg.input_size[-1] <= LARGEST_DEFAULT_SIZE else USUAL_SIZE
    settings = replace(FROZEN, model=model, pretrained=pretrained, image_size=image_size or own_size)
    return Start(settings, preprocessing_of(settings))


def _names_weights(name: str) -> bool:
    if "/" in name or os.sep in name:
        return True
    return not timm.is_model(name) and bool(Path(name).is_dir() or find_checkpoint(name))


def _folder_of(model: str | os.PathLike[str]) -> Path:
    """A Hub repository may also be one that timm itself wrote."""
    if isinstance(model, str) and model.startswith(HUB_PREFIX):
        repo_id, _, revision = model.removeprefix(HUB_PREFIX).partition("@")
        with hub_requests(check_repo_id(repo_id)):
            if "format_version" not in read_json(Path(hf_hub_download(repo_id, CONFIG, revision=revision or None))):
                return Path(hf_hub_download(repo_id, WEIGHTS, revision=revision or None)).parent
    return locate(model)


def _from_folder(folder: Path, image_size: int | None) -> Start:
    config: Any = read_json(folder / CONFIG) if (folder / CONFIG).is_file() else None
    if isinstance(config, dict) and "format_version" not in config:
        try:
            refuse_foreign_weights(config := {"model_args": {}} | config, folder)
            weights = load_file(folder / WEIGHTS)
            preprocessing = Preprocessing.from_timm(config["pretrained_cfg"] | {"crop_pct": 1})
        except (KeyError, OSError, SafetensorError) as error:
            raise NoisyzooError(f"{folder} holds no timm model with a {WEIGHTS}: {error}") from error
    else:
        weights, config = load_checkpoint(folder).state_dict(), read_json(folder / CONFIG)
        preprocessing = Preprocessing.from_timm(config["pretrained_cfg"])
        if not config["recipe"].get("frozen") and config["recipe"].get("dataset", "custom") == "custom":
            warnings.warn(
                f"The backbone in {folder} was trained on its owner's labels. If these photos were among them, it "
                "has learnt some of their wrong labels, and those will be missed.",
                stacklevel=5,
            )
    if image_size not in (None, preprocessing.size):
        preprocessing = replace(preprocessing, size=image_size, resize=image_size)
    settings = replace(FROZEN, model=config["architecture"], pretrained=False, image_size=preprocessing.size)
    arguments = config["model_args"] | model_arguments(settings)
    arguments.pop("num_classes", None)
    return Start(replace(settings, model_args=arguments), preprocessing, weights)
