"""Recipes, named `<method>_<benchmark>`: a benchmark's protocol composed with a method's settings."""

from collections.abc import Mapping
from typing import Any

from noisyzoo.data.benchmarks import BENCHMARKS
from noisyzoo.errors import NoisyzooError, unknown_name
from noisyzoo.losses import LOSSES
from noisyzoo.recipes.compose import compose
from noisyzoo.recipes.protocols import PROTOCOLS
from noisyzoo.registry import matching
from noisyzoo.strategies import STRATEGIES, method_class
from noisyzoo.training.prepare import check_noise
from noisyzoo.training.settings import Settings


def _combinations() -> dict[str, tuple[str, str]]:
    return {f"{method}_{dataset}": (method, dataset) for method in {*LOSSES, *STRATEGIES} for dataset in PROTOCOLS}


def list_recipes(pattern: str = "*") -> list[str]:
    workable = (
        name
        for name, (method, dataset) in _combinations().items()
        if not method_class(method).unsuitable(BENCHMARKS[dataset].num_classes)
    )
    return matching(workable, pattern)


def split_name(name: str) -> tuple[str, str]:
    """A recipe's method and benchmark."""
    if name not in _combinations():
        raise unknown_name("recipe", name, list_recipes())
    return _combinations()[name]


def get_recipe(name: str, overrides: Mapping[str, Any] | None = None) -> Settings:
    """`overrides` may name a `protocol`, any setting, any option of the method, or `model.ARGUMENT`."""
    method, dataset = split_name(name)
    overrides, protocols, benchmark = dict(overrides or {}), PROTOCOLS[dataset], BENCHMARKS[dataset]
    own = method_class(method).protocol
    protocol = overrides.pop("protocol", own if own in protocols else next(iter(protocols)))
    if protocol not in protocols:
        raise NoisyzooError(f"{dataset} has no protocol {protocol!r}. Choose from: {', '.join(protocols)}.")
    settings = compose(
        method, protocols[protocol], benchmark.num_classes, overrides, noise_rate=benchmark.real_noise_rate
    )
    check_noise(settings.noise, dataset)
    if not benchmark.streamed and (settings.image_size != benchmark.size or settings.resize):
        raise NoisyzooError(f"{benchmark.title} is trained at its own size of {benchmark.size} pixels.")
    return settings
