"""Downloads from the Hugging Face Hub, and its failures put into words.

`hubconf.py` imports this under whichever client timm accepts, so it names nothing of the client's HTTP library,
which is requests before version 1 and a kind of httpx since.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import errors, get_hf_file_metadata, get_session, hf_hub_download, hf_hub_url
from huggingface_hub.utils import validate_repo_id

from noisyzoo.core.errors import NoisyzooError

HUB_PREFIX = "hf-hub:"
SECONDS_TO_ANSWER = 10
SECONDS_OF_SILENCE = 120
BUSY_REPLIES_TOLERATED = 2


class _BusyError(Exception):
    pass


def check_repo_id(repo_id: str) -> str:
    try:
        validate_repo_id(repo_id)
    except errors.HFValidationError as error:
        raise NoisyzooError(str(error)) from error
    if "/" not in repo_id:
        raise NoisyzooError(f"Name the repository as ORG/NAME, not {repo_id!r}.")
    return repo_id


@contextmanager
def hub_requests(repo_id: str) -> Iterator[None]:
    """Bound the waiting, which the client would stretch to 25 minutes for one 429, and explain what went wrong."""
    session, busy_replies = get_session(), []

    def give_up_when_busy(response: Any, **_: Any) -> None:
        if response.status_code in (429, 503):
            busy_replies.append(response.status_code)
            wait = response.headers.get("Retry-After", "0")
            long_wait = "ratelimit" in response.headers or not wait.isdecimal() or int(wait) > SECONDS_TO_ANSWER
            if long_wait or len(busy_replies) > BUSY_REPLIES_TOLERATED:
                raise _BusyError(response.status_code)

    hooks = (getattr(session, "event_hooks", None) or vars(session)["hooks"])["response"]
    usual_timeout, session.timeout = getattr(session, "timeout", None), SECONDS_OF_SILENCE
    hooks.append(give_up_when_busy)
    try:
        yield
    except NoisyzooError:
        raise
    except Exception as error:
        raise _explain(error, repo_id) from error
    finally:
        session.timeout = usual_timeout
        hooks.remove(give_up_when_busy)


def _explain(error: BaseException, repo_id: str) -> NoisyzooError:
    while isinstance(error, errors.LocalEntryNotFoundError | RuntimeError) and error.__cause__:
        error = error.__cause__
    login = "Log in with `hf auth login`, or set HF_TOKEN."
    status = (
        error.args[0] if isinstance(error, _BusyError) else getattr(getattr(error, "response", 0), "status_code", 0)
    )
    if isinstance(error, errors.GatedRepoError):
        return NoisyzooError(f"{repo_id} is gated: ask for access on its page. {login}")
    if isinstance(error, errors.RepositoryNotFoundError):
        return NoisyzooError(f"The Hub has no repository {repo_id}, or it is private. {login}")
    if isinstance(error, errors.RevisionNotFoundError):
        return NoisyzooError(f"{repo_id} has no such revision.")
    if status == 404:
        return NoisyzooError(f"{repo_id} lacks config.json or model.safetensors. Pickled weights are never loaded.")
    if isinstance(error, errors.OfflineModeIsEnabled):
        return NoisyzooError(f"Cannot reach {repo_id}: offline mode is on (HF_HUB_OFFLINE).")
    if status in (401, 403):
        return NoisyzooError(
            f"The Hub refused the token for {repo_id} ({status}). {login} Publishing needs write access."
        )
    if status == 429:
        return NoisyzooError(f"The Hub is rate-limiting requests for {repo_id} (429). Try again in a few minutes.")
    if status >= 500:
        return NoisyzooError(f"The Hub is unavailable ({status}) for {repo_id}. Try again later.")
    if {kind.__name__ for kind in type(error).__mro__} & {"TransportError", "ConnectionError", "Timeout"}:
        return NoisyzooError(f"The connection to the Hub failed for {repo_id}: {error}")
    return NoisyzooError(f"The request to the Hub for {repo_id} failed: {error}")


def download_file(repo_id: str, name: str, revision: str, *, again: bool = False) -> Path:
    with hub_requests(repo_id):
        head_commit(repo_id, name, revision)
        return fetch(repo_id, name, revision, again=again)


def head_commit(repo_id: str, name: str, revision: str) -> str:
    """Ask this first: the client never retries it, so a Hub that cannot answer is known within seconds."""
    url = hf_hub_url(repo_id, name, revision=revision)
    return get_hf_file_metadata(url, timeout=SECONDS_TO_ANSWER).commit_hash or revision


def fetch(repo_id: str, name: str, revision: str, *, again: bool = False) -> Path:
    return Path(hf_hub_download(repo_id, name, revision=revision, force_download=again, etag_timeout=SECONDS_TO_ANSWER))
