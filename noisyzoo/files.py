"""Writes that leave either the old file or the whole new one."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from noisyzoo.errors import NoisyzooError


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `target` once the block has succeeded."""
    partial = target.with_name(f".partial-{target.name}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    with atomic_path(target) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def write_json(target: Path, content: Any) -> None:
    write_text(target, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise NoisyzooError(f"{path} is damaged: {error}") from error


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "noisyzoo"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
