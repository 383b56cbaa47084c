"""One optimisation step: eager, compiled or replayed as a CUDA graph, and eager again if those fail."""

import gc
import warnings
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils._pytree import tree_map_only

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.hardware import autocast, in_fast_layout, random_state, restore_random_state
from noisyzoo.core.processes import shard, unshard, world_size
from noisyzoo.strategies import Batch, Strategy
from noisyzoo.strategies.mixing import Mixer
from noisyzoo.strategies.network import Forward, Network
from noisyzoo.training.aids import mixed_step, mixes
from noisyzoo.training.optimization import Optimizer

STEPS_BEFORE_CAPTURE = 3


class AcceleratedNetwork(Network):
    """Runs in mixed precision, on this process's share of the batch."""

    def __init__(self, module: nn.Module, precision: torch.dtype, *, compiled: bool) -> None:
        super().__init__(module)
        self.precision, self.compiled, self.synchronized = precision, compiled, module
        if world_size() > 1:
            warnings.filterwarnings("ignore", ".*broadcast_buffers")  # deprecated, but torch 2.11 has no successor
            self.synchronized = DistributedDataParallel(module, broadcast_buffers=False)
        self._compiled_forms: dict[nn.Module, Callable[[Tensor], Tensor]] = {}

    def __call__(self, images: Tensor) -> Tensor:
        run: Any = self.forward
        if self.compiled:
            if run not in self._compiled_forms:
                self._compiled_forms[run] = torch.compile(run, dynamic=False)
            run = self._compiled_forms[run]
        return self.run(run, images)

    @property
    def forward(self) -> Forward:
        return self.synchronized if torch.is_grad_enabled() else self.module

    def run(self, forward: Forward, images: Tensor) -> Tensor:
        with autocast(images.device, self.precision):
            logits = forward(in_fast_layout(shard(images)))
        return unshard(logits.float(), len(images))


class Step:
    """`compiled` and `graphed` say what really runs. Both are set up anew for each phase of the strategy.

    The steps that compile and precede a capture are real ones, and count.
    """

    def __init__(
        self,
        networks: nn.ModuleList,
        strategy: Strategy,
        optimizer: Optimizer,
        augment: nn.Module,
        labels: Tensor,
        *,
        precision: torch.dtype,
        compiled: bool,
        graphed: bool,
        strong: bool = False,
        mixup_alpha: float = 0.0,
    ) -> None:
        self.strong = strong
        self.mixer = Mixer(mixup_alpha).to(labels.device) if mixup_alpha and not mixes(strategy) else None
        self.strategy, self.optimizer, self.augment, self.labels = strategy, optimizer, augment, labels
        self.compiled, self.graphed = compiled, graphed
        if compiled:
            torch.compiler.reset()  # earlier runs' entries count towards a limit, past which torch stops compiling
        self.networks = [AcceleratedNetwork(network, precision, compiled=compiled) for network in networks]
        self.parts: list[Any] = [networks, strategy, optimizer]
        self.loss_sum = torch.zeros((), device=labels.device)
        self.stream = torch.cuda.Stream() if graphed else None
        self.graph: torch.cuda.CUDAGraph | None = None
        self.signature: object = None

    def __call__(self, inputs: Tensor, indices: Tensor) -> None:
        if not (self.compiled or self.graphed):
            return self.eager(inputs, indices)
        if (signature := (self.strategy.phase, inputs.shape)) != self.signature:
            self.signature, self.graph, self.steps_in_phase = signature, None, 0
            self.inputs, self.indices = torch.empty_like(inputs), torch.empty_like(indices)
        self.inputs.copy_(inputs)
        self.indices.copy_(indices)
        self.steps_in_phase += 1
        if self.graph is not None:
            self.graph.replay()
        elif self.compiled and self.steps_in_phase == 1:
            if not self._attempt(self._before_capture, "torch.compile"):
                self.compiled = False
                for network in self.networks:
                    network.compiled = False
                self._before_capture()
        elif self.graphed and self.steps_in_phase > STEPS_BEFORE_CAPTURE:
            if not self._attempt(self._capture, "Capturing a CUDA graph"):
                self.graphed = False
                self.eager(inputs, indices)
        else:
            self._before_capture()

    def eager(self, inputs: Tensor, indices: Tensor) -> None:
        wanted = self.strategy.views
        views = [self.augment(inputs, "strong" if self.strong and "strong" not in wanted else view) for view in wanted]
        batch = Batch(views, self.labels[indices], indices)
        if self.mixer:
            loss = mixed_step(self.strategy, self.networks, batch, self.mixer)
        else:
            loss = self.strategy.step(self.networks, batch)
        self.optimizer.minimize(loss)
        self.loss_sum += loss.detach()

    def _attempt(self, action: Callable[[], None], what: str) -> bool:
        """If `action` fails halfway, put back all that a step changes. A fault of the method's own will recur."""
        saved = tree_map_only(Tensor, lambda value: value.to("cpu", copy=True), [p.state_dict() for p in self.parts])
        random, loss_sum = random_state(self.labels.device), self.loss_sum.clone()
        try:
            action()
            return True
        except (NoisyzooError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            cause = (str(error.__context__ or error).strip() or type(error).__name__).splitlines()[0]
            warnings.warn(f"{what} failed ({cause}). Training goes on without it, more slowly.", stacklevel=2)
        for part, state in zip(self.parts, saved, strict=True):
            part.load_state_dict(state)
        restore_random_state(random, self.labels.device)
        self.loss_sum.copy_(loss_sum)
        return False

    def _before_capture(self) -> None:
        """A step on the stream that will be captured, so that whatever is set up on first use belongs to it."""
        stream = self.stream if self.graphed else None
        if stream:
            stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(stream) if stream else nullcontext():
                self.eager(self.inputs, self.indices)
        finally:
            if stream:
                torch.cuda.current_stream().wait_stream(stream)

    def _capture(self) -> None:
        self.optimizer.inner.zero_grad()
        gc.collect()  # an old graph that is freed during the capture would invalidate it
        device, graph, pool = torch.cuda.current_device(), torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle()
        generator, usual_stream = torch.cuda.default_generators[device], torch.cuda.current_stream()
        spare_state = generator.clone_state()
        try:
            # thread_local, because the loader's pinning thread keeps calling CUDA meanwhile.
            with torch.cuda.graph(graph, pool, self.stream, capture_error_mode="thread_local"):
                self.eager(self.inputs, self.indices)
        except BaseException:
            # When CUDA rejects a capture, torch leaves its stream, generator and allocator in capturing mode.
            torch.cuda.set_stream(usual_stream)
            generator.graphsafe_set_state(spare_state)
            with suppress(RuntimeError):
                torch._C._cuda_endAllocateToPool(device, pool)
            raise
        self.graph = graph
        graph.replay()
