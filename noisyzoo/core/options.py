"""Checks of option names, types and ranges, made before anything is built."""

import inspect
import math
import numbers
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, get_type_hints

from noisyzoo.core.errors import NoisyzooError, unknown_name

KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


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
    from huggingface_hub.dataclasses import type_validator  # slow to import, which `--help` should not wait for

    def fits(value: Any, kind: Any) -> bool:
        with suppress(TypeError):
            type_validator(name, value, kind)
            return True
        return False

    for name, value in options.items():
        if name not in known:
            raise unknown_name(f"{owner} option", name, known)
        if not any(fits(spelling, known[name]) for spelling in _spellings(value)):
            kind = KINDS.get(known[name]) or re.sub(
                r"Literal\[(.*?)]", r"one of \1", inspect.formatannotation(known[name])
            )
            raise NoisyzooError(f"{name} must be {kind}, not {value!r}.")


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


def _spellings(value: Any) -> list[Any]:
    """3 will do for 3.0, a list for a tuple, and numpy's numbers for Python's."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return [float(value), int(value) if isinstance(value, numbers.Integral) else value]
    return [value, tuple(value)] if isinstance(value, list) else [value]
