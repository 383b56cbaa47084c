"""The file that the review page saves. The page has already applied the decisions to its list of photos."""

from pathlib import Path
from typing import Any

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import read_json, reading
from noisyzoo.data.user.listing import UNLISTED, Listing, notes_about
from noisyzoo.data.user.locate import Folder
from noisyzoo.data.walk import MAX_PHOTOS, too_many_photos

FORMAT, VERSION = "noisyzoo-review", 1
MAX_BYTES = 500_000_000
PHOTO_FIELDS = {"path": str, "label": str, "split": str, "verified": bool}


def is_review(path: Path) -> bool:
    """By its first bytes, since people rename files and browsers number them."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.name.lower().endswith(".review.json") or f'"{FORMAT}"'.encode() in file.read(200)


def list_review(path: Path, images: Path | None = None) -> Listing:
    review = _read(path)
    photos = sorted(review["photos"], key=lambda photo: photo["path"].split("/"))  # as class folders are listed
    names, labels, splits, verified = ([photo[field] for photo in photos] for field in PHOTO_FIELDS)
    root = _photo_folder(path, review, names, images)
    with reading(path, "Save it again from the review page."):
        decided = {change["subject"].removeprefix("test:") for each in review["actions"] for change in each["changes"]}
        findings = {
            "People disagree about these photos, which keep their given labels": [*map(str.strip, review["disputed"])],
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


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise NoisyzooError(f"{path} is larger than {MAX_BYTES // 10**6} MB, which is the limit for a review file.")
    review = read_json(path)
    if not isinstance(review, dict) or review.get("format") != FORMAT:
        raise NoisyzooError(f"{path} is not a review file. Save one from a run's report.html.")
    if review.get("version") != VERSION:
        raise NoisyzooError(f"{path} is of version {review.get('version')}, not {VERSION}. Upgrade noisyzoo.")
    for key, kind in {"photos": list, "actions": list, "disputed": list, "name": str}.items():
        if not isinstance(review.get(key), kind):
            raise NoisyzooError(f'{path} is damaged: it has no "{key}". Save it again from the review page.')
    if len(review["photos"]) > MAX_PHOTOS:
        raise too_many_photos(path)
    if not review["photos"]:
        raise NoisyzooError(f"Every photo in {path} was dropped.")
    for number, photo in enumerate(review["photos"], 1):
        whole = isinstance(photo, dict) and all(isinstance(photo.get(key), kind) for key, kind in PHOTO_FIELDS.items())
        if not (whole and photo["label"].strip() and photo["split"] in ("train", "val", "test")):
            raise NoisyzooError(f"{path} is damaged at photo {number:,}. Save it again from the review page.")
    return review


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
