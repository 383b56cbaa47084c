import platform
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import torch

from noisyzoo.errors import NoisyzooError
from noisyzoo.version import __version__


def choose_device(name: str | None = None) -> torch.device:
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(str(name).lower())
    except RuntimeError:
        raise NoisyzooError(f"Unknown device {name!r}. Choose cpu, cuda, cuda:N or mps.") from None
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (device.index or 0) >= present.get(device.type, 0):
        raise NoisyzooError(f"PyTorch finds no device {name!r} on this machine.")
    return device


def choose_precision(device: torch.device, asked: str = "auto") -> torch.dtype:
    """bf16 only where it is native: emulated, it halves the speed of a CPU."""
    if asked != "auto":
        return {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[asked]
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else torch.float32


def autocast(device: torch.device, precision: torch.dtype) -> torch.autocast:
    enabled = precision != torch.float32
    return torch.autocast(device.type, precision if enabled else None, enabled, cache_enabled=False)


def memory_format(device: torch.device) -> torch.memory_format:
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def can_compile(device: torch.device, *, required: bool) -> bool:
    """torch.compile needs a C compiler, and on a GPU also Triton, which Windows and old cards lack."""
    try:
        torch.compile(lambda values: values + 1)(torch.ones(2, device=device))
    except RuntimeError as error:
        message = f"torch.compile does not work on this machine ({str(error).splitlines()[0]})."
        if required:
            raise NoisyzooError(f"{message} Use --set compile=off.") from error
        warnings.warn(f"{message} Training goes on without it.", stacklevel=2)
        return False
    return True


@contextmanager
def memory_advice() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise NoisyzooError(
            "The GPU ran out of memory. Use a smaller --model or --set batch_size=N, or run less on it at once."
        ) from error


def free_memory(device: torch.device) -> int:
    import psutil  # not at the top, since hubconf.py does without it

    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available


def usable_cores() -> int:
    import psutil

    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


def default_workers(device: torch.device) -> int:
    """On a CPU the network needs the cores more than decoding does."""
    return min(16, usable_cores() // 4 if device.type == "cpu" else usable_cores() - 1)


def describe_hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return "Apple MPS"
    capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)()
    threads = torch.get_num_threads()
    name = capabilities.get("cpu_name") or platform.machine()
    return f"{name} CPU ({torch.backends.cpu.get_cpu_capability()}), {threads} thread{'s' * (threads > 1)}"


def versions() -> dict[str, str]:
    libraries = {name: str(import_module(name).__version__) for name in ("torch", "torchvision", "timm", "numpy")}
    return {"noisyzoo": __version__, "python": platform.python_version()} | libraries
