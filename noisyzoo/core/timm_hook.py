"""Makes `import noisyzoo` register the architectures with timm, in either order, without importing timm itself."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _AfterTimm:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "timm":
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_then_register(module: ModuleType) -> None:
                execute(module)
                importlib.import_module("noisyzoo.models")

            spec.loader.exec_module = execute_then_register  # type: ignore[method-assign]
        return spec


def register_models_with_timm() -> None:
    if "timm" in sys.modules:
        importlib.import_module("noisyzoo.models")
    else:
        sys.meta_path.insert(0, _AfterTimm())
