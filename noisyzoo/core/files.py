"""Writes that leave either the old file or the whole new one."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from noisyzoo.core.errors import NoisyzooError, one_line

PARTIAL = ".partial-"
Location = str | os.PathLike[str]


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `target` once the block has succeeded."""
    partial = target.with_name(f"{PARTIAL}{secrets.token_hex(8)}{target.suffix}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, partial, str(partial)):
            error.filename = str(target)  # a full disk names no file
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(target: Path, content: bytes | memoryview) -> None:
    with atomic_path(target) as partial:
        partial.write_bytes(content)


def write_text(target: Path, text: str) -> None:
    write_bytes(target, text.encode(errors="replace"))


def write_json(target: Path, content: Any) -> None:
    write_text(target, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


@contextmanager
def reading(path: Path, advice: str = "") -> Iterator[None]:
    """What goes wrong while a stored file's content is taken apart is blamed on that file, in one line."""
    try:
        yield
    except (NoisyzooError, OSError, MemoryError):
        raise
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else one_line(error)
        raise NoisyzooError(f"{path} is damaged: {cause.rstrip('.')}. {advice}".strip()) from error


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def check_fields(record: Any, kinds: Mapping[str, Any]) -> None:
    """For use inside `reading`."""
    if not isinstance(record, dict):
        raise TypeError("it is not a JSON object")
    for key, kind in kinds.items():
        if not isinstance(record[key], kind):
            raise TypeError(f"{key} cannot be {record[key]!r}")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "noisyzoo"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
