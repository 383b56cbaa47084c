"""The substitute's recipe on an imitation of its data set, with a small network and made-up embeddings of the names."""

import csv
import json
from collections import Counter
from dataclasses import replace

import pytest
import torch
from helpers import CPU, FROZEN, ROOT, python, write_image
from safetensors.torch import load_file

import noisyzoo
from noisyzoo.checkpoints.catalogue import find_checkpoint
from noisyzoo.core.steps import QUIET
from noisyzoo.recipes import get_recipe
from noisyzoo.runs.stages import Stages
from recipes.clothing.dataset import MEASURED, SHARES, own_labels, read_photos, split_contributors
from recipes.clothing.figures import describe
from recipes.clothing.head import CLASSES, substitute, train_head
from recipes.clothing.names import PHRASES

pytestmark = pytest.mark.filterwarnings("ignore:.*no pretrained weights", "ignore:This substitute")
LABELS = ("T-Shirt", "Dress", "Blazer", "Outwear", "Not sure", "Shoes", "Hoodie")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    checkout, lines = tmp_path_factory.mktemp("clothing"), ["image,sender_id,label,kids"]
    for n in range(140):
        write_image(checkout / f"images/{n}.jpg", n)
        lines.append(f"{n},{n // 7},{LABELS[n % 7]},False")
    (checkout / "images.csv").write_text("\n".join(lines))
    return read_photos(checkout, QUIET)


def trained(photos, out, lr=1e-3):
    settings = get_recipe("foci", FROZEN | {"lr": lr, "noise_rate": 0.15, "epochs": 4}, num_classes=len(CLASSES))
    features = Stages(photos, settings, CPU, QUIET).features[photos.rows("train")]
    centre, names = features.mean(0), torch.randn(14, features.shape[1], generator=torch.Generator().manual_seed(0))
    names -= (names @ centre)[:, None] * centre / centre.square().sum()  # or one name would win for every photo
    results = train_head(photos, 1000 * names, settings, out, QUIET)
    return results, noisyzoo.create_model(out).get_classifier(), 1000 * names / features.norm(dim=1).mean()


def test_no_contributor_is_in_two_splits():
    senders = [str(sender) for sender in range(60) for _ in range(1 + sender**2 // 50)]
    splits = split_contributors(senders)
    assert len({*zip(senders, splits, strict=True)}) == 60
    assert {split: count / len(senders) for split, count in Counter(splits).items()} == pytest.approx(SHARES, abs=0.01)


def test_the_head_starts_from_the_names(photos, tmp_path):
    results, head, start = trained(photos, tmp_path, lr=1e-12)
    assert torch.allclose(head.weight, start, rtol=1e-4) and head.bias.abs().max() < 0.01
    assert results["test"]["zero_shot"] == results["test"]["trained"]
    assert sum(map(bool, results["model_labelled"].values())) > 3


def test_the_sets_own_labels_and_the_held_out_photos_teach_nothing(photos, tmp_path):
    _, head, start = trained(photos, tmp_path / "whole")
    other = replace(photos, labels=photos.labels.roll(1)).take(photos.rows("train", "val"))
    results, same, _ = trained(other, tmp_path / "other")
    assert torch.equal(head.weight, same.weight) and not torch.allclose(head.weight, start, rtol=1e-4)
    assert "validation" in results and "test" not in results


def test_the_run_folder_scores_its_figure_and_says_what_it_is(photos, tmp_path):
    results = trained(photos, tmp_path)[0]
    rows = list(csv.DictReader((tmp_path / "held_out.csv").read_text().splitlines()))
    assert "Shoes" not in own_labels(photos)
    assert Counter(row["label"] for row in rows) == dict.fromkeys(("T-Shirt", "Dress", "Suit", "Hoodie"), 5)
    assert {row["path"] for row in rows} < {str(photos.root / name) for name in photos.names[photos.rows("test")]}
    with pytest.warns(UserWarning, match="no table lists"):
        scores = noisyzoo.evaluate(tmp_path, data=tmp_path / "held_out.csv", quiet=True)
    assert scores.test_accuracy == results["test_accuracy"] == results["test"]["trained"]["accuracy"]
    assert scores.class_accuracy == results["test"]["trained"]["class_accuracy"] and scores.recorded_accuracy is None
    assert scores.substitute == substitute().notice and scores.substitute in (tmp_path / "README.md").read_text("utf-8")
    assert load_file(tmp_path / "learnt.safetensors")["sketches"].shape[0] == len(photos.rows("train"))


def test_the_bundled_head_and_its_card_are_this_recipes():
    record = find_checkpoint("foci_clothing1m.not_clothing1m_model_labelled")
    results = json.loads((ROOT / "recipes/results" / record.name / "results.json").read_text("utf-8"))
    assert tuple(PHRASES) == CLASSES and record.substitute == substitute().notice
    assert {*results["test"]["trained"]["class_accuracy"]} == {*MEASURED.values()}
    assert describe(results["test"], results["model_labelled"]) in (ROOT / "MODEL_CARD.md").read_text("utf-8")


def test_a_folder_that_is_no_checkout(tmp_path):
    done = python(ROOT / "recipes/clothing_substitute.py", tmp_path, cwd=tmp_path, PYTHONPATH="")
    assert done.returncode == 1 and "has no images.csv" in done.stderr and "Traceback" not in done.stderr
