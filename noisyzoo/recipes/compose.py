import ast
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_type_hints

import timm

from noisyzoo.core.errors import NoisyzooError, unknown_name
from noisyzoo.core.method import Task
from noisyzoo.core.noise_spec import Noise, names_a_file, spec_of_file
from noisyzoo.core.settings import Settings
from noisyzoo.data.benchmarks import BENCHMARKS
from noisyzoo.data.noise_files import matrix_in, read_noise_file
from noisyzoo.models import check_architecture
from noisyzoo.recipes.adjustments import adjustments, tuned_settings
from noisyzoo.strategies import STRATEGIES, Strategy, method_class, method_options, state_bytes

SETTABLE = {
    name: kind
    for name, kind in get_type_hints(Settings).items()
    if name not in ("method", "options", "dataset", "model_args", "frozen", "noise_file", "trial", "plugin_code")
}


def compose(
    method: str,
    protocol: Settings,
    num_classes: int,
    overrides: Mapping[str, Any] | None = None,
    *,
    noise_rate: float | None = None,
    estimate: Callable[[Settings], float] | None = None,
) -> Settings:
    """The protocol, then the method's own settings scaled to its length, then the overrides. All are checked.

    A method that needs the noise rate gets `noise_rate`, or else the nominal rate of the noise spec. Labels that come
    as they are have none, and then a frozen run gets an `estimate`.
    """
    kind, known_options = method_class(method), method_options(method)
    if reason := kind.unsuitable(num_classes):
        raise NoisyzooError(f"{method} cannot work on {protocol.dataset}: {reason}")
    of_loop, of_model, of_method = sort_overrides(method, overrides or {})

    if isinstance(spec := of_loop.get("noise"), str) and names_a_file(spec):
        path = Path(spec).expanduser().absolute()
        of_loop |= {"noise": spec_of_file(path), "noise_file": str(path)}

    asked = replace(protocol, **of_loop)
    check_architecture(asked.model)
    asked = replace(asked, pretrained=of_loop.get("pretrained", protocol.pretrained and _has_weights(asked.model)))
    asked = replace(asked, model_args=(protocol.model_args if asked.model == protocol.model else {}) | of_model)
    task = Task(asked.dataset, asked.protocol, num_classes, asked.epochs, Noise.parse(asked.noise).kind, 0.0)
    rate = _nominal_rate(asked, num_classes) if noise_rate is None else noise_rate
    if rate is None:
        rate = of_method.get("noise_rate", 0.0)
        needed = "noise_rate" in known_options
        useful = needed or kind.recipe_options(task) != kind.recipe_options(replace(task, noise_rate=0.5))
        if "noise_rate" not in of_method and useful and asked.frozen and estimate:
            rate = estimate(asked)
        elif "noise_rate" not in of_method and needed:
            raise NoisyzooError(
                f"{method} needs the share of wrong labels, which is unknown for these. Give it with "
                "--set noise_rate=R. `noisyzoo fit` estimates it, as does --protocol frozen."
            )
    task = replace(task, noise_rate=rate, batch_size=asked.batch_size)
    adjusted_loop, _, adjusted_method = sort_overrides(method, tuned_settings(method, task) | adjustments(method, task))
    options = ({"noise_rate": rate} if "noise_rate" in known_options else {}) | kind.recipe_options(task)
    options |= adjusted_method | of_method
    composed: dict[str, Any] = {
        "method": method,
        "options": options,
        "milestones": tuple(task.scaled(milestone, of=protocol.epochs) for milestone in protocol.milestones),
    }
    settings = replace(asked, **(composed | kind.recipe_settings(task) | adjusted_loop | of_loop))
    state_bytes(method, 1, num_classes, options)  # builds the strategy, which checks its options
    diagnosed = [name for name, each in STRATEGIES.items() if each.diagnostic is not Strategy.diagnostic]
    if settings.diagnostics and method not in diagnosed:
        raise NoisyzooError(f"Only {', '.join(sorted(diagnosed))} have a diagnostic plot.")
    return settings


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts as overrides. Values are numbers, lists, true, false, none or else text."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise NoisyzooError(f"--set takes KEY=VALUE, not {assignment!r}.")
        key = key.replace("-", "_")
        setting = key.removeprefix("recipe.")
        if key in overrides:
            raise NoisyzooError(f"{key} is given twice.")
        value = text if SETTABLE.get(setting) is str else _literal(text)
        overrides[key] = (value,) if setting == "milestones" and isinstance(value, int) else value
    return overrides


def parse_sweeps(sweeps: Iterable[str]) -> dict[str, list[Any]]:
    """`KEY=A,B,C` texts as lists of values."""
    found: dict[str, list[Any]] = {}
    for sweep in sweeps:
        name, equals, listed = sweep.partition("=")
        if not (name.strip() and equals and listed.strip(", ")):
            raise NoisyzooError(f"--sweep takes KEY=A,B,C, not {sweep!r}.")
        parsed = [parse_assignments([f"{name}={text}"]) for text in re.findall(r"\[.*?\]|[^,\s][^,]*", listed)]
        (key,) = parsed[0]
        if key in found:
            raise NoisyzooError(f"{key} is given twice.")
        found[key] = [each[key] for each in parsed]
    return found


def with_flags(overrides: Mapping[str, Any], **flags: Any) -> dict[str, Any]:
    """Flags are settings of the recipe, whatever options a method has. Those that are None were not given."""
    given = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in flags.items()}
    given = {name: value for name, value in given.items() if value is not None}
    if twice := [name for name in given if f"recipe.{name}" in overrides or name in overrides]:
        raise NoisyzooError(f"{twice[0]} is given twice.")
    return {f"recipe.{name}": value for name, value in given.items()} | dict(overrides)


def _nominal_rate(settings: Settings, num_classes: int) -> float | None:
    if settings.noise_file:
        path = Path(settings.noise_file)
        matrix = matrix_in(read_noise_file(path), num_classes, path)
        return None if matrix is None else round(1 - float(matrix.diagonal().mean()), 4)
    as_they_are = settings.dataset not in BENCHMARKS and settings.noise == "none"
    return None if as_they_are else Noise.parse(settings.noise).nominal_rate


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError):
        return text


def _has_weights(model: str) -> bool:
    return timm.is_model_pretrained(model.split(".")[0])


def sort_overrides(method: str, *overrides: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
    """Those of the loop, of the network and of the method. A prefix says which is meant: `recipe.`, `model.` or the
    method's name. It is needed for the network, and for a name that both of the others have.
    """
    known = method_options(method)
    sorted_by: dict[str, dict[str, Any]] = {"recipe": {}, "model": {}, method: {}}
    for key, value in (item for each in overrides for item in each.items()):
        owner, _, name = key.rpartition(".")
        if not owner and name in SETTABLE and name in known:
            raise NoisyzooError(
                f"{name} is both a setting and an option of {method}. Write recipe.{name} or {method}.{name}."
            )
        owner = owner or ("recipe" if name in SETTABLE else method)
        if owner != "model" and name not in {"recipe": SETTABLE, method: known}.get(owner, ()):
            raise unknown_name("setting", key, {*SETTABLE, *known})
        if name in sorted_by[owner]:
            raise NoisyzooError(f"{name} is given twice for {method}.")
        sorted_by[owner][name] = value
    return tuple(sorted_by.values())
