"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Checkpoint = Annotated[str, Argument(help="A recipe's name, a run folder or hf-hub:ORG/NAME.")]
Data = Annotated[Path | None, Option(metavar="PATH", help="Your own photos, or the folder with the benchmark.")]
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
PathColumn = Annotated[str | None, Option(metavar="NAME", help="The table's column that names the photos.")]
LabelColumn = Annotated[
    str | None, Option(metavar="NAME", help="The table's column of labels, or the level of folders that are classes.")
]
ImageFolder = Annotated[Path | None, Option(metavar="DIR", help="The folder with the photos that the table names.")]
Plugins = Annotated[
    list[str] | None,
    Option("--plugin", metavar="FILE", help="A .py file or a module that registers methods or models. Repeatable."),
]
SaveLabels = Annotated[bool, Option("--save-labels", help="Write the labels that are trained on to noisy_labels.csv.")]
Private = Annotated[bool, Option("--private", help="Create the Hub repository as a private one.")]


def overrides_from(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    from noisyzoo.recipes.compose import parse_assignments, with_flags

    return with_flags(parse_assignments(assignments or []), **flags)
