"""Several processes under torchrun.

Every process holds the whole batch and the whole strategy, and draws the same random numbers. Only the networks'
work is divided, so per-sample state and selections agree without any strategy knowing about processes.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from noisyzoo.core.errors import NoisyzooError

Result = TypeVar("Result")

LONGEST_WAIT = timedelta(days=7)  # the others wait while the first process downloads, audits or fills a cache


def world_size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def gather(local: Tensor, dim: int = 0) -> Tensor:
    """Every process's tensor, joined. The local slice stays differentiable, scaled to undo DDP's averaging."""
    if world_size() == 1:
        return local
    parts = [torch.empty_like(local, memory_format=torch.contiguous_format) for _ in range(world_size())]
    dist.all_gather(parts, local.detach().contiguous())
    if local.requires_grad:
        parts[dist.get_rank()] = local.detach() + world_size() * (local - local.detach())
    return torch.cat(parts, dim)


@contextmanager
def process_group(device: torch.device) -> Iterator[torch.device]:
    """Join the other processes if torchrun started this one, and yield its own device."""
    joins = int(os.environ.get("WORLD_SIZE", "1")) > 1 and not dist.is_initialized()
    if device.type == "cuda":
        index = int(os.environ.get("LOCAL_RANK", "0")) if joins else device.index or torch.cuda.current_device()
        if index >= torch.cuda.device_count():
            raise NoisyzooError(f"This machine has {torch.cuda.device_count()} GPU(s): start no more processes.")
        device = torch.device("cuda", index)
        torch.cuda.set_device(device)
    if joins:
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=LONGEST_WAIT)
    try:
        yield device
    finally:
        if joins:
            dist.destroy_process_group()


def is_leader() -> bool:
    return (dist.get_rank() if world_size() > 1 else int(os.environ.get("RANK", "0"))) == 0


def from_leader(action: Callable[[], Result]) -> Result:
    """Run `action` in the first process alone, and hand its result or its refusal to all."""
    if world_size() == 1:
        return action()
    outcome: list[Any] = [None]
    if is_leader():
        try:
            outcome = [action()]
        except NoisyzooError as error:
            outcome = [error]
    dist.broadcast_object_list(outcome)
    if isinstance(outcome[0], NoisyzooError):
        raise outcome[0]
    return outcome[0]


@contextmanager
def one_process_first() -> Iterator[None]:
    """Let one process on each machine download, before the others look."""
    first = os.environ.get("LOCAL_RANK", "0") == "0"
    if world_size() > 1 and not first:
        dist.barrier()
    yield
    if world_size() > 1 and first:
        dist.barrier()


def any_process(flag: bool, device: torch.device) -> bool:
    votes = torch.tensor(int(flag), device=device)
    dist.all_reduce(votes)
    return bool(votes)


def shard(rows: Tensor) -> Tensor:
    """This process's part. Rows repeat to make the parts equal, and `unshard` drops the repeats."""
    if world_size() == 1:
        return rows
    each = -(-len(rows) // world_size())
    start = dist.get_rank() * each
    if start + each <= len(rows):
        return rows[start : start + each]
    return rows[torch.arange(start, start + each, device=rows.device) % len(rows)]


def unshard(local: Tensor, rows: int) -> Tensor:
    return gather(local)[:rows] if world_size() > 1 else local


def share_buffers(network: nn.Module) -> None:
    """Give every process the first one's batch-norm statistics, which are the ones that get saved."""
    if world_size() > 1:
        for buffer in network.buffers():
            dist.broadcast(buffer, 0)
