"""A replayed step must equal an eager one. Without CUDA, a recording of its operations stands in for the graph."""

import pytest
import torch
from helpers import finish, tiny_trainer

import noisyzoo
from noisyzoo.strategies import method_class
from noisyzoo.testing.operations import Recording
from noisyzoo.training.step import Step

CAPTURABLE = [name for name in [*noisyzoo.list_strategies(), "ce", "anl_ce"] if method_class(name).capturable]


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
            assert not recording.host_reads
            recordings[replayed.strategy.phase] = (recording, *inputs)

    with monkeypatch.context() as patched:
        patched.setattr(Step, "__call__", staticmethod(step))
        finish(replayed)
    eager = finish(tiny_trainer(method, **constant_rate))
    for part in ("networks", "strategy"):
        torch.testing.assert_close(replayed.state_dict()[part], eager.state_dict()[part], rtol=1e-3, atol=1e-4)
