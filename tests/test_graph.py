"""A replayed step must equal an eager one. Without CUDA, a recording of its operations stands in for the graph."""

import pytest
import torch
from helpers import finish, tiny_trainer
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import noisyzoo
from noisyzoo.strategies import method_class
from noisyzoo.training.step import Step

CAPTURABLE = [name for name in [*noisyzoo.list_strategies(), "ce", "anl_ce"] if method_class(name).capturable]
READS_ON_THE_HOST = ("_local_scalar_dense", "nonzero", "masked_select", "unique", "bincount", "equal", "lift_fresh")


class Recording(TorchDispatchMode):
    """Like a graph, it keeps operations and their tensors, and nothing of the Python around them."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        assert not function.__name__.startswith(READS_ON_THE_HOST), function
        if function.__name__.startswith(("index.", "index_put")):
            assert all(index is None or index.dtype != torch.bool for index in arguments[1])
        result = function(*arguments, **(keywords or {}))
        if function.namespace == "aten":
            self.calls.append((function, arguments, keywords or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        fresh = {}
        for function, arguments, keywords, recorded in self.calls:
            arguments, keywords = tree_map_only(torch.Tensor, lambda t: fresh.get(id(t), t), (arguments, keywords))
            result = function(*arguments, **keywords)
            fresh.update(zip(map(id, tree_leaves(recorded)), tree_leaves(result), strict=True))


@pytest.mark.parametrize("method", CAPTURABLE)
def test_a_step_recorded_once_in_each_phase_gives_the_eager_run(method, monkeypatch):
    constant_rate = {"milestones": (), "schedule": "step", "lr_warmup": 0.0, "crop_padding": 1, "flip": True}
    replayed, recordings = tiny_trainer(method, **constant_rate), {}

    def step(pixels, indices):
        if replayed.strategy.phase in recordings:
            recording, static_pixels, static_indices = recordings[replayed.strategy.phase]
            static_pixels.copy_(pixels), static_indices.copy_(indices)
            recording.replay()
        else:
            inputs = pixels.clone(), indices.clone()
            with Recording() as recording:
                replayed.step.eager(*inputs)
            recordings[replayed.strategy.phase] = (recording, *inputs)

    with monkeypatch.context() as patched:
        patched.setattr(Step, "__call__", staticmethod(step))
        finish(replayed)
    eager = finish(tiny_trainer(method, **constant_rate))
    for part in ("networks", "strategy"):
        torch.testing.assert_close(replayed.state_dict()[part], eager.state_dict()[part], rtol=1e-3, atol=1e-4)
