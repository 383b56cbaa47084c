"""What every reader of a user's data returns, before any photo is opened."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from noisyzoo.data.images import ImageSource

SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")


@dataclass(frozen=True)
class Note:
    """Something that the user should know about their data, and the files or labels that it concerns."""

    message: str
    items: Sequence[str] = ()

    def brief(self, shown: int = 5) -> str:
        lines = [self.message, *(f"  {printable(item)}" for item in self.items[:shown])]
        if len(self.items) > shown:
            lines.append(f"  and {len(self.items) - shown:,} more")
        return "\n".join(lines)


@dataclass(frozen=True)
class Listing:
    """One entry a photo in `source`, `names`, `labels` and `splits`. A split is train, val or test."""

    source: ImageSource
    names: list[str]
    labels: list[str]
    splits: list[str]
    root: Path | None = None  # what the names are relative to, where they are files
    class_order: Sequence[str] = ()  # where the data set numbers its classes itself
    notes: list[Note] = field(default_factory=list)


def notes_about(findings: dict[str, list[str]]) -> list[Note]:
    return [Note(f"{message} ({len(items):,}):", items) for message, items in findings.items() if items]


def printable(text: str) -> str:
    """Line breaks and a terminal's control characters are spelt out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
