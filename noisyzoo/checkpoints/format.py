"""A checkpoint is `model.safetensors` and timm's `config.json`, with our own keys at the top level."""

import math
import operator
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from noisyzoo.checkpoints.backbones import backbone_file, pretrained_network
from noisyzoo.checkpoints.migrations import current_config
from noisyzoo.checkpoints.substitute import Substitute, SubstituteWarning
from noisyzoo.core.errors import NoisyzooError, one_line
from noisyzoo.core.files import check_fields, read_json, reading, sha256, write_bytes, write_json
from noisyzoo.models import create_architecture
from noisyzoo.models.preprocessing import Preprocessing

FORMAT_VERSION = 1
WEIGHTS, CONFIG, RESULTS = "model.safetensors", "config.json", "results.json"
CONFIG_FIELDS = {"architecture": str, "num_classes": int, "label_names": list, "weights_sha256": str}
CONFIG_FIELDS |= dict.fromkeys(("model_args", "pretrained_cfg", "recipe"), dict)
MAX_SIDE = 8192


def describe_network(network: nn.Module, preprocessing: Preprocessing) -> dict[str, Any]:
    """A `pretrained_cfg` for a timm model. Nothing of its starting weights' tag, licence or test size carries over."""
    source: Any = network.pretrained_cfg
    structure = ("architecture", "first_conv", "classifier", "fixed_input_size")
    return preprocessing.to_timm() | {key: source[key] for key in structure if key in source}


def save_checkpoint(
    folder: Path,
    network: nn.Module,
    *,
    class_names: Sequence[str],
    preprocessing: Preprocessing,
    recipe: dict[str, Any],
    model_args: dict[str, Any] | None = None,
    half: bool = False,
    grey_range: tuple[float, float] | None = None,
) -> None:
    weights = {
        name: value.to("cpu", torch.float16 if half and value.is_floating_point() else value.dtype, copy=True)
        for name, value in network.state_dict().items()
    }
    write_bytes(folder / WEIGHTS, save({name: value.contiguous() for name, value in weights.items()}))
    cfg = describe_network(network, preprocessing)
    config = {
        "architecture": cfg.pop("architecture"),
        "num_classes": len(class_names),
        "label_names": list(class_names),
        "model_args": model_args or {},
        # Naming the file keeps timm from falling back to a pickle.
        "pretrained_cfg": cfg | {"hf_hub_filename": WEIGHTS},
        "grey_range": grey_range,
        "format_version": FORMAT_VERSION,
        "weights_sha256": sha256(folder / WEIGHTS),
        "recipe": recipe,
    }
    write_json(folder / CONFIG, config)


def check_version(record: Any, what: str, newest: int = FORMAT_VERSION) -> None:
    version = record.get("format_version") if isinstance(record, dict) else None
    if not isinstance(version, int) or version < 1:
        raise NoisyzooError(f"{what} was not written by noisyzoo: it has no format version.")
    if version > newest:
        raise NoisyzooError(f"{what} has format version {version}, and this noisyzoo reads up to {newest}. Upgrade it.")


def read_config(folder: Path) -> dict[str, Any]:
    if not (folder / CONFIG).is_file():
        unfinished = " Its run has not finished: repeat its command with --resume." * (folder / "state").is_dir()
        raise NoisyzooError(f"{folder} is not a checkpoint: it has no {CONFIG}.{unfinished}")
    config = read_json(folder / CONFIG)
    check_version(config, str(folder / CONFIG))
    with reading(folder / CONFIG):
        _check_config(config)
        return current_config(config)


def _check_config(config: dict[str, Any]) -> None:
    check_fields(config, CONFIG_FIELDS)
    check_fields(
        {"name": "", "dataset": "", "noise": ""} | config["recipe"], dict.fromkeys(("name", "dataset", "noise"), str)
    )
    if config.get("backbone"):
        check_fields(config["backbone"], {"model": str, "sha256": str})
    Substitute.of(config)
    names, steps = config["label_names"], Preprocessing.from_timm(config["pretrained_cfg"])
    black, white = config.get("grey_range") or (0, 1)
    faults = {
        "label_names does not hold a name for each class": len(names) != config["num_classes"]
        or not all(isinstance(name, str) for name in names),
        "input_size or crop_pct is out of range": not 0 < operator.index(steps.size) <= steps.resize <= MAX_SIDE,
        "mean and std are not three numbers each": not (
            len(steps.mean) == len(steps.std) == 3 and min(steps.std) > 0 and math.isfinite(sum(steps.mean))
        ),
        "the interpolation is unknown": steps.interpolation.upper() not in Image.Resampling.__members__,
        "grey_range is empty": not white - black > 0,
    }
    if fault := next(filter(faults.get, faults), None):
        raise ValueError(fault)


def read_results(folder: Path) -> dict[str, Any]:
    results = read_json(folder / RESULTS)
    with reading(folder / RESULTS):
        check_fields(results, {key: int | float | None for key in results if str(key).endswith("_accuracy")})
    return results


def verify_weights(folder: Path, expected_sha256: str) -> None:
    path = folder / WEIGHTS
    if not path.is_file():
        raise NoisyzooError(f"{folder} has no {WEIGHTS}. Pickled weights are never loaded.")
    if sha256(path) != expected_sha256:
        with path.open("rb") as file:
            if file.read(9)[8:] != b"{":
                raise NoisyzooError(f"{path} is not a safetensors file. Pickled weights are never loaded.")
        raise NoisyzooError(f"{path} is damaged: its SHA-256 differs from the one in {CONFIG}.")


def refuse_foreign_weights(config: dict[str, Any], folder: Path) -> None:
    # timm's own arguments could make it open other files, among them pickles.
    foreign = [key for key in config["model_args"] if key.startswith(("pretrained", "checkpoint", "cache"))]
    if foreign or ":" in config["architecture"]:
        raise NoisyzooError(f"{folder / CONFIG} asks for weights from elsewhere, which is not allowed.")


def load_checkpoint(folder: Path) -> nn.Module:
    """The model in evaluation mode, with its preprocessing and `label_names` in `pretrained_cfg`."""
    config = read_config(folder)
    verify_weights(folder, config["weights_sha256"])
    refuse_foreign_weights(config, folder)
    if config["recipe"].get("plugin_code") and not timm.is_model(config["architecture"]):
        raise NoisyzooError(
            f"{folder} holds a {config['architecture']}, which a plugin defines. A checkpoint never runs code by "
            "itself: import that plugin first, or name it with --plugin."
        )
    if substitute := Substitute.of(config):
        warnings.warn(substitute.notice, SubstituteWarning, stacklevel=2)
    arguments = config["model_args"] | {"num_classes": config["num_classes"]}
    if backbone := config.get("backbone"):  # the file holds only the head
        network: Any = pretrained_network(backbone["model"], backbone["sha256"], **arguments)
    else:
        try:
            network = create_architecture(config["architecture"], **arguments)
        except Exception as error:  # timm's constructors check their arguments in many ways
            raise NoisyzooError(f"The network in {folder / CONFIG} cannot be built. {one_line(error)}") from error
    try:
        network.load_state_dict((without_head(network) if backbone else {}) | load_file(folder / WEIGHTS))
    except (SafetensorError, RuntimeError) as error:
        raise NoisyzooError(
            f"{folder / WEIGHTS} does not hold weights of {config['architecture']}, as {CONFIG} describes it: "
            f"{one_line(error)}"
        ) from error
    described = {key: config[key] for key in ("architecture", "num_classes", "label_names")}
    described |= {"description": substitute.notice} if substitute else {}
    network.pretrained_cfg = network.default_cfg = config["pretrained_cfg"] | described
    return network.eval()


def read_start(folder: Path) -> dict[str, Any]:
    """The config of weights to start from, which are a checkpoint of ours or a model that timm saved."""
    config = read_json(folder / CONFIG) if (folder / CONFIG).is_file() else None
    if not isinstance(config, dict) or "format_version" in config:
        config = read_config(folder)
    with reading(folder / CONFIG):
        refuse_foreign_weights(config := {"model_args": {}} | config, folder)
        Preprocessing.from_timm({"crop_pct": 1} | config["pretrained_cfg"])
    if not (folder / WEIGHTS).is_file():
        raise NoisyzooError(f"{folder} has no {WEIGHTS}. Pickled weights are never loaded.")
    return config | {
        "model_args": {k: v for k, v in config["model_args"].items() if k not in ("num_classes", "img_size")}
    }


def starting_weights(folder: Path) -> dict[str, torch.Tensor]:
    with reading(folder / WEIGHTS):
        is_ours = "format_version" in read_start(folder)
        return load_checkpoint(folder).state_dict() if is_ours else load_file(folder / WEIGHTS)


def keep_only_the_head(folder: Path, backbone: str) -> None:
    """Shrink a frozen run's checkpoint, in place, to what the pretrained weights called `backbone` lack."""
    config, network = read_config(folder), load_checkpoint(folder)
    frozen = without_head(network)
    write_bytes(
        folder / WEIGHTS, save({name: each for name, each in network.state_dict().items() if name not in frozen})
    )
    source = {"model": backbone, "sha256": sha256(backbone_file(backbone))}
    write_json(folder / CONFIG, config | {"weights_sha256": sha256(folder / WEIGHTS), "backbone": source})


def without_head(network: Any) -> dict[str, torch.Tensor]:
    names = network.pretrained_cfg["classifier"]
    heads = tuple(f"{name}." for name in ([names] if isinstance(names, str) else names))
    return {name: value for name, value in network.state_dict().items() if not name.startswith(heads)}
