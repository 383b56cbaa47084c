import ast
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, get_type_hints

import timm

from noisyzoo.errors import NoisyzooError, unknown_name
from noisyzoo.method import Task
from noisyzoo.models import check_architecture
from noisyzoo.noise_spec import Noise
from noisyzoo.recipes.adjustments import adjustments, tuned_settings
from noisyzoo.settings import Settings
from noisyzoo.strategies import STRATEGIES, Strategy, method_class, method_options, state_bytes

SETTABLE = {
    name: kind
    for name, kind in get_type_hints(Settings).items()
    if name not in ("method", "options", "dataset", "model_args", "frozen")
}


def compose(
    method: str,
    protocol: Settings,
    num_classes: int,
    overrides: Mapping[str, Any] | None = None,
    *,
    noise_rate: float | None = None,
) -> Settings:
    """The protocol, then the method's own settings scaled to its length, then the overrides. All are checked.

    A method that needs the noise rate gets `noise_rate`, or else the nominal rate of the noise spec.
    """
    kind, known_options = method_class(method), method_options(method)
    if reason := kind.unsuitable(num_classes):
        raise NoisyzooError(f"{method} cannot work on {protocol.dataset}: {reason}")
    of_loop, of_model, of_method = sort_overrides(method, overrides or {})

    asked = replace(protocol, **of_loop)
    check_architecture(asked.model)
    noise = Noise.parse(asked.noise)
    rate = noise.nominal_rate if noise_rate is None else noise_rate
    task = Task(asked.dataset, asked.protocol, num_classes, asked.epochs, noise.kind, rate)
    adjusted_loop, _, adjusted_method = sort_overrides(method, adjustments(method, task) | tuned_settings(method, task))
    options = ({"noise_rate": rate} if "noise_rate" in known_options else {}) | kind.recipe_options(task)
    options |= adjusted_method | of_method
    composed: dict[str, Any] = {
        "method": method,
        "options": options,
        "milestones": tuple(task.scaled(milestone, of=protocol.epochs) for milestone in protocol.milestones),
        "model_args": (protocol.model_args if asked.model == protocol.model else {}) | of_model,
        "pretrained": protocol.pretrained and _has_weights(asked.model),
    }
    settings = replace(protocol, **(composed | kind.recipe_settings(task) | adjusted_loop | of_loop))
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
        value = text if SETTABLE.get(setting) is str else _literal(text)
        overrides[key] = (value,) if setting == "milestones" and isinstance(value, int) else value
    return overrides


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError):
        return text


def _has_weights(model: str) -> bool:
    return timm.is_model_pretrained(model.split(".")[0])


def sort_overrides(method: str, overrides: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
    """Those of the loop, of the network and of the method. A prefix says which is meant: `recipe.`, `model.` or the
    method's name. It is needed for the network, and for a name that both of the others have.
    """
    known = method_options(method)
    sorted_by: dict[str, dict[str, Any]] = {"recipe": {}, "model": {}, method: {}}
    for key, value in overrides.items():
        owner, _, name = key.rpartition(".")
        if not owner and name in SETTABLE and name in known:
            raise NoisyzooError(
                f"{name} is both a setting and an option of {method}. Write recipe.{name} or {method}.{name}."
            )
        owner = owner or ("recipe" if name in SETTABLE else method)
        if owner != "model" and name not in {"recipe": SETTABLE, method: known}.get(owner, ()):
            raise unknown_name("setting", key, {*SETTABLE, *known})
        sorted_by[owner][name] = value
    return tuple(sorted_by.values())
