"""The file that the review page saves. The page has already applied the decisions to its list of photos."""

import json
from pathlib import Path
from typing import Any

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import check_fields, read_json, reading
from noisyzoo.data.user.listing import UNLISTED, Listing, notes_about
from noisyzoo.data.user.locate import Folder
from noisyzoo.data.walk import MAX_PHOTOS, too_many_photos

FORMAT, VERSION = "noisyzoo-review", 1
MAX_BYTES = 500_000_000
PHOTO_FIELDS = {"path": str, "label": str, "split": str, "verified": bool}
SAVE_AGAIN = "Save it again from the review page."


def is_review(path: Path) -> bool:
    """By its first bytes, since people rename files and browsers number them."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.name.lower().endswith(".review.json") or f'"{FORMAT}"'.encode() in file.read(200)


def list_review(path: Path, images: Path | None = None) -> Listing:
    review = read_review(path)
    photos = sorted(review["photos"], key=lambda photo: photo["path"].split("/"))  # as class folders are listed
    names, labels, splits, verified = ([photo[field] for photo in photos] for field in PHOTO_FIELDS)
    root = _photo_folder(path, review, names, images)
    with reading(path, SAVE_AGAIN):
        decided = {change["subject"].removeprefix("test:") for each in review["actions"] for change in each["changes"]}
        findings = {
            "People disagree about these photos, and the first decision stands": [*map(str.strip, review["disputed"])],
            UNLISTED: [name for name in Folder(root).photos_beside(names) if name not in decided],
        }
    return Listing(
        [root / name for name in names],
        names,
        labels,
        splits,
        root,
        notes=notes_about(findings),
        layout=f"the review file {path.name}",
        verified=verified,
        review=review,
    )


def read_review(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise NoisyzooError(f"{path} is larger than {MAX_BYTES // 10**6} MB, which is the limit for a review file.")
    review = read_json(path)
    if not isinstance(review, dict) or review.get("format") != FORMAT:
        raise NoisyzooError(f"{path} is not a review file. Save one from a run's report.html.")
    if review.get("version") != VERSION:
        raise NoisyzooError(f"{path} is of version {review.get('version')}, not {VERSION}. Upgrade noisyzoo.")
    for key, kind in {"photos": list, "actions": list, "disputed": list, "name": str}.items():
        if not isinstance(review.get(key), kind):
            raise NoisyzooError(f'{path} is damaged: it has no "{key}". {SAVE_AGAIN}')
    if len(review["photos"]) > MAX_PHOTOS:
        raise too_many_photos(path)
    if not review["photos"]:
        raise NoisyzooError(f"Every photo in {path} was dropped.")
    with reading(path, SAVE_AGAIN):  # the next page is built on all of this, after the training
        for number, photo in enumerate(review["photos"] + review.get("dropped", []), 1):
            if not _is_photo(photo):
                raise NoisyzooError(f"{path} is damaged at photo {number:,}. {SAVE_AGAIN}")
        for action in review["actions"]:
            _check_action(action)
        if not all(isinstance(name, str) for name in review.get("classes", [])):
            raise TypeError("a class has no name")
    return review


def _is_photo(photo: Any) -> bool:
    kinds = PHOTO_FIELDS | {"given": str | None, "copyOf": str | None}
    whole = isinstance(photo, dict) and all(isinstance(photo.get(key), kind) for key, kind in kinds.items())  # type: ignore[arg-type]
    return whole and bool(photo["label"].strip()) and photo["split"] in ("train", "val", "test")


def _check_action(action: Any) -> None:
    check_fields(action, {"id": str, "by": str, "time": str, "changes": list})
    texts = [action.get("undoes", ""), action.get("revives", ""), *action.get("saw", [])]
    for change in action["changes"]:
        check_fields(change, {"about": str, "subject": str, "choice": str})
        texts += [*(change.get(key, "") for key in ("label", "was", "together")), *change.get("replaces", [])]
        texts += json.loads(change["subject"]) if change["about"] == "classes" else []
        if change["about"] not in ("photo", "copy", "classes"):
            raise ValueError(f"a decision is about {change['about']!r}")
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"the decision {action['id']} holds something that is not text")


def _photo_folder(path: Path, review: dict[str, Any], names: list[str], images: Path | None) -> Path:
    if not isinstance(review.get("root"), str):
        raise NoisyzooError(
            f"{path} is a review of a Python data set, whose photos are not files. "
            'Apply its "photos" to the data set: each path is an index.'
        )
    folders = [images] if images else [Path(review["root"]), path.parent / review["name"], path.parent]
    sample = names[:: max(1, len(names) // 50)]
    for folder in folders:
        if any((folder / name).is_file() for name in sample):
            return folder
    raise NoisyzooError(
        f"The photos of {path} are not in {folders[0]}, for example {names[0]!r}. Name their folder with --images."
    )
