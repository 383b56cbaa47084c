"""A digest of the code that a method or a network runs. Comments and layout do not count.

Files are read when their code is imported, since a later edit changes the file and not what runs.
"""

import ast
import hashlib
import sys
from collections.abc import Iterable
from functools import cache
from modulefinder import ModuleFinder
from pathlib import Path
from types import ModuleType
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

PACKAGE = Path(__file__).parents[1]
OURS = {
    path: path.read_bytes()
    for folder in ("losses", "strategies", "scoring", "models")
    for path in sorted((PACKAGE / folder).glob("*.py"))
}
_AS_IMPORTED: dict[str, bytes] = {}
# A notebook's cell is no file, so what it defines counts as new code each time that it is run.
_DEFINED_IN_MEMORY: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def is_ours(name: str) -> bool:
    return name.partition(".")[0] == "noisyzoo"


def remember_sources(module: ModuleType | None) -> None:
    """Call while a module of the user's is being run, or right after."""
    if module and (own := getattr(module, "__file__", None)) and not is_ours(module.__name__):
        _AS_IMPORTED.pop(own, None)
        vars(module)["__sources__"] = {
            file: _AS_IMPORTED.setdefault(file, Path(file).read_bytes()) for file in _files_of(module, Path(own))
        }


def forget_if_edited(module: ModuleType | None) -> None:
    """Make the next import run the module and its helpers anew."""
    sources = getattr(module, "__sources__", {})
    if any(not Path(file).is_file() or Path(file).read_bytes() != source for file, source in sources.items()):
        for name, imported in [*sys.modules.items()]:
            if name != "__main__" and vars(imported or sys).get("__file__") in sources:
                del sys.modules[name]
        for file in sources:
            _AS_IMPORTED.pop(file, None)


def code_digest(definitions: Iterable[Any]) -> str:
    """Empty if there are no definitions."""
    texts = [_without_layout(source) for each in definitions for source in _sources(each)]
    return hashlib.sha256("".join(texts).encode()).hexdigest() if texts else ""


def _sources(definition: Any) -> Iterable[bytes]:
    module = sys.modules.get(definition.__module__)
    if not (file := getattr(module, "__file__", None)):
        return [_DEFINED_IN_MEMORY.setdefault(definition, repr(uuid4().hex)).encode()]
    if is_ours(definition.__module__):
        own = OURS.get(Path(file), b"")
        return [
            own,
            *(
                text
                for path, text in OURS.items()
                if b"@register_strategy" not in text or f".{path.stem} ".encode() in own
            ),
        ]
    if not hasattr(module, "__sources__"):
        remember_sources(module)
    return vars(module)["__sources__"].values()


def _files_of(module: ModuleType, own: Path) -> list[str]:
    """The whole of its package, or else the module and what it imports from its own folder."""
    if module.__package__:
        folders = sys.modules[module.__package__.partition(".")[0]].__path__
        return sorted(
            str(path) for folder in folders for path in Path(folder).rglob("*.py") if path.stem.isidentifier()
        )
    if own.parent.name == "site-packages":
        return [str(own)]
    plain_folders = [path.name for path in own.parent.glob("*/") if not (path / "__init__.py").exists()]
    finder = ModuleFinder([str(own.parent)], excludes=["noisyzoo", *plain_folders])  # it cannot enter those
    finder.run_script(str(own))
    inside = [sys.modules.get(name) for name in finder.badmodules if name.partition(".")[0] in plain_folders]
    files = {getattr(each, "__file__", None) or "" for each in (*finder.modules.values(), *inside)}
    return sorted(file for file in files if file.endswith(".py") and Path(file).is_relative_to(own.parent))


@cache
def _without_layout(source: bytes) -> str:
    try:
        return ast.unparse(ast.parse(source))
    except SyntaxError:  # in a file of the package that nothing imports
        return repr(source)
