"""Every CUDA feature, on a real GPU."""

import io
import warnings

import pytest
import torch
from colour_photos import write_colour_photos
from helpers import CPU, FROZEN, TINY, finish, run_each, run_recipe, tiny_trainer, write_clothing1m

import noisyzoo
from noisyzoo.core.hardware import free_memory
from noisyzoo.core.steps import Steps
from noisyzoo.features.cache import FeatureCache
from noisyzoo.recipes import get_recipe
from noisyzoo.strategies import STRATEGIES, method_class
from noisyzoo.training.build import load_backbone

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

CUDA = torch.device("cuda", 0)
METHODS = sorted({*noisyzoo.list_strategies(), *noisyzoo.list_losses()})
GENTLE = {"subset": 320, "lr": 0.002}


@pytest.fixture(autouse=True)
def comparable_kernels(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def losses(trainer):
    return [line["loss"] for line in trainer.position.history]


def assert_same_run(one, other):
    for part in ("networks", "strategy"):
        torch.testing.assert_close(one.state_dict()[part], other.state_dict()[part], rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize(
    "method, settings",
    [
        ("complementary", {"precision": "bf16"}),
        ("foci", {"precision": "bf16", "optimizer": "adamw", "weight_average": 1.0, "clip_grad": 5.0}),
        ("auto", {"precision": "bf16", "schedule": "cosine"}),
        ("ce", {"precision": "fp16"}),
    ],
)
def test_the_compiled_and_captured_step_follows_the_eager_one(method, settings):
    fast = finish(tiny_trainer(method, CUDA, compile="on", **GENTLE, **settings))
    eager = finish(tiny_trainer(method, CUDA, cuda_graph=False, **GENTLE, **settings))
    assert fast.step.compiled and fast.step.graph is not None
    assert losses(fast) == pytest.approx(losses(eager), rel=0.1)
    torch.testing.assert_close(fast.results_of[0].fc.weight, eager.results_of[0].fc.weight, rtol=0, atol=0.03)


@pytest.mark.parametrize("protocol", [{}, FROZEN], ids=["images", "features"])
@pytest.mark.parametrize("method", METHODS)
def test_a_captured_step_equals_an_eager_one_through_every_phase(method, protocol):
    graphed, eager = (
        finish(tiny_trainer(method, CUDA, cuda_graph=graph, **GENTLE, **protocol)) for graph in (True, False)
    )
    assert graphed.step.graphed == method_class(method).capturable and eager.step.graph is None
    assert_same_run(graphed, eager)
    assert graphed.judge_labels().scores.isfinite().all()


@pytest.mark.parametrize("fault", ["reads on the host", "raises"])
def test_a_failed_capture_warns_once_and_changes_nothing(fault, monkeypatch):
    class Uncapturable(STRATEGIES["foci"]):
        def loss(self, logits, labels, indices):
            loss = super().loss(logits, labels, indices)
            if fault == "raises" and torch.cuda.is_current_stream_capturing():
                raise RuntimeError("not here")
            return loss + 0 * float(loss.detach()) if fault == "reads on the host" else loss

    monkeypatch.setitem(STRATEGIES, "uncapturable", Uncapturable)
    settings = GENTLE | {"flip": True, "optimizer": "adamw"}
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        fallen = finish(tiny_trainer("uncapturable", CUDA, **settings))
    assert sum("Capturing a CUDA graph failed" in str(each.message) for each in warned) == 1
    assert not fallen.step.graphed
    assert_same_run(fallen, finish(tiny_trainer("foci", CUDA, cuda_graph=False, **settings)))
    assert finish(tiny_trainer("foci", CUDA, **settings)).step.graph is not None


def test_a_whole_number_as_the_rate_still_decays():
    trainer = finish(tiny_trainer("mae", CUDA, lr=1))
    assert float(trainer.optimizer.inner.param_groups[0]["lr"]) == pytest.approx(0.1)


@pytest.mark.parametrize("first, then", [(CUDA, CUDA), (CUDA, CPU), (CPU, CUDA)])
@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_a_run_resumes_on_any_device(first, then, optimizer):
    stopped, resumed, whole = (tiny_trainer("elr", each, optimizer=optimizer, **GENTLE) for each in (first, then, CPU))
    for _ in zip(range(27), stopped.train(), strict=False):
        pass
    torch.save(stopped.state_dict(), saved := io.BytesIO())
    resumed.load_state_dict(torch.load(io.BytesIO(saved.getvalue()), map_location="cpu", weights_only=True))
    assert losses(finish(resumed)) == pytest.approx(losses(finish(whole)), abs=0.05)


def test_a_run_that_fills_the_gpu_leaves_it_free_for_the_next(tmp_path, monkeypatch):
    class Greedy(STRATEGIES["elr"]):
        def loss(self, logits, labels, indices):
            self.hoard = torch.empty(2**30, dtype=torch.uint8, device=CUDA)
            return torch.empty(2**42, device=CUDA)

    monkeypatch.setitem(STRATEGIES, "greedy", Greedy)
    runs = [(get_recipe(f"{method}_digits", TINY), tmp_path / method) for method in ("greedy", "ce")]
    before = torch.cuda.memory_allocated()
    failure, results = run_each(runs, "cuda")
    assert "batch_size=16" in str(failure) and results["cuda_graph"] and not results["compiled"]
    assert torch.cuda.memory_allocated() - before < 2**29


def test_memory_that_torch_has_cached_counts_as_free():
    torch.empty(2**30, dtype=torch.uint8, device=CUDA)
    assert free_memory(CUDA) > torch.cuda.mem_get_info(CUDA)[0] + 2**29


def test_files_stream_through_workers_into_a_captured_step(tmp_path):
    write_clothing1m(tmp_path / "clothing1m")
    small = {"model": "small_cnn", "image_size": 28, "resize": 32, "batch_size": 2, "epochs": 2, "workers": 2}
    results = run_recipe(get_recipe("foci_clothing1m", small), tmp_path / "run", data_root=tmp_path, device="cuda")
    assert results["cuda_graph"] and noisyzoo.create_model(tmp_path / "run").num_classes == 14


def test_features_from_the_gpu_are_those_from_the_cpu(tmp_path, monkeypatch):
    settings, pixels = get_recipe("ce_digits", FROZEN), torch.randint(256, (50, 8, 8, 3), dtype=torch.uint8)
    features = []
    for device in (CPU, CUDA):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / device.type))
        features.append(FeatureCache(load_backbone(settings, 10, device)).features(pixels, Steps(quiet=True)))
    assert (features[0] - features[1]).norm() < 0.02 * features[0].norm()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{}, {"strategy": "foci", "epochs": 2}], ids=["head", "fine-tuned"])
def test_a_fit_on_the_gpu_finds_the_wrong_labels_and_scores_the_same_on_a_cpu(options, tmp_path, cli):
    photos = write_colour_photos(tmp_path / "photos")
    run = noisyzoo.fit(photos, out=tmp_path / "run", model="small_cnn", device="cuda", quiet=True, **options)
    assert all(row["suspect"] for row in run.labels if "wrong" in row["path"])
    for device in ("cuda", "cpu"):
        measured = noisyzoo.evaluate(run.folder, data=photos, device=device, quiet=True)
        assert measured.test_accuracy == pytest.approx(run.test_accuracy, abs=4)
    assert cli("predict", run.folder, photos / "test", "--device", "cuda")[0] == 0
