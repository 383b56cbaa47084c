import fnmatch
import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from noisyzoo.core.errors import NoisyzooError, unknown_name
from noisyzoo.core.source_code import is_ours, remember_sources

Base = TypeVar("Base")
Registered = TypeVar("Registered", bound=type)


def matching(names: Iterable[str], pattern: str) -> list[str]:
    return sorted(name for name in names if fnmatch.fnmatchcase(name, pattern))


def import_submodules(package: str) -> None:
    """Run every file's decorators, so that adding a file is all it takes to add an entry."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")


class Registry(dict[str, type[Base]], Generic[Base]):
    def __init__(self, kind: str, shares_names_with: "Registry[Any] | None" = None) -> None:
        self.kind, self.namesakes = kind, [self, shares_names_with]
        if shares_names_with is not None:
            shares_names_with.namesakes.append(self)

    def register(self, name: str) -> Callable[[Registered], Registered]:
        def add(entry: Registered) -> Registered:
            for registry in filter(None, self.namesakes):
                if (
                    name in registry
                    and not is_ours(entry.__module__)
                    and (registry is not self or is_ours(self[name].__module__))
                ):
                    raise NoisyzooError(f"There is a {registry.kind} called {name!r} already. Choose another name.")
            remember_sources(sys.modules.get(entry.__module__))
            self[name] = entry
            return entry

        return add

    def __missing__(self, name: str) -> type[Base]:
        raise unknown_name(self.kind, name, self)
