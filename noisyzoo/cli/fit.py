import signal
import sys
from contextlib import redirect_stderr
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from noisyzoo.cli.options import Assignments, Device, ImageFolder, LabelColumn, PathColumn, Plugins, overrides_from
from noisyzoo.core.errors import Interrupted
from noisyzoo.core.plugins import load_plugins


def fit(
    path: Annotated[
        Path, Argument(metavar="PATH", help="Class folders, a table of paths and labels, or a saved review.")
    ],
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder. Default: runs/fit_<name of PATH>.")] = None,
    check: Annotated[bool, Option("--check", help="Show how PATH is read, open every photo, and stop.")] = False,
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    images: ImageFolder = None,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The backbone: a timm name, a run folder or hf-hub:ORG/NAME. Default: DINOv2-small."
        ),
    ] = None,
    image_size: Annotated[int | None, Option(metavar="N", help="Pixels a side. Default: 224, or the model's.")] = None,
    strategy: Annotated[
        str | None, Option(metavar="NAME", help="Fine-tune the whole model with this strategy or loss.")
    ] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", help="Default: 10; for fine-tuning, by machine and size.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Chooses the held-out photos and the order of training.")] = 0,
    device: Device = None,
    resume: Annotated[bool, Option("--resume", help="Continue a fit that was interrupted.")] = False,
    assignments: Assignments = None,
    plugins: Plugins = None,
) -> None:
    """Train on your own photos, and find the wrong labels."""
    from noisyzoo.core.steps import Steps
    from noisyzoo.fitting import fit as fitting
    from noisyzoo.fitting.summary import summary

    load_plugins(plugins)
    hints: dict[str, Any] = {"path_column": path_column, "label_column": label_column, "images": images}
    if check:
        with redirect_stderr(sys.stdout):
            listing = fitting.read_listing(path, Steps(quiet=False), **hints)
        photos = fitting.open_photos(listing, Steps(quiet=False))
        print(f"{len(photos.scored) + len(photos.test):,} photos can be used. Nothing was trained or written.")
        return
    try:
        outcome = fitting.fit(
            path,
            out=out,
            model=model,
            image_size=image_size,
            strategy=strategy,
            epochs=epochs,
            seed=seed,
            device=device,
            overrides=overrides_from(assignments),
            resume=resume,
            **hints,
        )
    except KeyboardInterrupt:
        raise Interrupted(signal.SIGINT) from None
    print(summary(outcome.folder, outcome.results))
