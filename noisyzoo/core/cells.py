"""Users' text in the cells of a CSV, which an apostrophe keeps from a spreadsheet's interpretation."""

import re
from pathlib import Path
from typing import Any

from noisyzoo.core.files import write_text

FORMULA = re.compile(r"'*[=+\-@\t\r]")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# What a spreadsheet would save in another spelling: 007, 1.10, 1e5, 3-4, 50%, March 1 or true.
CONVERTED = re.compile(
    rf"'*(?!(0|[1-9]\d{{0,10}})$)((?=.*\d)([\d\s.,:/%$€£()e+-]|[ap]m|{_MONTH})+|true|false)$", re.IGNORECASE
)


def as_cell(text: str, *, exact: bool = False) -> str:
    """No cell is run as a formula, and an `exact` one comes back from a spreadsheet as it went in."""
    return f"'{text}" if FORMULA.match(text) or (exact and CONVERTED.match(text)) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and (FORMULA.match(cell) or CONVERTED.match(cell)) else cell


def csv_text(table: Any, *, exact: bool = False, **options: Any) -> str:
    """`table` is whatever makes a DataFrame, and `options` go to its `to_csv`."""
    import pandas  # not at the top, since hubconf.py does without it

    frame = pandas.DataFrame(table)
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        frame[name] = frame[name].map(lambda cell: as_cell(cell, exact=exact) if isinstance(cell, str) else cell)
    return frame.to_csv(index=False, **{"lineterminator": "\r\n"} | options)


def write_csv(target: Path, table: Any, **options: Any) -> None:
    text = csv_text(table, **options)
    write_text(target, text if text.isascii() else f"\ufeff{text}")  # by this mark alone Excel knows UTF-8
