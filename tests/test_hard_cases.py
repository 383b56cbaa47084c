"""Where a judge is tempted to be confidently wrong, and what it learns from a review or a second backbone."""

import runpy
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from clusters import clusters, corrupt
from colour_photos import write_colour_photos
from helpers import ROOT
from PIL import Image
from scipy.special import softmax
from sklearn.metrics import average_precision_score

import noisyzoo
from noisyzoo import score_labels
from noisyzoo.data.photos import Photos
from noisyzoo.recipes import fit as recipe
from noisyzoo.runs.folds import deal_folds
from noisyzoo.runs.judging import Evidence, joining_helps, judge_rows
from noisyzoo.runs.second_audit import tuned_share
from noisyzoo.scoring.recalibration import recalibrated

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def photos_of(labels, **columns):
    return Photos.of(
        "abcdefghij"[: labels.max() + 1], torch.zeros(len(labels), 1), labels, ["train"] * len(labels), **columns
    )


def test_constant_features_say_that_they_cannot_tell():
    found = score_labels(corrupt(np.arange(300) % 3, 0.3), features=np.ones((300, 4)))
    assert (found.trusted, found.noise_range, found.suspect.sum(), found.inseparable) == (False, (0, 1), 0, ())


@pytest.mark.parametrize("sizes", [[60] * 10, [300, 300, 300, 17, 17]])
@pytest.mark.parametrize("distance", [1, 1.5, 2, 2.5])
def test_weak_features_leave_clean_labels_alone(sizes, distance):
    features, labels = clusters(sizes, distance)
    found = score_labels(labels, features=features)
    assert found.suspect.mean() <= 0.025 and found.noise_range[0] == 0


@pytest.mark.parametrize("seed", range(3))
def test_features_of_pure_noise_earn_no_trust(seed):
    random = np.random.default_rng(seed)
    found = score_labels(random.integers(0, 2, 200), features=random.normal(size=(200, 384)))
    assert (found.trusted, found.noise_range) == (False, (0, 1))


@pytest.mark.parametrize(
    ("sizes", "distance", "rate"), [([50, 50], 8, 0.35), ([200, 200], 8, 0.42), ([300, 30], 3, 0.2)]
)
def test_two_classes_under_heavy_noise_keep_their_ranking(sizes, distance, rate):
    features, true = clusters(sizes, distance)
    labels = corrupt(true, rate)
    assert average_precision_score(labels != true, score_labels(labels, features=features).score) > 0.8


def test_a_review_earns_the_judge_trust():
    features, true = clusters([100, 100], distance=8)
    first, verified = corrupt(true, 0.47), np.arange(200) % 10 > 0
    labels = np.where(verified, true, first)
    assert (score_labels(labels, features=features, verified=verified, first_labels=first).suggested == true).all()


def test_a_judge_without_trust_still_ranks_and_teaches_the_given_labels():
    features, true = clusters([60] * 10, distance=1.5)
    labels = corrupt(true, 0.1)
    found = judge_rows(photos_of(labels), Evidence(torch.tensor(features).float()), np.arange(600))
    assert found.verdict.unable and not found.verdict.suspect.any()
    assert (found.lesson.dense(slice(None)).numpy() == np.eye(10)[labels]).all()
    assert (labels != true)[found.verdict.scores.topk(60).indices].mean() > 0.2


@pytest.mark.parametrize("moved", [63, 70])
def test_a_class_under_another_label_is_a_finding(moved):
    features, true = clusters([70, 110, 100, 100, 100, 100, 100], distance=7)
    labels = np.where(np.arange(680) < moved, 1, true)
    found = score_labels(labels, features=features)
    assert not found.suspect[moved:].any() and found.noise_range[0] <= moved / 680 <= found.noise_range[1]
    assert {*found.score.argsort()[-70:]} >= {*range(moved)}
    assert [*found.two_kinds] == [1] and {*found.two_kinds[1], *np.flatnonzero(found.suspect)} == {*range(moved)}
    assert not score_labels(labels, features=features, verified=np.arange(680) < 3).two_kinds


def test_a_division_that_all_classes_share_is_no_finding():
    features, labels = clusters([100] * 3, distance=6)
    features[::2, -1] += 12
    assert not score_labels(labels, features=features).two_kinds


@pytest.mark.parametrize("renamed", [12, 30])
def test_one_class_under_two_names_is_named_and_is_no_noise(renamed):
    features, true = clusters([60, 60, 60], distance=7)
    labels = np.array(["t-shirt", "hat", "shoes"])[true]
    labels[:renamed] = "tee"
    found = score_labels(labels, features=features)
    assert (found.inseparable, found.suspect.sum()) == ((("t-shirt", "tee"),), 0) and found.noise_rate < 0.02


@pytest.mark.parametrize(("copies", "jitter"), [(11, 0), (40, 0), (11, 0.05)])
def test_copied_rows_do_not_switch_the_judge_off(copies, jitter):
    features, true = clusters([40] * 3, distance=6)
    labels, rows = corrupt(true, 0.2), np.arange(120).repeat(copies)
    features = features[rows] + jitter * np.random.default_rng(5).normal(size=(len(rows), 24))
    assert (score_labels(labels[rows], features=features).suspect == (labels != true)[rows]).mean() > 0.98


def test_the_scores_of_the_rest_still_add_up_after_reviews():
    features, true = clusters([500] * 4, distance=2.5, width=8)
    first = corrupt(true, 0.3)
    labels, verified = first.copy(), np.zeros(2000, bool)
    for count in (500, 100, 100):
        found = score_labels(labels, features=features, verified=verified, first_labels=first)
        assert found.score.sum() == pytest.approx((labels != true).sum(), rel=0.35)
        asked = found.score.argsort()[-count:]
        labels[asked], verified[asked] = true[asked], True
    with pytest.raises(noisyzoo.NoisyzooError, match="first_labels must hold"):
        score_labels(labels, features=features, first_labels=first.astype(str))


def test_a_review_shows_how_many_believed_labels_are_wrong():
    scores, random = torch.linspace(-9, 5, 4000).double().sigmoid(), torch.Generator().manual_seed(0)
    real = (0.7 * scores.logit() + 0.6).sigmoid()
    found = recalibrated(scores, torch.arange(4000) >= 2000, torch.rand(4000, generator=random) < real)
    assert float(found[:2000].sum()) == pytest.approx(float(real[:2000].sum()), rel=0.2)
    only_errors = torch.arange(4000) % 40 == 0
    found = recalibrated(scores, only_errors, only_errors)
    assert found.max() <= 0.5 and (found.diff() >= 0).all()


def views(*pairs):
    return Evidence.joining({str(at): torch.tensor(each).float() for at, each in enumerate(pairs)})


def test_a_second_backbone_joins_only_where_it_helps():
    features, true = clusters([250] * 4, distance=3.5, width=8)
    noise, flipped = np.random.default_rng(4).normal(size=(1000, 40)), photos_of(corrupt(true, 0.2))
    half_blind = features[:, 2:]
    assert joining_helps(flipped, views(half_blind), views(half_blind, 1000 * features[:, :2]))
    assert not joining_helps(flipped, views(features), views(features, noise))
    glanced = (softmax(0.8 * features[:, :4], 1).cumsum(1) < np.random.default_rng(2).random((1000, 1))).sum(1)
    blurred = features + 0.3 * noise[:, :8]
    assert not joining_helps(photos_of(glanced), views(blurred), views(blurred, features))


def test_fit_asks_the_second_backbone_unless_a_model_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "HEAD", replace(recipe.HEAD, model="small_cnn", pretrained=False))
    monkeypatch.setattr(recipe, "USUAL_SIZE", 32)
    monkeypatch.setattr("noisyzoo.runs.stages.SECOND_OPINION", "densenet25")
    monkeypatch.setattr("noisyzoo.runs.stages.joining_helps", lambda *_: True)
    photos = write_colour_photos(tmp_path / "photos")
    both = noisyzoo.fit(photos, out=tmp_path / "both", quiet=True)
    assert (both.results["judged_by"], both.results["suspects"]) == (["small_cnn", "densenet25"], 10)
    assert noisyzoo.evaluate(both.folder, data=photos, quiet=True).test_accuracy == both.test_accuracy == 100
    assert noisyzoo.fit(photos, out=tmp_path / "one", model="small_cnn", quiet=True).results["judged_by"] == [
        "small_cnn"
    ]


def test_folds_keep_copies_together_and_classes_even():
    labels, groups = np.arange(180) // 60, np.arange(180) // 2
    folds = deal_folds(photos_of(labels, groups=groups), np.arange(180), seed=0)
    assert (folds[::2] == folds[1::2]).all() and np.bincount(3 * labels + folds - 1).tolist() == [20] * 9


def test_fine_tuned_networks_judge_only_where_they_are_clearly_better():
    labels, generator = torch.arange(600) % 3, torch.Generator().manual_seed(0)
    weak, strong = (each * torch.eye(3)[labels] + torch.randn(600, 3, generator=generator) for each in (0.5, 5))
    assert tuned_share(weak, strong, labels) >= 0.5 and tuned_share(strong, weak, labels) == 0


def test_the_second_audit_never_sees_a_test_label(tmp_path, monkeypatch):
    monkeypatch.setattr("noisyzoo.runs.second_audit.tuned_share", lambda *_: 0.25)
    photos, flags = write_colour_photos(tmp_path / "photos"), {"strategy": "ce", "epochs": 1, "model": "small_cnn"}
    shutil.copytree(photos / "test", photos / "val")
    for path in photos.glob("val/*/*"):
        Image.open(path).effect_spread(9).save(path)
    first = noisyzoo.fit(photos, out=tmp_path / "first", overrides={"model.width": 2}, quiet=True, **flags)
    for path in sorted(photos.glob("test/blue/*"))[1:]:
        path.rename(photos / "test/=1+1" / path.name)
    second = noisyzoo.fit(photos, out=tmp_path / "second", overrides={"model.width": 2}, quiet=True, **flags)
    assert first.results["judged_by"] == ["small_cnn", "fine-tuned networks"]
    assert [row["score"] for row in first.labels] == pytest.approx([row["score"] for row in second.labels], abs=1e-4)


def test_the_benchmark_of_hard_cases_counts_its_trials(monkeypatch, capsys):
    pytest.importorskip("cleanlab")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.setattr(sys, "argv", ["", "--seeds", "1"])
    runpy.run_path(str(ROOT / "benchmarks" / "hard_cases.py"), run_name="__main__")
    total = [cell.strip() for cell in capsys.readouterr().out.splitlines()[-1].split("|")]
    assert total[1] == "All 13 trials" and float(total[3].rstrip("%")) > 75
