"""A CSV of paths and labels, as programs and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PureWindowsPath

from noisyzoo.cells import from_cell
from noisyzoo.data.images import IMAGE_SUFFIXES
from noisyzoo.data.user.listing import SPLIT_NAMES, Listing, Note, notes_about
from noisyzoo.errors import NoisyzooError

MAX_BYTES = 500_000_000
DELIMITERS = ",;\t|"
HEADER_LINES = 50

# Without case, spaces, punctuation or a plural s. Where several are present, the earliest here wins.
PATH_HEADERS = ["path", "filepath", "imagepath", "imgpath", "filename", "imagefile", "imagename", "file", "fname"]
PATH_HEADERS += ["image", "img", "photo", "picture", "imageid"]
LABEL_HEADERS = ("label", "labelname", "class", "classname", "category", "target", "tag", "labelid", "classid", "given")
SPLIT_HEADERS = ("split", "subset", "partition", "set")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    skipped_lines: int
    width: int
    path: int
    label: int
    split: int | None = None
    root: int | None = None
    header: tuple[str, ...] = ()


def list_csv(table: Path, max_photos: int) -> Listing:
    text = _read_text(table)
    layout = _find_layout(table, text)
    paths, labels, splits, roots, blank = [], [], [], set(), []
    for line, cells in _rows(table, text, layout):
        paths.append(from_cell(cells[layout.path]))
        labels.append(from_cell(cells[layout.label]))
        splits.append("train" if layout.split is None else _split(table, line, cells[layout.split]))
        roots.add("" if layout.root is None else from_cell(cells[layout.root]).strip())
        if not (paths[-1].strip() and labels[-1].strip()):
            blank.append(f"row {line}: {paths[-1].strip() or labels[-1].strip()}")
        if len(paths) > max_photos:
            raise NoisyzooError(f"{table} lists more than {max_photos:,} photos, which is the limit. Split the set.")
    if blank:
        raise NoisyzooError(Note(f"{table} has a blank path or label. Fill in or delete:", blank).brief())
    if not paths:
        raise NoisyzooError(f"{table} has a header but no rows.")
    if len(roots := roots - {""}) > 1:
        raise NoisyzooError(f"The root column of {table} must name one folder, but names {len(roots)}.")

    root = _photo_folder(table, paths, roots)
    names = [_name(root, path) for path in paths]
    order = sorted(range(len(names)), key=lambda row: names[row].split("/"))  # as class folders are listed
    names, labels, splits = ([column[row] for row in order] for column in (names, labels, splits))
    return Listing([root / name for name in names], names, labels, splits, root, notes=_rival_columns(layout))


def _read_text(table: Path) -> str:
    if table.suffix.lower() in (".xlsx", ".xls", ".xlsm", ".ods", ".numbers"):
        raise NoisyzooError(f'{table} is a workbook. Save it as "CSV UTF-8", and give that file.')
    if table.stat().st_size > MAX_BYTES:
        raise NoisyzooError(f"{table} is larger than {MAX_BYTES // 10**6} MB, which is the limit for a CSV.")
    try:
        return table.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise NoisyzooError(f'{table} is not UTF-8 text. Give a folder, or a table saved as "CSV UTF-8".') from None


def _find_layout(table: Path, text: str) -> Layout:
    """The header may follow a title. Two columns need no header, since only one of them holds file names."""
    for number, line in enumerate(islice(io.StringIO(text), HEADER_LINES)):
        readings = {each: next(csv.reader([line[:100_000]], delimiter=each), []) for each in DELIMITERS}
        for delimiter, cells in readings.items():
            path, label = _column(cells, PATH_HEADERS), _column(cells, LABEL_HEADERS)
            if path is not None and label is not None:
                optional = _column(cells, SPLIT_HEADERS), _column(cells, ("root",))
                return Layout(delimiter, number + 1, len(cells), path, label, *optional, header=tuple(cells))
        for delimiter, cells in readings.items():
            filled = [column for column, cell in enumerate(cells) if cell.strip()]
            photos = [column for column in filled if Path(cells[column].strip()).suffix.lower() in IMAGE_SUFFIXES]
            if len(filled) == 2 and len(photos) == 1 and _no_photos_before(text, number):
                return Layout(delimiter, number, len(cells), photos[0], sum(filled) - photos[0])
    first = next((line.strip() for line in io.StringIO(text) if line.strip()), "")
    found = f"Its first line is {first[:100]!r}." if first else "It is empty."
    raise NoisyzooError(f'{table} needs a column "path" and a column "label". {found}')


def _no_photos_before(text: str, line: int) -> bool:
    """Or a row of data would be taken for a title, and lost."""
    above = "".join(islice(io.StringIO(text), line)).lower()
    return not any(suffix in above for suffix in IMAGE_SUFFIXES)


def _matches(cell: str, header: str) -> bool:
    return re.sub(r"[\W_]", "", cell.lower()) in (header, f"{header}s", f"{header}es")


def _column(cells: list[str], headers: Sequence[str]) -> int | None:
    return next((column for name in headers for column, cell in enumerate(cells) if _matches(cell, name)), None)


def _rival_columns(layout: Layout) -> list[Note]:
    rivals = [
        cell
        for column, cell in enumerate(layout.header)
        if column != layout.label and any(_matches(cell, name) for name in (*LABEL_HEADERS, "suggested"))
    ]
    chosen = layout.header[layout.label] if rivals else ""
    return notes_about({f"Labels were read from the column {chosen!r}, and not from these columns": rivals})


def _rows(table: Path, text: str, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(text), layout.skipped_lines, None)
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    header = [cell.strip() for cell in layout.header]
    line = layout.skipped_lines + 1
    try:
        for cells in reader:
            plain = [cell.strip() for cell in cells]
            if any(plain[layout.width :]):
                raise NoisyzooError(
                    f"Row {line} of {table} has {len(cells)} cells, but there are {layout.width} columns. "
                    f"Put quotes round any cell that holds {layout.delimiter!r}."
                )
            if any(plain) and plain != header:
                yield line, cells + [""] * (layout.width - len(cells))
            line = layout.skipped_lines + reader.line_num + 1
    except csv.Error as error:
        raise NoisyzooError(f"Row {line} of {table} has a stray or unclosed quote: {error}.") from None


def _split(table: Path, line: int, cell: str) -> str:
    if split := SPLIT_NAMES.get(cell.strip().lower() or "train"):
        return split
    raise NoisyzooError(f"Row {line} of {table} has the split {cell!r}. Use train, val or test, or rename the column.")


def _photo_folder(table: Path, paths: list[str], named: set[str]) -> Path:
    beside = table.parent
    folders = [*(beside / root for root in named), beside, beside / "images", beside / table.stem]
    sample = paths[:: max(1, len(paths) // 50)]
    for folder in folders:
        if any(_exists(folder / _name(folder, path)) for path in sample):
            return folder
    example = paths[0].strip()
    advice = "Paths are relative to the CSV's folder, or to the folder in a column called root."
    if PureWindowsPath(example).drive and not Path(example).drive:
        advice = f"That is a path on a Windows drive. {advice}"
    elif "://" in example:
        advice = f"Photos are not downloaded. {advice}"
    elif not Path(example).suffix:
        advice = f"File names need their extension. {advice}"
    raise NoisyzooError(f"The photos listed in {table} are not in {folders[0]}, for example {example!r}. {advice}")


def _name(root: Path, cell: str) -> str:
    """With forward slashes, and relative to the root if it lies below it."""
    tidy = cell.strip().replace("\\", "/")
    path = Path(cell if tidy != cell and _exists(root / cell) else tidy)
    return (path.relative_to(root) if path.is_absolute() and path.is_relative_to(root) else path).as_posix()


def _exists(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # such as a name that is too long
        return False
