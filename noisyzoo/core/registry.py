import fnmatch
import importlib
import pkgutil
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from noisyzoo.core.errors import unknown_name

Base = TypeVar("Base")
Registered = TypeVar("Registered", bound=type)


def matching(names: Iterable[str], pattern: str) -> list[str]:
    return sorted(name for name in names if fnmatch.fnmatchcase(name, pattern))


def import_submodules(package: str) -> None:
    """Run every file's decorators, so that adding a file is all it takes to add an entry."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")


class Registry(dict[str, type[Base]], Generic[Base]):
    def __init__(self, kind: str) -> None:
        self.kind = kind

    def register(self, name: str) -> Callable[[Registered], Registered]:
        def add(entry: Registered) -> Registered:
            self[name] = entry
            return entry

        return add

    def __missing__(self, name: str) -> type[Base]:
        raise unknown_name(self.kind, name, self)
