"""What a fit adds to `state/`: which data and options it was asked for, and the course that its training follows."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import atomic_path, write_text
from noisyzoo.data.user.listing import Listing
from noisyzoo.fitting.lessons import Course, Lesson
from noisyzoo.runs.folder import RunFolder
from noisyzoo.scoring.class_table import ClassTable


@dataclass(frozen=True)
class Request:
    state: Path
    digest: str

    @classmethod
    def of(cls, state: Path, listing: Listing, arguments: Any) -> "Request":
        about_data = (listing.names, listing.labels, listing.splits, listing.verified, listing.votes)
        return cls(state, hashlib.sha256(ascii((about_data, arguments)).encode()).hexdigest()[:32])

    @property
    def was_finished(self) -> bool:
        return (self.state / f"{self.digest}.finished").is_file()

    def mark_finished(self) -> None:
        write_text(self.state / f"{self.digest}.finished", "")

    def settled(self, course: Course) -> Course:
        """The course that the run began with. Judged again on another machine, a close call could go the other way."""
        path, first = self._course, course.first
        if not (path.is_file() and RunFolder(self.state.parent).holds_work):
            parts = {"rows": first.rows, "holdout": course.holdout, "flip": course.flip}
            parts |= {"classes": first.beliefs.classes.contiguous(), "values": first.beliefs.values.contiguous()}
            with atomic_path(path) as partial:
                partial.write_bytes(save({name: torch.as_tensor(part) for name, part in parts.items()}))
            return course
        try:
            stored = load_file(path)
        except SafetensorError as error:
            raise NoisyzooError(f"{path} is damaged. Remove it, and continue with --resume.") from error
        first = Lesson(
            stored["rows"].numpy(), ClassTable(stored["classes"], stored["values"], first.beliefs.num_classes)
        )
        return replace(course, first=first, holdout=stored["holdout"].numpy(), flip=bool(stored["flip"]))

    def forget_course(self) -> None:
        self._course.unlink(missing_ok=True)

    @property
    def _course(self) -> Path:
        return self.state / f"{self.digest}.safetensors"
