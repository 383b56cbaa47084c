"""Finding, downloading and reading the benchmarks."""

import os
from pathlib import Path

from noisyzoo.data.benchmarks.base import BENCHMARKS, Benchmark
from noisyzoo.data.benchmarks.class_folders import has_class_folders, read_class_folders
from noisyzoo.data.dataset import ImageData
from noisyzoo.errors import NoisyzooError
from noisyzoo.registry import import_submodules

__all__ = ["BENCHMARKS", "Benchmark", "cache_folder", "data_roots", "load_benchmark"]

import_submodules(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "noisyzoo"


def data_roots(data: Path | None) -> list[Path]:
    """Where to look, in order. Downloads go to the first."""
    if data is not None and not data.expanduser().is_dir():
        raise NoisyzooError(f"The data folder {data} does not exist.")
    return [Path(root).expanduser() for root in (data, os.environ.get("NOISYZOO_DATA"), cache_folder()) if root]


def load_benchmark(name: str, data: Path | None = None, *, size: int | None = None, train: bool = True) -> ImageData:
    """The benchmark as distributed. Streamed images are decoded at `size`; `train=False` may leave that split empty."""
    benchmark, roots = BENCHMARKS[name](), data_roots(data)
    size = size or benchmark.size
    for root in roots:
        named = [root / folder for folder in benchmark.folders]
        for folder in (*named, root):
            if benchmark.is_official(folder):
                return benchmark.read(folder, size, train)
        for folder in named + [root] * (root == data):
            if has_class_folders(folder):
                return read_class_folders(benchmark, folder, size, train)
    return benchmark.read(benchmark.download(roots[0]), size, train)
