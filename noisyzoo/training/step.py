"""One optimisation step, run eagerly or replayed as a CUDA graph."""

import warnings

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from noisyzoo.data.augment import Augment
from noisyzoo.runtime.hardware import autocast, memory_format
from noisyzoo.runtime.processes import shard, unshard, world_size
from noisyzoo.strategies import Batch, Strategy
from noisyzoo.strategies.network import Network
from noisyzoo.training.optimization import Optimizer

STEPS_BEFORE_CAPTURE = 3


class AcceleratedNetwork(Network):
    """Runs in mixed precision, on this process's share of the batch."""

    def __init__(self, module: nn.Module, precision: torch.dtype, *, compiled: bool) -> None:
        super().__init__(module)
        self.precision = precision
        self.local = torch.compile(module, dynamic=False) if compiled else module
        self.synchronized = self.local
        if world_size() > 1:
            warnings.filterwarnings("ignore", ".*broadcast_buffers")  # deprecated, but torch 2.11 has no successor
            self.synchronized = DistributedDataParallel(self.local, broadcast_buffers=False)

    def __call__(self, images: Tensor) -> Tensor:
        run = self.synchronized if torch.is_grad_enabled() else self.local
        with autocast(images.device, self.precision):
            logits = run(shard(images).contiguous(memory_format=memory_format(images.device)))
        return unshard(logits.float(), len(images))


class EagerStep:
    def __init__(
        self, networks: list[Network], strategy: Strategy, optimizer: Optimizer, augment: Augment, labels: Tensor
    ) -> None:
        self.networks, self.strategy, self.optimizer = networks, strategy, optimizer
        self.augment, self.labels = augment, labels
        self.loss_sum = torch.zeros((), device=labels.device)

    def __call__(self, pixels: Tensor, indices: Tensor) -> None:
        views = [self.augment(pixels, view) for view in self.strategy.views]
        loss = self.strategy.step(self.networks, Batch(views, self.labels[indices], indices))
        self.optimizer.minimize(loss)
        self.loss_sum += loss.detach()


class GraphedStep:
    """Captures the step once for each phase of the strategy. The eager steps before a capture are real ones."""

    def __init__(self, eager: EagerStep) -> None:
        self.eager = eager
        self.stream = torch.cuda.Stream()
        self.signature: object = None
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, pixels: Tensor, indices: Tensor) -> None:
        if (signature := (self.eager.strategy.phase, pixels.shape)) != self.signature:
            self.signature, self.graph, self.eager_steps = signature, None, 0
            self.pixels, self.indices = torch.empty_like(pixels), torch.empty_like(indices)
        self.pixels.copy_(pixels)
        self.indices.copy_(indices)
        if self.eager_steps < STEPS_BEFORE_CAPTURE:
            self.eager_steps += 1
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.eager(self.pixels, self.indices)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if self.graph is None:
            self.eager.optimizer.inner.zero_grad()
            self.graph = torch.cuda.CUDAGraph()
            # thread_local, because the loader's pinning thread keeps calling CUDA meanwhile.
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.eager(self.pixels, self.indices)
        self.graph.replay()
