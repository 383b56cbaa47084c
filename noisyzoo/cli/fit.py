from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from noisyzoo.cli.options import Assignments, Device, overrides_from

CLASSES_SHOWN = 5


def fit(
    path: Annotated[
        Path, Argument(metavar="PATH", help="Class folders, with or without train/, val/ and test/; or a CSV.")
    ],
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder. Default: runs/fit_<name of PATH>.")] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="A pretrained timm model. Default: ResNet-18, or ResNet-50 on a GPU.")
    ] = None,
    strategy: Annotated[
        str | None, Option(metavar="NAME", help="Fine-tune the whole model with this strategy or loss, even on a CPU.")
    ] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="Default: by machine and number of photos.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Chooses the held-out photos and the order of training.")] = 0,
    device: Device = None,
    resume: Annotated[bool, Option("--resume", help="Continue fine-tuning that was interrupted.")] = False,
    assignments: Assignments = None,
) -> None:
    """Train on your own photos, and find the wrong labels."""
    from noisyzoo.fitting import fit as fitting

    outcome = fitting.fit(
        path,
        out=out,
        model=model,
        strategy=strategy,
        epochs=epochs,
        seed=seed,
        device=device,
        overrides=overrides_from(assignments),
        resume=resume,
    )
    print(_summary(outcome.folder, outcome.results))


def _summary(folder: Path, results: dict[str, Any]) -> str:
    from noisyzoo.data.user.listing import printable

    lines = []
    if "test_accuracy" in results:
        lines.append(f"Test accuracy: {results['test_accuracy']:.1f}%")
    if "holdout_accuracy" in results:
        lines.append(
            f"Held-out accuracy: {results['holdout_accuracy']:.1f}%, measured on noisy labels, "
            "so the true accuracy is probably higher"
        )
    if not lines:
        lines.append("Accuracy was not measured: there are too few photos to hold any out")
    rates = results["estimated_noise_by_class"]
    noisiest = sorted(rates, key=rates.get, reverse=True)[:CLASSES_SHOWN]
    lines += [
        f"Suspect labels: {results['suspects']:,} of {results['scored_samples']:,}",
        f"Estimated noise: {results['estimated_noise']:.0%}; highest in "
        + ", ".join(f"{printable(name)} {rates[name]:.0%}" for name in noisiest),
        f"Review them in {folder / 'report.html'}",
        f"The model and labels.csv are in {folder}",
    ]
    return "\n".join(lines)
