import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from colour_photos import COLOURS, read_rows, write_colour_photos
from PIL import Image
from sklearn.linear_model import LogisticRegression

import noisyzoo
from noisyzoo.checkpoints.format import load_checkpoint
from noisyzoo.cli import main
from noisyzoo.core.steps import Steps
from noisyzoo.recipes.fit import head_recipe
from noisyzoo.scoring.mirroring import mirroring_keeps_classes
from noisyzoo.training.build import load_backbone
from noisyzoo.training.judged_labels import PENALTY_PER_FEATURE

pytestmark = pytest.mark.filterwarnings("ignore:.*has no pretrained weights")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_colour_photos(tmp_path_factory.mktemp("private-photos"))


def verdicts(folder):
    return read_rows(folder / "labels.csv")


def reloaded_accuracy(folder, root):
    model = load_checkpoint(folder)
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    paths = sorted(root.glob("test/*/*"))
    predicted = model(torch.stack([transform(Image.open(path)) for path in paths])).argmax(1).tolist()
    names = model.pretrained_cfg["label_names"]
    return 100 * np.mean([names[label] == path.parent.name for label, path in zip(predicted, paths, strict=True)])


def test_the_run_folder_holds_a_model_and_the_wrong_labels(photos, tmp_path):
    before = {path: path.stat().st_mtime_ns for path in photos.rglob("*")}
    run = noisyzoo.fit(photos, out=tmp_path / "run", model="small_cnn", device="cpu", quiet=True)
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
        noisyzoo.fit(photos, out=run.folder, model="small_cnn")


def test_the_command_claims_no_more_than_held_out_labels_show(photos, tmp_path, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["fit", str(photos / "train"), "--out", str(tmp_path), "--model", "small_cnn", "--device", "cpu"])
    results = json.loads((tmp_path / "results.json").read_text())
    said = capsys.readouterr().out
    assert "Agreement with held-out labels" in said and "lower if a model like this one made them" in said
    assert "test_accuracy" not in results
    assert (results["train_samples"], results["scored_samples"], results["suspects"]) == (120, 120, 10)


def test_evaluate_skips_an_unreadable_photo_as_fit_does(photos, tmp_path, cli):
    run = noisyzoo.fit(photos, out=tmp_path / "run", model="small_cnn", epochs=0, device="cpu", quiet=True)
    test = shutil.copytree(photos / "test", tmp_path / "more")
    (test / "blue/broken.jpg").write_bytes(b"")
    with pytest.warns(UserWarning, match="broken.jpg"):
        scores = json.loads(cli("evaluate", run.folder, "--data", test, "--json")[1])
    assert (scores["images"], scores["test_accuracy"]) == (30, pytest.approx(run.results["test_accuracy"]))


def test_fine_tuning_learns_the_judged_labels(photos, tmp_path):
    run = noisyzoo.fit(photos, out=tmp_path, model="small_cnn", strategy="foci", epochs=2, device="cpu", quiet=True)
    recipe = json.loads((tmp_path / "config.json").read_text())["recipe"]
    assert recipe["options"]["noise_rate"] == pytest.approx(0, abs=0.02)  # what is left after the corrections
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


def test_the_defaults_do_not_depend_on_the_device(photos, monkeypatch):
    assert (head_recipe().model, head_recipe().image_size) == ("vit_small_patch14_dinov2.lvd142m", 224)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(noisyzoo.NoisyzooError, match="Add --strategy"):
        noisyzoo.fit(photos, device="cuda", overrides={"lr": 0.1})


def test_on_right_labels_the_head_is_scikit_learns_logistic_regression(photos, tmp_path):
    paths = sorted(photos.glob("*/*/right*"))
    with (tmp_path / "list.csv").open("w", newline="") as file:
        rows = [(path, "'" * path.parent.name.startswith("=") + path.parent.name) for path in paths]
        csv.writer(file).writerows([("path", "label"), *rows])
    run = noisyzoo.fit(tmp_path / "list.csv", out=tmp_path / "run", model="small_cnn", device="cpu", quiet=True)
    model = load_checkpoint(run.folder)
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    with torch.no_grad():
        images = torch.stack([transform(Image.open(path)) for path in paths])
        features, found = model.forward_head(model.forward_features(images), pre_logits=True), model(images).softmax(1)
    scaled = ((features - features.mean(0)) / features.var(0, correction=0).mean().sqrt()).double().numpy()
    reference = LogisticRegression(C=1 / (PENALTY_PER_FEATURE * scaled.shape[1]), tol=1e-8, max_iter=1000)
    expected = reference.fit(scaled, [path.parent.name for path in paths]).predict_proba(scaled)
    np.testing.assert_allclose(found, expected, atol=0.03)
    assert run.results["suspects"] == 0


def test_a_timm_model_of_ones_own_is_the_backbone(tmp_path):
    own = timm.create_model("test_vit", num_classes=7, pretrained_cfg_overlay={"mean": (0.1, 0.2, 0.3)})
    timm.models._hub.save_for_hf(own, tmp_path, safe_serialization=True)
    backbone = load_backbone(head_recipe(tmp_path), 3, torch.device("cpu"))
    assert backbone.preprocessing.mean == (0.1, 0.2, 0.3)
    torch.testing.assert_close(backbone.network.blocks.state_dict(), own.blocks.state_dict())
    own.set_input_size(64)
    smaller = load_backbone(head_recipe(tmp_path, 64), 3, torch.device("cpu"))
    torch.testing.assert_close(smaller.network.pos_embed, own.pos_embed)


def test_a_log_gets_the_time_left_now_and_then(monkeypatch, capsys):
    now = [0]
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])
    for _ in Steps(quiet=False).track(range(300), 300, "Computing features"):
        now[0] += 2
    lines = [line.strip() for line in capsys.readouterr().err.split("\n") if line.strip()]
    assert "Computing features 50%, 05:00 left" in lines and len(lines) < 25


@pytest.mark.parametrize("mirror_swaps_classes", [False, True])
def test_mirror_images_are_used_only_where_they_keep_the_class(mirror_swaps_classes):
    labels = torch.arange(200) % 2
    signal = 3 * torch.eye(10)[torch.stack([labels, 1 - labels if mirror_swaps_classes else labels])]
    plain, mirrored = signal + torch.randn(2, 200, 10, generator=torch.Generator().manual_seed(0))
    assert mirroring_keeps_classes(plain, mirrored, labels) != mirror_swaps_classes
