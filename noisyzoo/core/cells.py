"""Users' text in the cells of a CSV."""

import re

FORMULA_START = re.compile(r"'*[=+\-@\t\r]")


def as_cell(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula. `from_cell` undoes it."""
    return f"'{text}" if FORMULA_START.match(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA_START.match(cell) else cell
