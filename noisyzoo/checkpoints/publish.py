"""Publishing a run folder to the Hugging Face Hub."""

import shlex
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi, get_token

from noisyzoo.checkpoints.card import REPO_PLACEHOLDER
from noisyzoo.checkpoints.format import CONFIG, WEIGHTS, read_config, verify_weights
from noisyzoo.checkpoints.hub import HUB_PREFIX, SECONDS_TO_ANSWER, check_repo_id, hub_requests
from noisyzoo.core.errors import NoisyzooError

# labels.csv and state/ stay behind: they name the training files.
PUBLISHED = (WEIGHTS, CONFIG, "README.md", "results.json", "metrics.jsonl", "curves.png")


def is_private(dataset: str, asked: bool | None) -> bool:
    """A model of someone's own photos is public only if they say so."""
    return dataset == "custom" if asked is None else asked


def files_to_publish(folder: Path, repo_id: str) -> dict[str, Path | bytes]:
    check_repo_id(repo_id)
    verify_weights(folder, read_config(folder)["weights_sha256"])
    if missing := [name for name in PUBLISHED if not (folder / name).is_file()]:
        raise NoisyzooError(f"{folder} is not a finished run: it lacks {', '.join(missing)}.")
    card = (folder / "README.md").read_bytes().replace(REPO_PLACEHOLDER.encode(), f"{HUB_PREFIX}{repo_id}".encode())
    return {name: card if name == "README.md" else folder / name for name in PUBLISHED}


def open_repository(repo_id: str, *, private: bool = False) -> str | None:
    """Create the repository if need be, prove that the token may write to it, and return its head commit."""
    check_repo_id(repo_id)
    if not get_token():
        raise NoisyzooError("Publishing needs a Hugging Face token: log in with `hf auth login`, or set HF_TOKEN.")
    api = HfApi()
    with hub_requests(repo_id):
        api.create_repo(repo_id, private=private or None, exist_ok=True)
        # exist_ok hides a refusal on a readable repository. This asks for write access and sends nothing.
        api.preupload_lfs_files(repo_id, [CommitOperationAdd(CONFIG, b"{}")])
        info = api.model_info(repo_id, timeout=SECONDS_TO_ANSWER)
    if private and info.private is False:
        raise NoisyzooError(f"{repo_id} exists and is public. Make it private, choose another name, or say --public.")
    return info.sha


def publish(folder: Path, repo_id: str, *, private: bool | None = None) -> str:
    """Upload in one atomic commit, and say where to."""
    operations = [CommitOperationAdd(name, content) for name, content in files_to_publish(folder, repo_id).items()]
    recipe, api = read_config(folder)["recipe"], HfApi()
    try:
        parent = open_repository(repo_id, private=(hidden := is_private(recipe.get("dataset", "custom"), private)))
        with hub_requests(repo_id):
            api.create_commit(repo_id, operations, commit_message=f"Publish {recipe['name']}", parent_commit=parent)
    except NoisyzooError as error:
        flags = {None: [], True: ["--private"], False: ["--public"]}[private]
        retry = shlex.join(["noisyzoo", "publish", str(folder), repo_id, *flags])
        raise NoisyzooError(f"{error}\nThe run is whole. Retry with:\n  {retry}") from error
    load = f'Load it with noisyzoo.create_model("{HUB_PREFIX}{repo_id}").'
    return f"Published {api.endpoint}/{repo_id}{', as a private model' * hidden}. {load}"
