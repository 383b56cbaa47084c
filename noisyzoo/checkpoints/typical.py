"""The features of typical training photos, by which `predict` knows a stray. They stay with the run's owner."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import write_bytes
from noisyzoo.scoring.strays import TypicalPhotos

TYPICAL = "typical.safetensors"


def save_typical(folder: Path, typical: TypicalPhotos) -> None:
    write_bytes(folder / TYPICAL, save({"features": typical.features.half(), "limits": typical.limits}))


def load_typical(folder: Path) -> TypicalPhotos | None:
    if not (folder / TYPICAL).is_file():
        return None
    try:
        stored = load_file(folder / TYPICAL)
        return TypicalPhotos(stored["features"].float(), stored["limits"])
    except (SafetensorError, KeyError) as error:
        raise NoisyzooError(f"{folder / TYPICAL} is damaged. Remove it to predict without marking strays.") from error
