"""Writes each method's standing into docs/methods.md: `python benchmarks/parity/table.py`."""

from pathlib import Path

import noisyzoo
from noisyzoo.core.files import write_text
from noisyzoo.recipes.standing import WITHOUT_AUTHORS, parities
from noisyzoo.reports.tables import markdown_table, with_generated_part

PAGE = Path(__file__).resolve().parents[2] / "docs" / "methods.md"


def current_page() -> str:
    rows = [
        [f"`{row.name}`", f"[{row.source}](https://github.com/{row.repository}/tree/{row.commit})", *row[3:]]
        for row in sorted(parities().values())
    ]
    names = {*noisyzoo.list_losses(), *noisyzoo.list_strategies(), *noisyzoo.list_models()}
    others = ", ".join(f"`{name}`" for name in sorted(names - {*parities(), *WITHOUT_AUTHORS}))
    table = markdown_table(["Name", "Same as", "Largest difference, with the departures removed", "Departures"], rows)
    content = f"{table}\n\nThese are **from the paper only**: {others}."
    return with_generated_part(PAGE.read_text("utf-8"), "benchmarks/parity/table.py", content)


if __name__ == "__main__":
    write_text(PAGE, current_page())
