"""Checks of option names, types and ranges, made before anything is built."""

import inspect
import math
import numbers
import types
from collections.abc import Callable, Mapping
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from noisyzoo.core.errors import NoisyzooError, unknown_name


def option_types(factory: Callable[..., Any]) -> dict[str, Any]:
    """A class's constructor arguments. One that takes `**options` also has those of its parent."""
    assert isinstance(factory, type)
    hints = get_type_hints(factory.__init__)  # type: ignore[misc]
    found = {}
    for name, parameter in inspect.signature(factory).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            found.update(option_types(factory.__mro__[1]))
        else:
            found[name] = hints.get(name, Any)
    return found


def check_options(owner: str, options: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if name not in known:
            raise unknown_name(f"{owner} option", name, known)
        if not _fits(value, known[name]):
            raise NoisyzooError(f"{name} must be {_describe(known[name])}, not {value!r}.")


def in_range(name: str, value: float, low: float, high: float = math.inf, *, ends: str = "[]") -> Any:
    """Return `value` if it lies in the interval, whose `ends` are written as in mathematics."""
    above = value >= low if ends[0] == "[" else value > low
    below = value <= high if ends[1] == "]" else value < high
    if not (above and below and math.isfinite(value)):
        bounds = f"{'at least' if ends[0] == '[' else 'above'} {low:,}"
        if high < math.inf:
            bounds += f" and {'at most' if ends[1] == ']' else 'below'} {high:,}"
        raise NoisyzooError(f"{name} must be {bounds}, not {value}.")
    return value


def _fits(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is Any:
        return True
    if origin in (Union, types.UnionType):
        return any(_fits(value, choice) for choice in arguments)
    if origin is Literal:
        return value in arguments
    if origin is tuple:
        return isinstance(value, tuple | list) and all(_fits(item, arguments[0]) for item in value)
    if annotation in (int, float):
        return isinstance(value, numbers.Integral if annotation is int else numbers.Real) and type(value) is not bool
    return isinstance(value, origin or annotation)


def _describe(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, types.UnionType):
        return " or ".join(_describe(choice) for choice in arguments)
    if origin is Literal:
        return "one of " + ", ".join(map(repr, arguments))
    plain = {int: "a whole number", float: "a number", bool: "true or false", str: "text", type(None): "none"}
    plain |= {tuple: "a list such as [50,75]"}
    return plain.get(origin or annotation, f"a {getattr(annotation, '__name__', annotation)}")
