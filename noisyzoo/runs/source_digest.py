"""A digest of the code that a run's method and network come from. Comments and layout do not count."""

import ast
import hashlib
import sys
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

import timm

from noisyzoo.core.settings import Settings
from noisyzoo.losses import LOSSES
from noisyzoo.strategies import STRATEGIES

METHOD_PACKAGES = ("noisyzoo.losses", "noisyzoo.strategies", "noisyzoo.scoring", "noisyzoo.models.")
# A notebook's cell is no file, so what it defines counts as new code each time that it is run.
_DEFINED_IN_MEMORY: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def code_digest(settings: Settings, *, outside_only: bool = False) -> str:
    """With `outside_only` it covers just what the user wrote, and is empty where there is nothing of that."""
    texts = [text for each in definitions(settings) for text in _sources(each, outside_only)]
    return hashlib.sha256("".join(texts).encode()).hexdigest() if texts else ""


def definitions(settings: Settings) -> list[Any]:
    """The method's class, and the network's function unless that is timm's own."""
    network = timm.model_entrypoint(settings.model.partition(".")[0]) if timm.is_model(settings.model) else None
    method = STRATEGIES.get(settings.method) or LOSSES.get(settings.method)  # `fit` brings its own
    return [each for each in (method, network) if each and _package(each) != "timm"]


def _package(definition: Any) -> str:
    return definition.__module__.partition(".")[0]


def _sources(definition: Any, outside_only: bool) -> list[str]:
    """Its file, and what that imports from the methods' packages or from its own folder."""
    home = sys.modules[definition.__module__]
    if not getattr(home, "__file__", None):
        return [] if outside_only else [_DEFINED_IN_MEMORY.setdefault(definition, uuid4().hex)]
    found: dict[str, str] = {}
    waiting = [home]
    while waiting:
        module = waiting.pop()
        file, ours = getattr(module, "__file__", None), module.__name__.partition(".")[0] == "noisyzoo"
        if ours:
            followed = not outside_only and module.__name__.startswith(METHOD_PACKAGES)
        else:
            followed = _package(definition) != "noisyzoo" and (module is home or _beside(module, home))
        if followed and file and file.endswith(".py") and module.__name__ not in found:
            found[module.__name__], imports = _parsed(Path(file).read_bytes())
            waiting += _imported(module, imports)
    return [found[name] for name in sorted(found)]


def _beside(module: ModuleType, home: ModuleType) -> bool:
    """In the same package, or importable from the same folder, unless that is where all libraries lie."""
    if module.__name__.partition(".")[0] == home.__name__.partition(".")[0]:
        return True
    folder, file = Path(home.__file__ or "").parent, Path(getattr(module, "__file__", None) or "")
    expected = folder / module.__name__.partition(".")[0]
    return folder.name != "site-packages" and (file == expected.with_suffix(".py") or file.is_relative_to(expected))


@cache
def _parsed(source: bytes) -> tuple[str, list[str]]:
    tree, names = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = "." * node.level + (node.module or "")
            names += [parent, *(f"{parent.removesuffix('.')}.{alias.name}" for alias in node.names)]
    return ast.unparse(tree), names


def _imported(module: ModuleType, names: list[str]) -> list[ModuleType]:
    """A package's own submodules count too, since those of the registries are imported by no statement."""
    absolute = [resolve_name(name, module.__package__) for name in names]
    absolute += [name for name in sys.modules if name.startswith(f"{module.__name__}.")]
    return [sys.modules[name] for name in absolute if sys.modules.get(name)]
