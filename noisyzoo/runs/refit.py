"""What one `fit` hands to the next by way of the review file, so that the next needs no flags."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from noisyzoo.checkpoints.hub import HUB_PREFIX
from noisyzoo.checkpoints.locate import is_place
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import Location, check_fields, reading
from noisyzoo.core.plugins import Plugins
from noisyzoo.core.settings import Settings
from noisyzoo.data.user.reviews import SAVE_AGAIN, is_review, read_review
from noisyzoo.runs.folder import RunFolder

NO_STRATEGY = "none"
SAVED_AT = r"-\d{8}-\d{6}(?=\.review)"  # as script/files.js names a download


@dataclass(frozen=True)
class Flags:
    model: Location | None = None
    image_size: int | None = None
    strategy: str | None = None
    epochs: int | None = None
    overrides: dict[str, Any] = field(default_factory=dict)

    def completed_from(self, data: Any) -> "Flags":
        """Those that were given win. What was tuned for one model or strategy is not handed to another."""
        before = _flags_in(path) if (path := _review_path(data)) else Flags()
        if self.model is not None and _anywhere(self.model) != before.model:
            before = Flags(strategy=before.strategy)
        elif self.model is None and _is_folder(before.model) and not Path(before.model or "").is_dir():
            raise NoisyzooError(f"{data} was fitted with the model in {before.model}, which is gone. Give a --model.")
        if self.strategy not in (None, before.strategy or NO_STRATEGY):
            before = Flags(before.model, before.image_size)
        given = {name: value for name, value in vars(self).items() if value is not None}
        said = {key.removeprefix("recipe.") for key in (*given, *self.overrides)}
        kept = {key: value for key, value in before.overrides.items() if key.removeprefix("recipe.") not in said}
        before = replace(before, epochs=None if "epochs" in said else before.epochs)
        flags = replace(replace(before, **given), overrides=kept | self.overrides)
        return replace(flags, strategy=None) if flags.strategy == NO_STRATEGY else flags

    def for_page(self, settings: Settings, plugins: Plugins) -> dict[str, Any]:
        """A file that came from someone else must run no code, so plugins go into the printed command instead."""
        flags = replace(self, model=_anywhere(self.model or settings.model), image_size=settings.image_size)
        join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        names = [os.fspath(each) for each in ([plugins] if isinstance(plugins, str | os.PathLike) else plugins or ())]
        found = [str(Path(name).expanduser().absolute()) if name.endswith(".py") else name for name in names]
        return {"fit": asdict(flags), "plugins": join([word for name in found for word in ("--plugin", name)])}


def default_folder(data: Any, *, resume: bool) -> Path:
    """Reviews come in rounds, and each gets the next number."""
    name = Path(data).resolve().stem if isinstance(data, str | os.PathLike) else "dataset"
    first = Path("runs", "fit_" + re.sub(r"[^\w-]+", "_", re.sub(SAVED_AT, "", name)))
    if not _review_path(data):
        return first
    rounds = {1: first} | {
        int(number): path
        for path in first.parent.glob(f"{first.name}_*")
        if (number := path.name.removeprefix(f"{first.name}_")).isdecimal()
    }
    last = RunFolder(rounds[max(rounds)])
    is_usable = not last.holds_work or (resume and not last.finished)
    return last.path if is_usable else first.with_name(f"{first.name}_{max(rounds) + 1}")


def _review_path(data: Any) -> Path | None:
    return path if isinstance(data, str | os.PathLike) and is_review(path := Path(data).expanduser()) else None


def _flags_in(path: Path) -> Flags:
    kinds = {"model": str | None, "image_size": int | None, "strategy": str | None, "epochs": int | None}
    with reading(path, SAVE_AGAIN):
        stored = asdict(Flags()) | (read_review(path).get("fit") or {})
        check_fields(stored, kinds | {"overrides": dict})
        overrides = {key: tuple(each) if isinstance(each, list) else each for key, each in stored["overrides"].items()}
        return Flags(**{name: stored[name] for name in kinds}, overrides=overrides)


def _is_folder(model: Location | None) -> bool:
    return model is not None and is_place(model) and not os.fspath(model).startswith(HUB_PREFIX)


def _anywhere(model: Location) -> str:
    """The next fit may start in another folder."""
    return str(Path(model).expanduser().absolute() if _is_folder(model) else model)
