import csv
import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from timm.models import BasicBlock, ResNet

import noisyzoo
from noisyzoo.checkpoints.format import load_checkpoint
from noisyzoo.cli import main
from noisyzoo.fitting import fit as fitting
from noisyzoo.fitting.backbone import Backbone
from noisyzoo.fitting.features import Features, useful_views
from noisyzoo.fitting.last_stage import CLASSIFIER_PENALTY, fit_classifier
from noisyzoo.fitting.plan import DEFAULT_STRATEGY, make_plan
from noisyzoo.models import small_cnn
from noisyzoo.models.base import build
from noisyzoo.models.preprocessing import Preprocessing
from noisyzoo.scoring.class_table import ClassTable

pytestmark = pytest.mark.filterwarnings("ignore:.*has no pretrained weights")
COLOURS = {"<script>": (200, 60, 60), "=1+1": (60, 200, 60), "blue": (60, 60, 200)}
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """120 training photos, of which ten are in the next class's folder and have `wrong` in their name."""
    root, rng, names = tmp_path_factory.mktemp("private-photos"), np.random.default_rng(0), list(COLOURS)
    for split, count in (("train", 120), ("test", 30)):
        for n in range(count):
            wrong = split == "train" and n < 10
            path = root / split / names[(n + wrong) % 3] / f"{'wrong' if wrong else 'right'}-{n}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            colour = COLOURS[names[n % 3]] + rng.normal(0, 15, 3) + rng.normal(0, 20, (24, 40, 3))
            Image.fromarray(colour.clip(0, 255).astype(np.uint8)).save(path)
    return root


@pytest.fixture
def staged_model(monkeypatch):
    """A small_cnn that is a tiny ResNet, which has a last stage to train."""
    shape = {"block": BasicBlock, "layers": (1, 1, 1, 1), "channels": (8, 8, 16, 16), "zero_init_last": False}
    monkeypatch.setattr(small_cnn, "build", lambda _, name, weights, given: build(ResNet, name, weights, shape | given))
    return "small_cnn"


def verdicts(folder):
    with (folder / "labels.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def reloaded_accuracy(folder, root):
    model = load_checkpoint(folder)
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    paths = sorted(root.glob("test/*/*"))
    predicted = model(torch.stack([transform(Image.open(path)) for path in paths])).argmax(1).tolist()
    names = model.pretrained_cfg["label_names"]
    return 100 * np.mean([names[label] == path.parent.name for label, path in zip(predicted, paths, strict=True)])


def test_the_run_folder_holds_a_model_and_the_wrong_labels(photos, staged_model, tmp_path):
    before = {path: path.stat().st_mtime_ns for path in photos.rglob("*")}
    run = noisyzoo.fit(photos, out=tmp_path / "run", model=staged_model, device="cpu", quiet=True)
    rows = verdicts(run.folder)
    assert len(rows) == 120
    assert ["wrong" in row["path"] for row in rows] == [row["suspect"] == "1" for row in rows] == [1] * 10 + [0] * 110
    for row in rows[:10]:
        assert row["suggested"] == ["<script>", "'=1+1", "blue"][int(Path(row["path"]).stem.split("-")[1]) % 3]
    assert run.results == json.loads((run.folder / "results.json").read_text())
    assert run.results["estimated_noise_by_class"] == pytest.approx(dict.fromkeys(COLOURS, 10 / 120), abs=0.03)
    assert run.results["test_accuracy"] == pytest.approx(reloaded_accuracy(run.folder, photos))
    assert run.results["test_accuracy"] > 95
    assert "<script>" not in (run.folder / "README.md").read_text("utf-8")
    for name in ("config.json", "results.json", "README.md", "metrics.jsonl"):
        text = (run.folder / name).read_text("utf-8")
        assert not any(private in text for private in ("private-photos", "wrong-", str(tmp_path)))
    assert before == {path: path.stat().st_mtime_ns for path in photos.rglob("*")}
    with pytest.raises(noisyzoo.NoisyzooError, match="already holds a run"):
        noisyzoo.fit(photos, out=run.folder, model=staged_model)


def test_training_from_the_cache_equals_training_from_the_photos(photos, staged_model, tmp_path, monkeypatch):
    def losses(name):
        run = noisyzoo.fit(photos, out=tmp_path / name, model=staged_model, epochs=2, device="cpu", quiet=True)
        return [json.loads(line)["loss"] for line in (run.folder / "metrics.jsonl").read_text().splitlines()]

    cached = losses("cached")
    monkeypatch.setattr(fitting, "MAX_CACHE_BYTES", 0)
    assert len(cached) == 3
    assert losses("streamed") == pytest.approx(cached, rel=0.01)


def test_the_command_says_that_held_out_labels_are_noisy(photos, tmp_path, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["fit", str(photos / "train"), "--out", str(tmp_path), "--model", "small_cnn", "--device", "cpu"])
    results = json.loads((tmp_path / "results.json").read_text())
    assert "measured on noisy labels" in capsys.readouterr().out
    assert "test_accuracy" not in results
    assert (results["train_samples"], results["scored_samples"], results["suspects"]) == (108, 120, 10)


def test_evaluate_skips_an_unreadable_photo_as_fit_does(photos, staged_model, tmp_path, cli):
    run = noisyzoo.fit(photos, out=tmp_path / "run", model=staged_model, epochs=0, device="cpu", quiet=True)
    test = shutil.copytree(photos / "test", tmp_path / "more")
    (test / "blue/broken.jpg").write_bytes(b"")
    with pytest.warns(UserWarning, match="broken.jpg"):
        scores = json.loads(cli("evaluate", run.folder, "--data", test, "--json")[1])
    assert (scores["images"], scores["test_accuracy"]) == (30, pytest.approx(run.results["test_accuracy"]))


def test_fine_tuning_gets_the_estimated_noise_rate(photos, staged_model, tmp_path):
    run = noisyzoo.fit(photos, out=tmp_path, model=staged_model, strategy="foci", epochs=2, device="cpu", quiet=True)
    recipe = json.loads((tmp_path / "config.json").read_text())["recipe"]
    assert recipe["options"]["noise_rate"] == pytest.approx(10 / 120, abs=0.02)
    assert run.results["test_accuracy"] == pytest.approx(reloaded_accuracy(tmp_path, photos))
    assert all("wrong" in row["path"] for row in verdicts(tmp_path)[:10])
    assert (tmp_path / "report.html").is_file()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"strategy": "fcoi"}, "Did you mean 'foci'"),
        ({"model": "resnet81"}, "Unknown model"),
        ({"epochs": -1}, "epochs"),
        ({"overrides": {"lr": 0.1}}, "Add --strategy"),
        ({"strategy": "ce", "overrides": {"noise": "pair:0.2"}}, "does not take --set noise"),
    ],
)
def test_bad_options_fail_before_any_work(photos, tmp_path, options, cause):
    with pytest.raises(noisyzoo.NoisyzooError, match=cause):
        noisyzoo.fit(photos, out=tmp_path / "run", device="cpu", **options)
    assert not (tmp_path / "run").exists()


def test_the_budget_follows_the_machine_and_the_size():
    def plan(count, device):
        chosen = make_plan(count, torch.device(device), model=None, strategy=None, epochs=None, seed=0, overrides={})
        return chosen.start.model, chosen.strategy, chosen.epochs, chosen.views

    assert plan(1000, "cpu") == ("resnet18.a1_in1k", None, 4, 2)
    assert plan(100_000, "cpu") == ("resnet18.a1_in1k", None, 1, 1)
    assert plan(1000, "cuda") == ("resnet50.a1_in1k", DEFAULT_STRATEGY, 15, 2)


def test_the_classifier_is_scikit_learns_logistic_regression():
    generator, labels = torch.Generator().manual_seed(0), torch.arange(90) % 3
    features = 5 + torch.eye(6)[labels] + torch.randn(90, 6, generator=generator)
    weight, bias, _ = fit_classifier(features[None], ClassTable.one_hot(labels, 3))
    penalty = CLASSIFIER_PENALTY * features.var(0, correction=0).sum().item()
    expected = LogisticRegression(C=1 / penalty, tol=1e-8, max_iter=1000).fit(features.double().numpy(), labels.numpy())
    np.testing.assert_allclose(
        (features @ weight.T + bias).softmax(1), expected.predict_proba(features.numpy()), atol=2e-3
    )


@pytest.mark.parametrize("name", ["test_resnet", "test_efficientnet", "test_convnext", "test_vit", "test_mambaout"])
def test_the_cut_gives_the_whole_networks_logits(name):
    network = timm.create_model(name, num_classes=3)
    size = network.pretrained_cfg["input_size"][-1]
    backbone = Backbone(network, Preprocessing(size, size, (0.0,) * 3, (1.0,) * 3), CPU)
    pixels = torch.randint(256, (3, size, size, 3), generator=torch.Generator().manual_seed(1)).byte()
    embedding, expected = backbone.embed(pixels), network(pixels.permute(0, 3, 1, 2) / 255)
    torch.testing.assert_close(backbone.from_activations(embedding.activations), expected, atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(network.get_classifier()(embedding.features), expected, atol=1e-4, rtol=1e-3)
    assert backbone.as_map(embedding.activations).shape[2:] in ((10, 10), (5, 5))
    assert backbone.from_activations(backbone.random_crop(embedding.activations, torch.Generator())).shape == (3, 3)
    assert not network.get_submodule(network.pretrained_cfg["first_conv"]).weight.requires_grad
    assert any(parameter.requires_grad for parameter in backbone.stage.parameters())


@pytest.mark.parametrize(("mirror_swaps_classes", "views"), [(False, 2), (True, 1)])
def test_mirror_images_are_used_only_where_they_keep_the_class(mirror_swaps_classes, views):
    labels = torch.arange(200) % 2
    signal = 3 * torch.eye(10)[torch.stack([labels, 1 - labels if mirror_swaps_classes else labels])]
    features = Features(signal + torch.randn(2, 200, 10, generator=torch.Generator().manual_seed(0)), None, None)
    assert useful_views(features, labels, torch.arange(200)) == views


def test_the_benchmark_scores_both_sides(photos, tmp_path, monkeypatch, capsys):
    pytest.importorskip("cleanlab")
    with (tmp_path / "truth.csv").open("w", newline="") as file:
        rows = [(p.relative_to(photos), [*COLOURS][int(p.stem.split("-")[1]) % 3]) for p in photos.glob("train/*/*")]
        csv.writer(file).writerows([("path", "true"), *rows])
    monkeypatch.setattr(sys, "argv", ["", str(photos), "--truth", file.name, "--model", "small_cnn", "--device", "cpu"])
    runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "label_errors.py"), run_name="__main__")
    table = capsys.readouterr().out
    assert "120 photos, 8.3% wrong" in table
    assert "| `noisyzoo fit` | 100.0 | 1.000 | 1.000 | 8.3% |" in table
    assert table.count("| cleanlab") == 2
