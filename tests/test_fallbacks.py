"""What fails on a GPU must fail soft. These provoke the same failures on the CPU; test_cuda.py has the real ones."""

import gc
import json
import warnings
import weakref

import pytest
import torch
from helpers import CPU, TINY, finish, run_each, run_recipe, tiny_trainer

from noisyzoo import NoisyzooError
from noisyzoo.core.hardware import free_memory
from noisyzoo.recipes import get_recipe
from noisyzoo.strategies import STRATEGIES
from noisyzoo.training.step import Step

BUSY = {"flip": True, "crop_padding": 1, "weight_average": 1.0}


def assert_same_as_eager(trainer, **settings):
    eager = finish(tiny_trainer(trainer.settings.method, **settings))
    for part in ("networks", "strategy", "average", "loss_sum"):
        torch.testing.assert_close(trainer.state_dict()[part], eager.state_dict()[part], rtol=0, atol=0)


@pytest.mark.parametrize("failing_call", [1, 7], ids=["at the start", "in a later phase"])
@pytest.mark.parametrize("settings", [{"optimizer": "adamw"}, {"precision": "fp16"}])
def test_a_compiler_that_fails_in_the_backward_pass_spoils_nothing(failing_call, settings, monkeypatch):
    calls = []

    def refuse(_):
        raise RuntimeError("no C compiler\nand more")

    def compiled(module, **_):
        def run(images):
            calls.append(logits := module(images))
            if len(calls) == failing_call:
                logits.register_hook(refuse)
            return logits

        return run

    monkeypatch.setattr(torch, "compile", compiled)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        trainer = finish(tiny_trainer("foci", compile="on", **BUSY, **settings))
    assert [str(each.message) for each in warned if "compile" in str(each.message)] == [
        "torch.compile failed (no C compiler). Training goes on without it, more slowly."
    ]
    assert len(calls) == failing_call and not trainer.step.compiled
    assert_same_as_eager(trainer, **BUSY, **settings)


def test_a_capture_that_fails_halfway_spoils_nothing(monkeypatch):
    def capture(step):
        step.eager(step.inputs, step.indices)
        raise RuntimeError("operation not permitted when stream is capturing")

    monkeypatch.setattr(Step, "_capture", capture)
    trainer = tiny_trainer("complementary_mixup", **BUSY)
    trainer.step.graphed = True
    with pytest.warns(UserWarning, match="Capturing a CUDA graph failed") as warned:
        finish(trainer)
    assert len(warned) == 1
    assert_same_as_eager(trainer, **BUSY)


def test_the_results_say_what_really_ran(monkeypatch, tmp_path):
    settings = get_recipe("ce_digits", TINY | {"compile": "on", "epochs": 1})
    monkeypatch.setattr(torch, "compile", lambda module, **_: module)
    assert run_recipe(settings, tmp_path / "a", device="cpu", quiet=True)["compiled"]
    monkeypatch.setattr(torch, "compile", None)
    with pytest.warns(UserWarning, match="goes on without it"):
        run_recipe(settings, tmp_path / "b", device="cpu", quiet=True)
    results = json.loads((tmp_path / "b/results.json").read_text())
    assert (results["compiled"], results["cuda_graph"]) == (False, False)


@pytest.mark.parametrize("error, message", [(torch.OutOfMemoryError, "batch_size=16"), (KeyError, "KeyError: 'oh'")])
def test_a_failed_run_frees_its_trainer_and_the_next_one_runs(error, message, monkeypatch, tmp_path):
    alive = weakref.WeakSet()

    class Failing(STRATEGIES["elr"]):
        def loss(self, logits, labels, indices):
            alive.add(self)
            raise error("oh")

    monkeypatch.setitem(STRATEGIES, "failing", Failing)
    runs = [(get_recipe(f"{name}_digits", TINY | {"epochs": 1}), tmp_path / name) for name in ("failing", "ce")]
    gc.disable()
    try:
        failure, results = run_each(runs, "cpu")
    finally:
        gc.enable()
    assert isinstance(failure, NoisyzooError) and message in str(failure) and not alive
    assert results["train_samples"] == TINY["subset"]


def test_memory_that_torch_has_cached_is_free(monkeypatch):
    for name, answer in {"mem_get_info": (10, 100), "memory_reserved": 80, "memory_allocated": 30}.items():
        monkeypatch.setattr(torch.cuda, name, lambda _, answer=answer: answer)
    assert free_memory(torch.device("cuda")) == 60 and free_memory(CPU) > 60
