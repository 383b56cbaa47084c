import ast
import hashlib
import inspect
from functools import cache
from pathlib import Path
from types import ModuleType

METHOD_PACKAGES = ("noisyzoo.losses", "noisyzoo.strategies", "noisyzoo.scoring")


def source_digest(method: type) -> str:
    """Of the method's file and of the methods' code that it imports. Comments and layout do not count."""
    package = method.__module__.partition(".")[0]
    followed = METHOD_PACKAGES if package == "noisyzoo" else (*METHOD_PACKAGES, package)
    found: dict[str, ModuleType] = {}
    waiting: list[object] = [method]
    while waiting:
        module = inspect.getmodule(waiting.pop())
        if module and module.__name__ not in found and module.__name__.startswith(followed):
            found[module.__name__] = module
            waiting += vars(module).values()
    files = (getattr(found[name], "__file__", None) for name in sorted(found))
    return hashlib.sha256("".join(_code(Path(file).read_bytes()) for file in files if file).encode()).hexdigest()


@cache
def _code(source: bytes) -> str:
    return ast.unparse(ast.parse(source))
