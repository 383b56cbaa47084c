"""Publishing and loading, with the real client against the stand-in Hub."""

import json
import pickle
import shutil
import warnings

import pytest
import timm
import torch
from helpers import ROOT, python, write_clothing1m
from huggingface_hub import ModelCard, constants
from safetensors.torch import save

import noisyzoo
from noisyzoo import NoisyzooError
from noisyzoo.checkpoints.catalogue import BUNDLED, find_checkpoint
from noisyzoo.checkpoints.locate import locate
from noisyzoo.checkpoints.substitute import SubstituteWarning

IMAGES = torch.randn(2, 3, 8, 8)
FILES = ["README.md", "config.json", "curves.png", "metrics.jsonl", "model.safetensors", "results.json"]


@pytest.fixture
def published(hub, cli, digits_run):
    assert cli("publish", digits_run, "zoo/digits")[0] == 0
    return hub.repos["zoo/digits"]


def test_one_commit_that_loads_and_evaluates_alike(hub, published, cli, digits_run):
    assert [sorted(commit) for commit in hub.commits] == [FILES]
    assert not any(str(digits_run.parent).encode() in content for content in published.values())
    card, logged = ModelCard(published["README.md"].decode()), json.loads(published["results.json"])["test_accuracy"]
    assert card.data.eval_results[0].metric_value == round(logged, 2) and '"hf-hub:zoo/digits"' in card.text
    expected = noisyzoo.create_model(digits_run)(IMAGES)
    assert torch.equal(noisyzoo.create_model("hf-hub:zoo/digits")(IMAGES), expected)
    assert torch.equal(timm.create_model("hf-hub:zoo/digits", pretrained=True).eval()(IMAGES), expected)
    scores = json.loads(cli("evaluate", "hf-hub:zoo/digits", "--json")[1])
    assert scores["test_accuracy"] == scores["recorded_accuracy"] == logged


def test_clothing1m_from_its_substitute_to_published_without_a_change_of_code(hub, cli, tmp_path, monkeypatch):
    start = timm.create_model("resnet50")
    hub.repos["timm/resnet50.tv_in1k"] = {"model.safetensors": save(start.state_dict())}

    def load(**arguments):
        return torch.hub.load(str(ROOT), "foci_clothing1m", source="local", **arguments)

    model = load(pretrained=False)
    assert torch.equal(model.conv1.weight, start.conv1.weight) and model.fc.out_features == 14 and not model.training
    assert model.pretrained_cfg["label_names"][:2] == ["T-Shirt", "Shirt"]
    assert timm.data.resolve_data_config(model=model, use_test_size=True)["input_size"] == (3, 224, 224)
    assert locate("foci_clothing1m").parent == BUNDLED
    monkeypatch.setenv("NOISYZOO_HUB_ORG", "zoo")
    with pytest.raises(NoisyzooError, match="or it is private"):
        load()
    assert "or it is private" in cli("evaluate", "foci_clothing1m")[2]
    with pytest.raises(NoisyzooError, match="or it is private"):
        locate("foci_clothing1m")  # as --model does
    assert locate(find_checkpoint("foci_clothing1m").name).parent == BUNDLED

    keys, run = write_clothing1m(tmp_path / "data"), tmp_path / "run"
    small = ["--epochs", 2, "--set", "batch_size=14", "--set", "image_size=32", "--set", "resize=36"]
    flags = ["--data", tmp_path / "data", "--out", run, "--push-to-hub", "zoo/foci_clothing1m", "--private"]
    assert cli("train", "foci_clothing1m", *small, *flags)[0] == 0 and hub.private["zoo/foci_clothing1m"]
    assert not any(keys[0].encode() in content for content in hub.repos["zoo/foci_clothing1m"].values())
    images = torch.ones(1, 3, 32, 32)
    expected = load(checkpoint=run)(images)
    with warnings.catch_warnings(action="error", category=SubstituteWarning):
        assert torch.equal(load(pretrained=True)(images), expected) and torch.equal(load()(images), expected)
    scores = json.loads(cli("evaluate", "foci_clothing1m", "--data", tmp_path / "data", "--json")[1])
    assert scores["substitute"] is None and scores["recorded_accuracy"] == scores["test_accuracy"]

    script = "import timm, torch; m = timm.create_model('hf-hub:zoo/foci_clothing1m', pretrained=True).eval()"
    alone = python("-c", f"{script}; print(m(torch.ones(1, 3, 32, 32)).tolist())", PYTHONPATH="", cwd=tmp_path)
    assert json.loads(alone.stdout) == expected.tolist()


def test_a_glob_trains_and_publishes_what_is_not_done(hub, cli, tmp_path):
    command = ["train", "?ce_digits", "--epochs", 1, "--subset", 64, "--out", tmp_path / "runs", "--push-to-hub", "zoo"]
    assert cli(*command)[2].count("epoch 1/1") == 4
    assert sorted(hub.repos) == [f"zoo/{loss}_digits" for loss in ("gce", "nce", "rce", "sce")]
    status, _, errors = cli(*command)
    assert status == 0 and "epoch 1/1" not in errors


FAILURES = [
    (401, {}, "refused the token"),
    (429, {"Retry-After": "300"}, "rate-limiting"),
    (503, {}, "unavailable"),
    (None, {}, "connection"),
]


@pytest.mark.parametrize(
    ("status", "headers", "message"),
    [
        *FAILURES,
        (404, {"X-Error-Code": "RepoNotFound"}, "no repository"),
        (403, {"X-Error-Code": "GatedRepo"}, "gated"),
    ],
)
def test_download_failures_are_errors_unless_cached(status, headers, message, hub, published):
    hub.fail(".", status, headers)
    hub.requests.clear()
    with pytest.raises(NoisyzooError, match=message):
        noisyzoo.create_model("hf-hub:zoo/digits")
    assert len(hub.requests) == 1
    hub.failure = None
    expected = noisyzoo.create_model("hf-hub:zoo/digits")(IMAGES)
    hub.fail(".", status, headers)
    assert torch.equal(noisyzoo.create_model("hf-hub:zoo/digits")(IMAGES), expected)


def test_a_failed_lookup_never_falls_back_to_random_weights(hub, published, monkeypatch):
    monkeypatch.setenv("NOISYZOO_HUB_ORG", "zoo")
    hub.repos["zoo/gce_digits"] = published
    hub.fail("model.safetensors", 429, {"Retry-After": "300"})
    with pytest.raises(NoisyzooError, match="rate-limiting"):
        noisyzoo.create_model("gce_digits")


def test_offline_with_and_without_a_cache(hub, published, monkeypatch):
    noisyzoo.create_model("hf-hub:zoo/digits")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert noisyzoo.create_model("hf-hub:zoo/digits").num_classes == 10
    with pytest.raises(NoisyzooError, match="offline"):
        noisyzoo.create_model("hf-hub:zoo/other")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", lambda old: old[:-1] + bytes([old[-1] ^ 1]), "SHA-256"),
        ("model.safetensors", lambda old: pickle.dumps(print), "not a safetensors file"),
        ("model.safetensors", None, "Pickled weights are never loaded"),
        ("config.json", lambda old: old.replace(b'"format_version": 1', b'"format_version": 2'), "version 2.*Upgrade"),
        ("config.json", lambda old: old[:50], "damaged"),
    ],
)
def test_bad_files(name, change, message, published):
    old = published.pop(name)
    published[name if change else "pytorch_model.bin"] = change(old) if change else pickle.dumps(print)
    with pytest.raises(NoisyzooError, match=message):
        noisyzoo.create_model("hf-hub:zoo/digits")


@pytest.mark.parametrize(
    ("route", "status", "headers", "message"),
    [*(("/commit/", *failure) for failure in FAILURES), ("PUT", *FAILURES[1]), ("validate", 502, {}, "failed")],
)
def test_a_failed_upload_leaves_the_run_whole_and_says_how_to_retry(
    route, status, headers, message, hub, cli, digits_run, tmp_path
):
    run = shutil.copytree(digits_run, tmp_path / "my run")
    hub.fail(route, status, headers)
    code, _, errors = cli("publish", run, "zoo/digits")
    assert code == 1 and message in errors and errors.endswith(f"noisyzoo publish '{run}' zoo/digits\n")
    assert not hub.repos["zoo/digits"]
    hub.failure = None
    assert cli("publish", run, "zoo/digits")[0] == 0


def test_credentials_are_checked_before_training(hub, cli, tmp_path, monkeypatch):
    command = ["train", "foci_digits", "--out", tmp_path / "run", "--push-to-hub"]
    hub.repos["zoo/readable"], hub.private["zoo/readable"] = {}, False
    assert "is public" in cli(*command, "zoo/readable", "--private")[2]
    hub.fail("POST", 401)
    assert "refused the token" in cli(*command, "zoo/readable")[2]
    assert "ORG/NAME" in cli(*command, "zoo")[2]
    monkeypatch.delenv("HF_TOKEN")
    assert "needs a Hugging Face token" in cli(*command, "zoo/digits")[2]
    assert not (tmp_path / "run").exists()


def test_a_dry_run_contacts_nobody(hub, cli, digits_run):
    status, output, _ = cli("publish", digits_run, "zoo/digits", "--dry-run")
    assert status == 0 and all(name in output for name in FILES) and "labels.csv" not in output and not hub.requests
