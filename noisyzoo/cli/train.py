import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from noisyzoo.cli.options import (
    Assignments,
    Data,
    Device,
    Epochs,
    ImageFolder,
    LabelColumn,
    Model,
    PathColumn,
    Plugins,
    Private,
    Protocol,
    SaveLabels,
    Subset,
    overrides_from,
)
from noisyzoo.cli.publish import upload
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.plugins import load_plugins

if TYPE_CHECKING:
    from noisyzoo.core.settings import Settings


def train(
    recipe: Annotated[str, Argument(help="METHOD_BENCHMARK; METHOD for your own --data; or a quoted glob.")],
    data: Data = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: runs/RECIPE. With a glob, their parent.")] = None,
    noise: Annotated[str | None, Option(metavar="SPEC", help="Such as none, pair:0.4, human:worst or a file.")] = None,
    model: Model = None,
    protocol: Protocol = None,
    epochs: Epochs = None,
    subset: Subset = None,
    seed: Annotated[int | None, Option(metavar="N", help="Decides the noisy labels too. Default: 0.")] = None,
    device: Device = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    diagnostics: Annotated[bool, Option("--diagnostics", help="Draw the paper's diagnostic plot.")] = False,
    push_to_hub: Annotated[
        str | None, Option(metavar="ORG/NAME", help="Publish the result. With a glob, give ORG alone.")
    ] = None,
    private: Private = False,
    assignments: Assignments = None,
    plugins: Plugins = None,
    save_labels: SaveLabels = False,
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    images: ImageFolder = None,
) -> None:
    """Train a recipe, and write its run folder."""
    from noisyzoo.checkpoints.publish import open_repository
    from noisyzoo.core.processes import is_leader
    from noisyzoo.recipes import expand_names, is_glob
    from noisyzoo.runs.run import run_benchmark
    from noisyzoo.runs.source import Recipes

    load_plugins(plugins)
    flags = {"noise": noise, "model": model, "protocol": protocol, "epochs": epochs, "subset": subset, "seed": seed}
    overrides, many = (
        overrides_from(assignments, **flags, diagnostics=diagnostics or None, save_labels=save_labels or None),
        is_glob(recipe),
    )
    if many and push_to_hub and "/" in push_to_hub:
        raise NoisyzooError(
            "With a glob, --push-to-hub takes the organisation alone; each recipe names its repository."
        )

    names, hints = expand_names([recipe]), {"path_column": path_column, "label_column": label_column, "images": images}
    recipes = Recipes(names, data, device, quiet=not is_leader(), **hints)

    def train_one(name: str) -> None:
        settings = recipes.settings(name, overrides)
        folder = (out or Path("runs")) / settings.name if many or not out else out
        repo_id = f"{push_to_hub}/{name}" if many and push_to_hub else push_to_hub

        def check_hub() -> None:
            if repo_id:
                open_repository(repo_id, private=private)

        results = run_benchmark(
            settings, folder, data_root=recipes.source, device=device, resume=resume or many, before_training=check_hub
        )
        if is_leader():
            print(_outcome(settings, results, folder), flush=True)
            if repo_id:
                upload(folder, repo_id, private)

    if not many:
        train_one(recipe)
        return
    failed = []
    for name in names:
        try:
            train_one(name)
        except NoisyzooError as error:
            print(f"{name}: {error}", file=sys.stderr)
            failed.append(name)
    if failed:
        raise NoisyzooError(f"These recipes did not finish: {', '.join(failed)}.")


def _outcome(settings: "Settings", results: dict[str, Any], folder: Path) -> str:
    from noisyzoo.recipes.published import published_for

    if "test_accuracy" in results:
        accuracy = f"{results['test_accuracy']:.2f}% test accuracy after the last epoch "
        accuracy += f"({results['test_accuracy_last10']:.2f}% over the last ten)"
    else:
        accuracy = f"{results['holdout_accuracy']:.2f}% accuracy on held-out noisy labels"
    lines = [f"{settings.name}: {accuracy}, in {results['seconds']:,.0f} s."]
    if paper := published_for(settings):
        lines.append(f"Published for these settings: {paper.figure} ({paper.source}).")
    if results.get("labels_judged", True):
        lines.append(f"The model is in {folder}, with {results['suspects']:,} suspect labels at the top of labels.csv.")
    else:
        lines.append(f"The model is in {folder}. No label is flagged. {results['labels_not_judged_because']}")
    return "\n".join(lines)
