"""Describes the public interface of the noisyzoo that is imported, as one line for each thing a program can rely on.

`fixtures/interface_v1.txt` is this file's output for the first release: `python tests/public_interface.py`.
"""

import inspect
import runpy
from collections import defaultdict
from pathlib import Path

import typer

import noisyzoo
from noisyzoo.cli import app
from noisyzoo.strategies import method_class, method_options


def arguments(function):
    """Each with its position, unless it has to be named, and with "=" if it has a default."""
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            yield "**" if parameter.kind is parameter.VAR_KEYWORD else "*"
        else:
            place = "" if parameter.kind is parameter.KEYWORD_ONLY else f"{position}:"
            default = "" if parameter.default is parameter.empty else "="
            yield f"{place}{parameter.name}{default}"


def describe():
    offered = {"names": list(noisyzoo.__all__)}
    for name in noisyzoo.__all__:
        value = getattr(noisyzoo, name)
        if callable(value) and value is not noisyzoo.NoisyzooError:
            offered[f"call {name}"] = list(arguments(value))
        if inspect.isclass(value):
            ours = [vars(kind) for kind in value.__mro__ if kind.__module__.startswith("noisyzoo")]
            members = sorted({member for each in ours for member in each if not member.startswith("_")})
            offered[f"members {name}"] = members
            for member in members:
                if inspect.isroutine(getattr(value, member)):
                    offered[f"call {name}.{member}"] = list(arguments(getattr(value, member)))
    for name in noisyzoo.list_losses():
        offered[f"call {name}_loss"] = [each.split(":", 1)[-1] for each in arguments(noisyzoo.losses.LOSSES[name])]
    for name in noisyzoo.list_strategies():
        offered[f"call {name}_strategy"] = list(arguments(method_class(name)))
        offered[f"options {name}"] = list(method_options(name))
    for name, command in typer.main.get_command(app).commands.items():
        flags = [flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag[0] == "-"]
        offered[f"flags {name}"] = flags
    entries = defaultdict(list)
    for name, value in runpy.run_path(str(Path(noisyzoo.__file__).parents[1] / "hubconf.py")).items():
        if callable(value) and not name.startswith("_"):
            start, _, end = name.rpartition("_")
            entries[f"hub *_{end}"].append(start)
    return offered | entries


if __name__ == "__main__":
    for subject, items in describe().items():
        print(subject, "|", *items)
