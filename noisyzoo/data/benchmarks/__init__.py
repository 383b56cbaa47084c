"""Finding, downloading and reading the benchmarks."""

import os
import warnings
from pathlib import Path

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import cache_folder
from noisyzoo.core.registry import import_submodules
from noisyzoo.data.benchmarks.base import BENCHMARKS, Benchmark
from noisyzoo.data.benchmarks.class_folders import has_class_folders, read_class_folders
from noisyzoo.data.dataset import ImageData
from noisyzoo.data.images import IMAGE_SUFFIXES

__all__ = ["BENCHMARKS", "Benchmark", "data_roots", "load_benchmark"]

import_submodules(__name__)

OWN_IMAGES = "For your own images, see `noisyzoo fit` and `noisyzoo predict`."


def data_roots(data: Path | None) -> list[Path]:
    """Where to look, in order. Downloads go to the first."""
    if data is not None and not data.expanduser().is_dir():
        raise NoisyzooError(f"The data folder {data} does not exist.")
    roots = [Path(root).expanduser() for root in (data, os.environ.get("NOISYZOO_DATA"), cache_folder()) if root]
    return [root for at, root in enumerate(roots) if root.resolve() not in map(Path.resolve, roots[:at])]


def load_benchmark(name: str, data: Path | None = None, *, size: int | None = None, train: bool = True) -> ImageData:
    """The benchmark as distributed. Streamed images are decoded at `size`; `train=False` may leave that split empty."""
    benchmark, roots = BENCHMARKS[name](), data_roots(data)
    size = size if size and benchmark.streamed else benchmark.size
    if data and not benchmark.folders:
        warnings.warn(f"{data} is not read: the {name} come with the package. {OWN_IMAGES}", stacklevel=2)
    for position, root in enumerate(roots):
        if data and position == 1:
            warnings.warn(f"{data} holds no copy of {benchmark.title}; looking elsewhere. {OWN_IMAGES}", stacklevel=2)
        named = [root / folder for folder in benchmark.folders]
        for folder in (*named, root):
            if benchmark.is_official(folder):
                return benchmark.read(folder, size, train)
        for folder in named + [root] * (data is not None and position == 0):
            if has_class_folders(folder):
                return read_class_folders(benchmark, folder, size, train)
    if data and any(path.suffix.lower() in IMAGE_SUFFIXES for path in roots[0].glob("*/*")):
        raise NoisyzooError(f"{data} holds other images, so {benchmark.title} is not downloaded there. {OWN_IMAGES}")
    return benchmark.read(benchmark.download(roots[0]), size, train)
