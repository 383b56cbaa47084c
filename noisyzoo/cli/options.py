"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Checkpoint = Annotated[str, Argument(help="A recipe's name, a run folder or hf-hub:ORG/NAME.")]
Data = Annotated[
    Path | None, Option(metavar="PATH", help="Folder with the benchmark; else $NOISYZOO_DATA, then the cache.")
]
Device = Annotated[str | None, Option(metavar="D", help="cpu, cuda, cuda:N or mps. Default: the fastest there is.")]
Model = Annotated[str | None, Option(metavar="NAME", help="One of `noisyzoo list models`, or any timm name.")]
Protocol = Annotated[
    str | None,
    Option(metavar="NAME", help="frozen, foci, foci_symmetric, complementary or cosine, in place of the recipe's."),
]
Epochs = Annotated[int | None, Option(metavar="N", help="Milestones, warm-ups and histories scale with it.")]
Subset = Annotated[int | None, Option(metavar="N", help="Train on a seeded, class-stratified sample.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting or option of the method. Repeatable.")
]
Private = Annotated[bool, Option("--private", help="Create the Hub repository as a private one.")]


def overrides_from(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    from noisyzoo.recipes.compose import parse_assignments

    settings = {f"recipe.{name}": value for name, value in flags.items() if value is not None}
    return settings | parse_assignments(assignments or [])
