from typing import Annotated

from typer import Argument

from noisyzoo.cli.options import Plugins
from noisyzoo.core.errors import unknown_name
from noisyzoo.core.plugins import load_plugins

KINDS = ("models", "losses", "strategies", "recipes", "checkpoints", "published")


def list_names(
    kind: Annotated[str | None, Argument(help=f"One of {', '.join(KINDS)}. Default: an overview.")] = None,
    pattern: Annotated[str, Argument(help="A quoted glob, such as 'foci_*'.")] = "*",
    plugins: Plugins = None,
) -> None:
    """List models, losses, strategies, recipes, trained checkpoints, or the papers' figures beside ours."""
    load_plugins(plugins)
    if kind is not None:
        if kind not in KINDS:
            raise unknown_name("list", kind, KINDS)
        print("\n".join(_lines(kind, pattern)))
        return
    from noisyzoo.data.benchmarks import BENCHMARKS

    for each in KINDS[:-1]:
        grid = [f"METHOD_BENCHMARK, for every loss and strategy on {', '.join(BENCHMARKS)}"]
        print(f"{each.capitalize()}:", *(grid if each == "recipes" else _lines(each, pattern)), sep="\n  ", end="\n\n")


def _lines(kind: str, pattern: str) -> list[str]:
    import timm

    from noisyzoo.checkpoints.catalogue import checkpoints
    from noisyzoo.core.registry import matching
    from noisyzoo.core.source_code import is_ours
    from noisyzoo.losses import LOSSES
    from noisyzoo.models import list_models
    from noisyzoo.recipes import list_recipes
    from noisyzoo.recipes.published import published_table
    from noisyzoo.recipes.standing import standing
    from noisyzoo.strategies import STRATEGIES

    if kind == "published":
        return [published_table(pattern)]
    if kind == "recipes":
        return list_recipes(pattern)
    if kind == "checkpoints":
        return [record.describe() for record in checkpoints() if matching([record.name, record.recipe], pattern)]
    models = {name: timm.model_entrypoint(name) for name in list_models()}
    entries = LOSSES if kind == "losses" else STRATEGIES if kind == "strategies" else models
    return [
        f"{name:<21}{(entries[name].__doc__ or ' ').splitlines()[0]} "
        f"[{standing(name) if is_ours(entries[name].__module__) else 'from a plugin'}]"
        for name in matching(entries, pattern)
    ]
