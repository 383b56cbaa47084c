"""From what a user calls a checkpoint to the folder that holds it."""

import os
from pathlib import Path

from noisyzoo.checkpoints.catalogue import BUNDLED, checkpoints, find_checkpoint
from noisyzoo.checkpoints.format import RESULTS, read_config, read_results, verify_weights
from noisyzoo.checkpoints.hub import HUB_PREFIX, MissingRepositoryError, download_checkpoint
from noisyzoo.core.errors import NoisyzooError


def locate(reference: str | os.PathLike[str]) -> Path:
    """A run folder, `hf-hub:ORG/NAME`, or a name in the catalogue."""
    if isinstance(reference, str):
        if reference.startswith(HUB_PREFIX):
            return download_checkpoint(reference)
        if record := find_checkpoint(reference):
            folder = BUNDLED / record.name if record.location == "package" else download_checkpoint(record.location)
            verify_weights(folder, record.sha256)
            return folder
    folder = Path(reference).expanduser()
    if not folder.is_dir():
        raise NoisyzooError(f"{folder} is not a run folder, a name in `noisyzoo list checkpoints` or hf-hub:ORG/NAME.")
    return folder


def locate_recipe(name: str) -> Path | None:
    """A recipe's weights in the catalogue, else under `$NOISYZOO_HUB_ORG`. A failed download is an error."""
    if find_checkpoint(name):
        return locate(name)
    if not (organisation := os.environ.get("NOISYZOO_HUB_ORG")):
        return None
    try:
        return download_checkpoint(f"{organisation}/{name}")
    except MissingRepositoryError:
        return None


def recorded_accuracy(folder: Path) -> float | None:
    digest = read_config(folder)["weights_sha256"]
    if catalogued := [record.accuracy for record in checkpoints() if record.sha256 == digest]:
        return catalogued[0]
    return read_results(folder).get("test_accuracy") if (folder / RESULTS).is_file() else None
