import gc
import platform
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.version import __version__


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


def in_fast_layout(inputs: Tensor) -> Tensor:
    return inputs.contiguous(memory_format=memory_format(inputs.device)) if inputs.ndim == 4 else inputs


def random_state(device: torch.device) -> dict[str, Tensor]:
    own = {} if device.type == "cpu" else {device.type: torch.get_device_module(device).get_rng_state(device)}
    return {"cpu": torch.get_rng_state()} | own


def restore_random_state(saved: dict[str, Tensor], device: torch.device) -> None:
    torch.set_rng_state(saved["cpu"])
    if device.type != "cpu" and device.type in saved:
        torch.get_device_module(device).set_rng_state(saved[device.type], device)


@contextmanager
def memory_advice(batch_size: int | None = None) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        traceback.clear_frames(error.__traceback__)  # whoever keeps the error would keep the GPU's memory too
        smaller = f"--set batch_size={max(2, batch_size // 2)} in a new --out folder, " if batch_size else ""
        raise NoisyzooError(
            f"The GPU ran out of memory. Try {smaller}a smaller --model, or less on it at once."
        ) from None


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def free_memory(device: torch.device) -> int:
    import psutil  # not at the top, since hubconf.py does without it

    if device.type != "cuda":
        return psutil.virtual_memory().available
    cached_by_torch = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached_by_torch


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
