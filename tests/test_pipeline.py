"""The safeguards that every command gets from sharing one pipeline."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from colour_photos import write_colour_photos
from helpers import ROOT, planned, write_image
from PIL import Image
from safetensors.torch import save

import noisyzoo
from noisyzoo import NoisyzooError
from noisyzoo.core.files import atomic_path
from noisyzoo.recipes import get_recipe

pytestmark = pytest.mark.filterwarnings("ignore")
SMALL = {"model": "small_cnn", "device": "cpu", "quiet": True}
QUICK = {"epochs": 1, "subset": 64, "device": "cpu", "quiet": True, "overrides": {"model.width": 4}}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root = write_colour_photos(tmp_path_factory.mktemp("photos"))
    (root / "test").rename(root / "val")
    return root


@pytest.fixture(scope="module")
def fitted(photos, tmp_path_factory):
    return noisyzoo.fit(photos, out=tmp_path_factory.mktemp("fitted"), **SMALL)


def fresh_photos(folder, count=4):
    rng = np.random.default_rng(99)
    for number in range(count):
        (folder / "blue").mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.normal((60, 60, 200), 20, (24, 40, 3)).clip(0, 255).astype("uint8")).save(
            folder / f"blue/new-{number}.png"
        )
    return folder


@pytest.mark.parametrize("record", ["learnt.safetensors", "labels.csv"])
def test_evaluate_counts_no_learnt_photo_and_no_copy_of_one(fitted, photos, tmp_path, record):
    run = shutil.copytree(fitted.folder, tmp_path / "run")
    if record == "labels.csv":  # all that an earlier release left
        (run / "learnt.safetensors").unlink()
    with pytest.raises(NoisyzooError, match="has learnt all 30"):
        noisyzoo.evaluate(run, data=photos)
    mixed = fresh_photos(tmp_path / "mixed")
    shutil.copy(photos / "val/blue/right-2.png", mixed / "blue/renamed.png")
    Image.open(photos / "train/blue/right-11.png").resize((80, 48), Image.Resampling.BICUBIC).save(
        mixed / "blue/larger.bmp"
    )
    found = noisyzoo.evaluate(run, data=pd.DataFrame({"path": [*mixed.glob("*/*")], "label": "blue"}))
    assert (found.images, found.learnt_images) == (4, 2)


def test_a_published_fit_is_private_and_knows_that_it_learnt_its_validation_photos(
    fitted, photos, hub, cli, digits_run
):
    for source, name, flags in [(fitted.folder, "a", []), (fitted.folder, "b", ["--public"]), (digits_run, "c", [])]:
        assert cli("publish", source, f"zoo/{name}", *flags)[0] == 0
    assert hub.private == {"zoo/a": True, "zoo/b": False, "zoo/c": False}
    assert "is public" in cli("publish", fitted.folder, "zoo/c")[2]
    assert json.loads(hub.repos["zoo/a"]["config.json"])["recipe"]["method"] == "fit"
    assert "learns the validation photos" in cli("evaluate", "hf-hub:zoo/a", "--data", photos)[2]
    assert "no record of its training photos" in cli("evaluate", "hf-hub:zoo/a", "--data", photos / "train")[1]


@pytest.mark.parametrize("protocol", ["frozen", "cosine"])
def test_copies_with_random_labels_teach_nothing_about_the_held_out_photos(protocol, tmp_path):
    for number in range(80):
        for size in (32, 48, 64):
            write_image(tmp_path / f"photos/{'ab'[number % 2]}/{number}-{size}.png", number, size)
    run = noisyzoo.train(
        "ce",
        data=tmp_path / "photos",
        out=tmp_path / "run",
        protocol=protocol,
        epochs=1,
        **SMALL,
        overrides={"image_size": 16},
    )
    trained = pd.Series([row["path"].partition("-")[0] for row in run.labels]).value_counts()
    assert set(trained) == {3} and len(trained) == 72


def test_train_flags_no_verified_label(photos, tmp_path):
    paths = sorted(photos.glob("train/*/*"))
    table = pd.DataFrame({"path": paths, "label": [path.parent.name for path in paths]})
    table["verified"] = [path.name in ("wrong-1.png", "wrong-2.png", "wrong-3.png") for path in paths]
    run = noisyzoo.train("gce", data=table, out=tmp_path, overrides={"image_size": 16, "lr": 0.03}, **SMALL)
    flagged = {row["path"].rpartition("/")[2] for row in run.labels if row["suspect"]}
    assert len(flagged) >= 5 and flagged <= {f"wrong-{n}.png" for n in (0, 4, 5, 6, 7, 8, 9)}


def test_a_backbone_that_learnt_the_photos_is_not_measured_on_them(photos, tmp_path):
    tuned = noisyzoo.fit(photos, out=tmp_path / "tuned", strategy="ce", epochs=1, image_size=16, **SMALL)
    again = noisyzoo.fit(photos, out=tmp_path / "again", **SMALL | {"model": tuned.folder})
    assert "holdout_accuracy" in tuned.results and "holdout_accuracy" not in again.results


def test_the_recorded_accuracy_is_the_saved_models_whatever_its_arguments(tmp_path):
    for pool in ("avg", "max"):
        overrides = {"image_size": 16, "model.global_pool": pool, "lr": 0.03}
        run = noisyzoo.train(
            "ce_digits", protocol="frozen", noise="none", epochs=3, out=tmp_path / pool, overrides=overrides, **SMALL
        )
        assert noisyzoo.evaluate(run.folder).test_accuracy == pytest.approx(run.test_accuracy, abs=2)


def test_a_finished_fit_stands_for_its_own_photos_alone(photos, tmp_path):
    data = shutil.copytree(photos / "val", tmp_path / "photos")
    first = noisyzoo.fit(data, out=tmp_path / "run", **SMALL)
    assert noisyzoo.fit(data, out=tmp_path / "run", resume=True, **SMALL) == first
    write_image(data / "blue/right-2.png", 0)
    with pytest.raises(NoisyzooError, match="have changed"):
        noisyzoo.fit(data, out=tmp_path / "run", resume=True, **SMALL)


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("fit", lambda **more: noisyzoo.fit(image_size=16, **more)),
        ("finetune", lambda **more: noisyzoo.fit(image_size=16, strategy="foci", overrides={"model.width": 2}, **more)),
        ("photos", lambda **more: noisyzoo.train("foci", overrides={"model.width": 2, "image_size": 16}, **more)),
    ],
)
def test_stopped_runs_of_state_version_2_go_on_with_their_own_photos(name, start, tmp_path):
    """`weights.json` has the classifier of the same run, made without a stop by the release that stopped this one."""
    data, stopped = write_colour_photos(tmp_path / "photos") / "train", ROOT / f"tests/fixtures/stopped_{name}_v2"
    (data / "blue/a-broken.png").touch()
    command = {"data": data, "out": shutil.copytree(stopped, tmp_path / "run"), "epochs": 3, "resume": True} | SMALL
    with pytest.raises(NoisyzooError, match="have changed"):
        start(**command)
    shutil.copy(data / "blue/right-11.png", data / "blue/copy.png")
    run = start(**command)
    assert (run.folder / "metrics.jsonl").read_text().startswith((stopped / "metrics.jsonl").read_text())
    expected = torch.tensor(json.loads((stopped / "weights.json").read_text()))
    assert (noisyzoo.create_model(run.folder).fc.weight - expected).norm() < 0.05 * expected.norm()


def test_a_run_folder_goes_before_a_name_but_not_in_torch_hub(digits_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = noisyzoo.create_model(digits_run).fc.weight
    for name in ("foci_digits", "gce_digits", "resnet18"):
        shutil.copytree(digits_run, name)
        assert torch.equal(noisyzoo.create_model(name).fc.weight, own)
    assert not torch.equal(torch.hub.load(str(ROOT), "foci_digits", source="local").fc.weight, own)


@pytest.mark.parametrize(
    ("register", "name"),
    [(noisyzoo.register_loss, "foci"), (noisyzoo.register_strategy, "gce"), (noisyzoo.register_loss, "gce")],
)
def test_a_plugin_cannot_take_a_name_of_ours(register, name):
    with pytest.raises(NoisyzooError, match=f"called '{name}' already"):
        register(name)(type("Mine", (noisyzoo.Loss,), {}))


def test_labels_from_a_file_have_no_rate_until_one_is_given(tmp_path):
    np.save(file := tmp_path / "labels.npy", np.arange(1347) % 10)
    with pytest.raises(NoisyzooError, match="--set noise_rate=R"):
        get_recipe("dividemix_digits", {"noise": str(file)})
    assert get_recipe("dividemix_digits", {"noise": str(file), "noise_rate": 0.4}).options["lambda_u"] == 25
    assert get_recipe("gce_digits", {"noise": str(file)}).noise_rate is None


def test_the_order_of_the_rows_does_not_choose_the_protocol():
    for rows, protocol in [(["foci", "gce"], "complementary"), (["auto", "foci", "ce"], "foci")]:
        for order in (rows, rows[::-1]):
            assert {each.protocol for each in planned([f"{row}_cifar10" for row in order])} == {protocol}


def test_a_second_comparison_keeps_the_firsts_tables(tmp_path):
    noisyzoo.compare("gce_digits", sweep={"q": [0.1, 0.9]}, out=tmp_path, **QUICK)
    first = {name: (tmp_path / name).read_bytes() for name in ("table.tex", "sweep.csv")}
    for _ in range(2):
        noisyzoo.compare("ce_digits", out=tmp_path, **QUICK)
    assert {name: (tmp_path / "earlier/1" / name).read_bytes() for name in first} == first
    assert not (tmp_path / "sweep.csv").exists() and not (tmp_path / "earlier/2").exists()


def test_a_finished_run_without_a_test_set_needs_no_checksum(photos, tmp_path):
    command = {"data": photos / "val", "out": tmp_path, "epochs": 1, "overrides": {"image_size": 16}} | SMALL
    first = noisyzoo.train("ce", **command)
    (tmp_path / "state/results.sha256").unlink()
    assert noisyzoo.train("ce", resume=True, **command).results == first.results and first.test_accuracy is None


def test_any_module_can_be_registered_saved_and_predicted_with(tmp_path, cli, monkeypatch):
    def flat(pretrained=False, num_classes=10, **_):
        return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(192, num_classes))

    monkeypatch.setitem(timm.models._registry._model_entrypoints, "flat", flat)
    write_image(tmp_path / "a.png", 0)
    for recipe, model in [("ce_digits", "flat"), ("elr_plus_digits", "flat"), ("elr_plus_digits", "small_cnn")]:
        run = noisyzoo.train(recipe, model=model, out=tmp_path / recipe / model, **QUICK | {"overrides": {}})
        status, output, _ = cli("predict", run.folder, tmp_path / "a.png", "--top", 2)
        assert status == 0 and len(output.splitlines()[1].split(",")) == 6


@pytest.mark.parametrize(
    ("status", "headers", "cause"), [(429, {"Retry-After": "300"}, "rate-limiting"), (None, {}, "connection")]
)
def test_a_backbones_download_fails_in_words_and_asks_for_its_pinned_revision(
    status, headers, cause, hub, photos, tmp_path
):
    hub.fail(".", status, headers)
    with pytest.raises(NoisyzooError, match=cause):
        noisyzoo.fit(photos / "val", out=tmp_path, quiet=True)
    assert [request.split("/")[-2] for request in hub.requests] == ["4610ca143709d58a633b6397a74412c2c3842454"]


def test_a_cached_backbone_needs_no_hub(hub):
    hub.repos["timm/test_vit.r160_in1k"] = {
        "model.safetensors": save((start := timm.create_model("test_vit")).state_dict())
    }
    for _ in range(2):
        assert torch.equal(noisyzoo.create_model("test_vit", pretrained=True).pos_embed, start.pos_embed)
        hub.fail(".", 429)


def test_two_writers_of_one_file_leave_one_whole(tmp_path):
    both = threading.Barrier(2, timeout=30)

    def write(letter):
        with atomic_path(tmp_path / "file") as partial, partial.open("w") as file:
            for _ in range(3):
                file.write(letter), file.flush(), both.wait()

    with ThreadPoolExecutor(2) as pool:
        [*pool.map(write, "ab")]
    assert [path.read_text() for path in tmp_path.iterdir()] in (["aaa"], ["bbb"])


def as_a_spreadsheet_saves(source, target):
    """Without a byte-order mark it assumes a code page, and whatever looks like a number becomes one."""
    encoding = "utf-8-sig" if source.read_bytes().startswith(b"\xef\xbb\xbf") else "cp1252"
    table = pd.read_csv(source, dtype=str, keep_default_na=False, encoding=encoding)
    table.map(lambda cell: f"{float(cell):g}" if cell.replace(".", "", 1).isdecimal() else cell).to_csv(
        target, index=False
    )


def test_the_labels_survive_a_spreadsheet_and_a_move(tmp_path):
    classes = ["007", "1.1", "1.10", "pantalón"]
    for number in range(24):
        write_image(
            tmp_path / "photos" / ("train" if number < 20 else "test") / classes[number % 4] / f"{number}.png", number
        )
    run = noisyzoo.fit(tmp_path / "photos", out=tmp_path / "run", image_size=8, **SMALL)
    assert sorted({row["given"] for row in run.labels}) == classes
    as_a_spreadsheet_saves(run.folder / "labels.csv", tmp_path / "edited.csv")
    write_image(tmp_path / "photos/train/new/1.png", 99)
    refit = noisyzoo.fit(tmp_path / "edited.csv", out=tmp_path / "refit", image_size=8, **SMALL)
    assert len(refit.test_labels) == 4
    assert {row["path"]: row["given"] for row in refit.labels} == {row["path"]: row["given"] for row in run.labels}
    assert "train/new/1.png" in (refit.folder / "notes.txt").read_text("utf-8")
    (run.folder / "test_labels.csv").unlink()
    with pytest.raises(NoisyzooError, match=r"test_labels\.csv"):
        noisyzoo.fit(tmp_path / "edited.csv", out=tmp_path / "third", **SMALL)
