from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from noisyzoo.cli.options import Assignments, Data, Device, Epochs, Model, Protocol, Subset, overrides_from


def train(
    recipe: Annotated[str, Argument()],
    data: Data = None,
    out: Annotated[Path | None, Option()] = None,
    noise: str | None = None,
    model: Model = None,
    protocol: Protocol = None,
    epochs: Epochs = None,
    subset: Subset = None,
    seed: int | None = None,
    device: Device = None,
    resume: bool = False,
    assignments: Assignments = None,
) -> None:
    from noisyzoo.recipes import get_recipe
    from noisyzoo.training.run import run_benchmark

    overrides = overrides_from(
        assignments, noise=noise, model=model, protocol=protocol, epochs=epochs, subset=subset, seed=seed
    )
    print(
        run_benchmark(
            get_recipe(recipe, overrides), out or Path("runs") / recipe, data_root=data, device=device, resume=resume
        )
    )
