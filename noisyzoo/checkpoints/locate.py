"""From what a user calls a checkpoint to the folder that holds it."""

import os
from contextlib import suppress
from pathlib import Path

import timm
from huggingface_hub import errors, hf_hub_download

from noisyzoo.checkpoints.catalogue import BUNDLED, checkpoints, find_checkpoint
from noisyzoo.checkpoints.format import CONFIG, RESULTS, WEIGHTS, read_config, read_results, verify_weights
from noisyzoo.checkpoints.hub import HUB_PREFIX, check_repo_id, fetch, head_commit, hub_requests
from noisyzoo.checkpoints.substitute import Substitute
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import Location, read_json, sha256


def is_place(reference: Location) -> bool:
    """Whether it is a folder or a repository, and not a name. A run in the working folder goes before any name."""
    if not isinstance(reference, str) or "/" in reference or os.sep in reference or reference.startswith(HUB_PREFIX):
        return True
    return any(Path(reference, mark).exists() for mark in (CONFIG, "state/lock"))


def is_architecture(reference: Location) -> bool:
    return not is_place(reference) and timm.is_model(str(reference))


def locate(reference: Location) -> Path:
    """A run folder, `hf-hub:ORG/NAME`, or a name in the catalogue."""
    if isinstance(reference, str) and reference.startswith(HUB_PREFIX):
        return download_checkpoint(reference)
    if not is_place(reference) and (folder := locate_catalogued(str(reference))):
        return folder
    if not (folder := Path(reference).expanduser()).is_dir():
        raise NoisyzooError(f"{folder} is not a run folder, a name in `noisyzoo list checkpoints` or hf-hub:ORG/NAME.")
    return folder


def locate_catalogued(name: str) -> Path | None:
    if not (record := find_checkpoint(name)):
        return None
    if record.substitute and name == record.recipe and (supplied := locate_supplied(name)):
        return supplied
    folder = BUNDLED / record.name if record.location == "package" else download_checkpoint(record.location)
    verify_weights(folder, record.sha256)
    return folder


def locate_supplied(recipe: str) -> Path | None:
    """The recipe's weights under `$NOISYZOO_HUB_ORG`. Where that is set, they must be there."""
    organisation = os.environ.get("NOISYZOO_HUB_ORG")
    return download_checkpoint(f"{organisation}/{recipe}") if organisation else None


def download_checkpoint(reference: str) -> Path:
    """The cached folder of `ORG/NAME[@REVISION]`. Where the Hub cannot serve it, an earlier download does."""
    repo_id, _, revision = reference.removeprefix(HUB_PREFIX).partition("@")
    try:
        with hub_requests(check_repo_id(repo_id)):
            return _download(repo_id, revision or "main")
    except NoisyzooError as error:
        if error.__cause__ is None or isinstance(error.__cause__, errors.HFValidationError):
            raise
        with suppress(errors.LocalEntryNotFoundError):
            return Path(hf_hub_download(repo_id, WEIGHTS, revision=revision or "main", local_files_only=True)).parent
        raise


def _download(repo_id: str, revision: str) -> Path:
    commit = head_commit(repo_id, CONFIG, revision)  # so that all files come from one commit
    config, found = read_json(path := fetch(repo_id, CONFIG, commit)), sha256(fetch(repo_id, WEIGHTS, commit))
    if isinstance(config, dict) and config.get("weights_sha256", found) != found:  # timm's own configs have none
        fetch(repo_id, WEIGHTS, commit, again=True)  # the client checks no hash, and would keep a damaged copy for ever
    with suppress(errors.EntryNotFoundError):
        fetch(repo_id, RESULTS, commit)
    fetch(repo_id, CONFIG, revision)  # only now may the cache point the branch at this commit, for use offline
    return path.parent


def recorded_accuracy(folder: Path) -> float | None:
    """None for a substitute, whose figure is not of the benchmark that it is measured on."""
    if Substitute.of(config := read_config(folder)):
        return None
    digest = config["weights_sha256"]
    if catalogued := [record.accuracy for record in checkpoints() if record.sha256 == digest]:
        return catalogued[0]
    return read_results(folder).get("test_accuracy") if (folder / RESULTS).is_file() else None
