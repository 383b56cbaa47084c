"""What earlier releases stored must keep opening. Never regenerate these fixtures."""

import json
import shutil

import numpy as np
import pytest
import timm
import torch
from helpers import ROOT
from safetensors.torch import save_file

import noisyzoo
from noisyzoo.checkpoints.card import model_card
from noisyzoo.checkpoints.format import read_config
from noisyzoo.core.files import sha256
from noisyzoo.runs.folder import STATE_VERSION, RunFolder

CHECKPOINT = ROOT / "tests/fixtures/checkpoint_v1"


def test_checkpoint_of_version_1():
    model = noisyzoo.create_model(CHECKPOINT)
    logits = model(torch.linspace(-2, 2, 192).view(1, 3, 8, 8))[0].tolist()
    assert logits == pytest.approx(json.loads((CHECKPOINT / "logits.json").read_text()), abs=1e-5)
    assert model.pretrained_cfg["label_names"] == list("0123456789") and not model.training


def test_weights_of_the_former_preact_resnet18_keep_their_predictions(tmp_path):
    """The logits are those that commit bcb385f gave for these weights, which are too large to keep."""
    expected = [-0.51223, 0.08997, -0.05183, 0.23703, -0.07478, 0.05541, -0.23339, -0.28733, -0.03864, -0.23159]
    model, draws = noisyzoo.create_model("preact_resnet18").eval(), np.random.RandomState(0)
    weights = {
        name: torch.tensor(draws.uniform(-1, 1, each.shape) * 1.7 / each[0].numel() ** 0.5).float()
        if each.ndim > 1
        else each
        for name, each in model.state_dict().items()
    } | {"fc.bias": torch.zeros(10)}
    image = torch.linspace(-2, 2, 192).view(1, 3, 8, 8)
    model.load_state_dict(weights)
    assert model(image)[0].tolist() != pytest.approx(expected, abs=0.01)

    del weights["raw_shortcut"]
    save_file(weights, tmp_path / "model.safetensors")
    former = {
        "architecture": "preact_resnet18",
        "model_args": {},
        "weights_sha256": sha256(tmp_path / "model.safetensors"),
    }
    (tmp_path / "config.json").write_text(json.dumps(read_config(CHECKPOINT) | former))
    ours, by_timm = noisyzoo.create_model(tmp_path), timm.create_model(f"local-dir:{tmp_path}", pretrained=True)
    model.load_state_dict(ours.state_dict())
    model.load_state_dict({"fc.bias": torch.zeros(10)}, strict=False)
    for each in (ours, by_timm.eval(), model):
        assert each(image)[0].tolist() == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("version", range(1, STATE_VERSION + 1))
def test_resume_state_of_each_version(version, tmp_path, cli):
    run = RunFolder(shutil.copytree(ROOT / f"tests/fixtures/stopped_run_v{version}", tmp_path / "run"))
    assert json.loads((run.state / "run.json").read_text())["format_version"] == version
    before = run.history()
    flags = ["--epochs", 4, "--subset", 128, "--set", "model.width=2", "--set", "precision=fp32", "--device", "cpu"]
    assert cli("train", "foci_digits", *flags, "--out", run.path, "--resume")[0] == 0
    assert len(before) == 2 and run.history()[:2] == before
    whole = CHECKPOINT if version == 1 else tmp_path / "whole"  # version 1 had other defaults
    assert version == 1 or cli("train", "foci_digits", *flags, "--out", whole)[0] == 0
    unbroken, resumed = (noisyzoo.create_model(folder).fc.weight for folder in (whole, run.path))
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=2e-3)


@pytest.mark.parametrize(
    "change", [{"architecture": "hf-hub:a/b"}, {"model_args": {"checkpoint_path": "x.pt"}}, {"num_classes": 3}]
)
def test_a_config_cannot_point_at_other_weights(change, tmp_path):
    folder = shutil.copytree(CHECKPOINT, tmp_path / "copy")
    (folder / "config.json").write_text(json.dumps(read_config(folder) | change))
    with pytest.raises(noisyzoo.NoisyzooError, match=r"elsewhere|does not hold"):
        noisyzoo.create_model(folder)


def test_a_new_head_drops_the_old_class_names():
    model = noisyzoo.create_model(CHECKPOINT, num_classes=3)
    assert model(torch.zeros(1, 3, 8, 8)).shape == (1, 3) and model.pretrained_cfg["label_names"] is None


def test_class_names_stay_text_in_the_card():
    from markdown_it import MarkdownIt

    names = ["<script>", "[a](b)", "`x`", "a\n# b", "*y*"]
    page = MarkdownIt().render(model_card(read_config(CHECKPOINT) | {"label_names": names}, {}))
    assert "<p>In order: &lt;script&gt;, [a](b), `x`, a\n# b, *y*</p>" in page
