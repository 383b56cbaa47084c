"""The pretrained weights under a bundled head, which come from timm's repository on the Hub."""

from pathlib import Path

import timm
from huggingface_hub import hf_hub_download, try_to_load_from_cache

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import sha256

FILE = "model.safetensors"


def backbone_file(name: str, expected_sha256: str | None = None) -> Path:
    """A cached copy with the right hash is used without asking the Hub."""
    repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
    if not repository:
        raise NoisyzooError(f"timm has no weights for the backbone {name} on the Hub.")
    cached = try_to_load_from_cache(repository, FILE)
    if isinstance(cached, str) and expected_sha256 in (None, sha256(Path(cached))):
        return Path(cached)
    try:
        path = Path(hf_hub_download(repository, FILE, force_download=isinstance(cached, str)))
    except (OSError, ValueError, RuntimeError) as error:
        raise NoisyzooError(
            f"These weights are a head on {name}, which is not on this machine{' whole' * isinstance(cached, str)} "
            f"and could not be downloaded. Where there is a network, run `hf download {repository} {FILE}`, "
            "and copy the Hugging Face cache here."
        ) from error
    if expected_sha256 not in (None, sha256(path)):
        raise NoisyzooError(
            f"{repository} does not hold the weights that this head was trained on: the SHA-256 differs."
        )
    return path
