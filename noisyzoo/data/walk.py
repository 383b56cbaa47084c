"""The one walker of image folders, so that every command sees the same files."""

import os
from dataclasses import dataclass
from pathlib import Path

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.data.images import IMAGE_SUFFIXES

MAX_PHOTOS = 1_000_000
SYSTEM_NAMES = frozenset({"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "icon\r"})


@dataclass(frozen=True)
class FolderContents:
    """Names are relative to the folder, with forward slashes. Hidden and system files are in none of the lists."""

    images: list[str]
    other_files: list[str]
    misnamed: list[str]
    dead_links: list[str]
    runs: list[str]

    @property
    def left_out(self) -> dict[str, list[str]]:
        return {
            "Files of other formats were left out": self.other_files,
            "Files whose names are not valid UTF-8 were left out": self.misnamed,
            "Links that lead nowhere, or back to a folder above them, were left out": self.dead_links,
            "Folders of earlier runs were left out": self.runs,
        }


def walk_folder(root: Path, *, limited: bool = True) -> FolderContents:
    """Everything below `root`, through links too, ordered by folder and then by name."""
    found = FolderContents([], [], [], [], [])

    def refuse(error: OSError) -> None:
        raise NoisyzooError(f"Cannot read the folder {error.filename}: {error.strerror}.")

    for parent, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        folder = Path(parent)
        relative = folder.relative_to(root)
        prefix = f"{relative.as_posix()}/" if relative.parts else ""
        if (is_run := _is_run(folder, folders, files)) or _links_back(root, relative):
            (found.runs if is_run else found.dead_links).append(relative.as_posix())
            folders.clear()
            continue
        folders[:] = filter(is_visible, folders)
        for name in filter(is_visible, files):
            if (valid := (prefix + name).encode(errors="replace").decode()) != prefix + name:
                found.misnamed.append(valid)
            elif is_image_name(name):
                found.images.append(valid)
            else:
                (found.other_files if os.path.exists(folder / name) else found.dead_links).append(valid)  # noqa: PTH110
        if limited and len(found.images) > MAX_PHOTOS:
            raise too_many_photos(root)
    for names in vars(found).values():
        names.sort(key=folder_order)
    return found


def image_names(folder: Path, base: Path) -> list[str]:
    """A benchmark's images under `folder`, relative to `base`, in the order that its noise is drawn in."""
    prefix = folder.relative_to(base).as_posix()
    return sorted(f"{prefix}/{name}" for name in walk_folder(folder, limited=False).images) if folder.is_dir() else []


def folder_order(name: str) -> list[str]:
    return name.split("/")


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in SYSTEM_NAMES


def is_image_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in IMAGE_SUFFIXES


def too_many_photos(holder: object) -> NoisyzooError:
    return NoisyzooError(f"{holder} holds more than {MAX_PHOTOS:,} photos, which is the limit. Split the set.")


def _is_run(folder: Path, folders: list[str], files: list[str]) -> bool:
    return "state" in folders and ("metrics.jsonl" in files or (folder / "state" / "lock").exists())


def _links_back(root: Path, relative: Path) -> bool:
    """Such a link would lead round and round, or bring in the photos of every other class."""
    link = root / relative
    return link.is_symlink() and any((root / up).resolve().is_relative_to(link.resolve()) for up in relative.parents)
