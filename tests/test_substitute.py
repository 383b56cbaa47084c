"""What stands behind `foci_clothing1m` says what it is, wherever a user meets it."""

import json
import shutil

import pytest
import timm
import torch
from helpers import ROOT, write_clothing1m
from safetensors.torch import load_file, save

import noisyzoo
from noisyzoo.checkpoints import backbones
from noisyzoo.checkpoints.catalogue import BUNDLED, find_checkpoint
from noisyzoo.checkpoints.format import read_config
from noisyzoo.checkpoints.substitute import SubstituteWarning
from noisyzoo.recipes.hub_entries import entry_points

RECORD = find_checkpoint("foci_clothing1m")
FOLDER = BUNDLED / RECORD.name


def says_it_all(text):
    return all(each in text for each in ("not trained on Clothing1M", "model-labelled", "73.78 is not its figure"))


@pytest.fixture
def shallow_tower(monkeypatch):
    """One random block stands in for SigLIP, under the real head."""
    monkeypatch.setattr(
        "noisyzoo.checkpoints.format.pretrained_network",
        lambda name, _, **arguments: timm.create_model(name, depth=1, **arguments),
    )


@pytest.mark.parametrize("arguments", [{}, {"pretrained": True}, {"checkpoint": FOLDER}])
def test_it_loads_with_one_warning(arguments, shallow_tower):
    with pytest.warns(SubstituteWarning) as caught:
        model = torch.hub.load(str(ROOT), "foci_clothing1m", source="local", **arguments)
    assert len(caught) == 1 and says_it_all(str(caught[0].message)) and says_it_all(model.pretrained_cfg["description"])
    assert torch.equal(model.head.weight, load_file(FOLDER / "model.safetensors")["head.weight"])
    assert model.pretrained_cfg["label_names"][:2] == ["T-Shirt", "Shirt"] and model.num_classes == 14


def test_its_descriptions(cli):
    entries = entry_points()
    assert "not_clothing1m" in RECORD.tag and "model_labelled" in RECORD.tag and RECORD.paper_accuracy is None
    assert RECORD.substitute == read_config(FOLDER)["substitute"]["notice"]
    assert says_it_all(entries[RECORD.recipe].__doc__) and says_it_all(entries[RECORD.name].__doc__)
    assert says_it_all(cli("list", "checkpoints", "foci_clothing1m")[1])
    assert says_it_all((ROOT / "MODEL_CARD.md").read_text("utf-8"))


def test_evaluate_never_gives_its_figure_for_clothing1m(shallow_tower, cli, tmp_path):
    write_clothing1m(tmp_path)
    with pytest.warns(SubstituteWarning):
        status, output, _ = cli("evaluate", "foci_clothing1m", "--data", tmp_path)
        scores = json.loads(cli("evaluate", "foci_clothing1m", "--data", tmp_path, "--json")[1])
        without_data = cli("evaluate", "foci_clothing1m")
    assert status == 0 and says_it_all(output) and "of 14 images" in output and "recorded" not in output
    assert scores["recorded_accuracy"] is None and says_it_all(scores["substitute"])
    assert without_data[:2] == (1, "") and "Request it" in without_data[2]


def test_a_damaged_notice_is_refused(tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "copy")
    (folder / "config.json").write_text(json.dumps(read_config(FOLDER) | {"substitute": {"notice": 1}}))
    with pytest.raises(noisyzoo.NoisyzooError, match="damaged"):
        noisyzoo.create_model(folder)


@pytest.mark.filterwarnings("ignore:This substitute")
def test_its_backbone_is_pinned_and_checked(hub, monkeypatch):
    with pytest.raises(noisyzoo.NoisyzooError, match=r"open_clip_model\.safetensors --revision [0-9a-f]{40}"):
        noisyzoo.create_model("foci_clothing1m")
    hub.repos["timm/ViT-B-16-SigLIP"] = {"open_clip_model.safetensors": save({"other": torch.zeros(1)})}
    monkeypatch.setitem(backbones.REVISIONS, "timm/ViT-B-16-SigLIP", hub.head("timm/ViT-B-16-SigLIP"))
    with pytest.raises(noisyzoo.NoisyzooError, match="SHA-256 differs"):
        noisyzoo.create_model("foci_clothing1m")
