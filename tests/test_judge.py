"""Groups, verified labels, people's kind of noise, and saying when the estimate cannot be trusted."""

import runpy
import sys

import numpy as np
import pytest
import torch
from clusters import clusters, corrupt
from colour_photos import COLOURS, write_colour_photos
from helpers import ROOT
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.metrics import cohen_kappa_score, f1_score, mutual_info_score

from noisyzoo import score_labels
from noisyzoo.scoring import leave_one_out
from noisyzoo.scoring.agreement import agreement, information
from noisyzoo.scoring.class_table import ClassTable
from noisyzoo.scoring.judge import LabelJudge

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("landmarks", [100, 8])
def test_closed_form_equals_refitting_without_the_group(landmarks, monkeypatch):
    monkeypatch.setattr(leave_one_out, "LANDMARKS", landmarks)
    features, labels = clusters([15, 15, 15])
    features, one_hot = torch.tensor(features).float(), np.eye(3)[labels]
    groups = torch.tensor([0] * 12 + [1, 2, 1, 2] + [*range(3, 32)])[torch.arange(45) * 7 % 45]
    regression, targets = leave_one_out.LeaveOneOut(features, groups), ClassTable.one_hot(torch.tensor(labels), 3)
    kernel, found = regression.kernel(features).double().numpy(), torch.zeros(45, 3)
    for rows, evidence in regression.evidence(targets, penalty=0.5):
        found[rows] = evidence
    for group in (0, 1, 2, 20):
        out = (groups == group).numpy()
        expected = Ridge(0.5).fit(kernel[~out], one_hot[~out]).predict(kernel[out]) - one_hot[~out].mean(0)
        np.testing.assert_allclose(found[out], expected, atol=2e-3)
    expected = Ridge(0.5).fit(kernel, one_hot).predict(regression.kernel(features + 0.3).numpy()) - one_hot.mean(0)
    np.testing.assert_allclose(regression.predictor(targets, 0.5)(features + 0.3), expected, atol=2e-3)


def test_statistics_match_scikit_learn():
    labels = torch.tensor(clusters([150, 40, 10])[1])
    predicted = torch.tensor(corrupt(labels.numpy(), 0.3))
    assert agreement(predicted, torch.rand(200), labels).kappa == pytest.approx(cohen_kappa_score(predicted, labels))
    assert information(predicted, labels) == pytest.approx(mutual_info_score(predicted, labels))


def test_many_frames_of_one_wrong_video_do_not_vouch_for_each_other():
    features, labels = clusters([100] * 3, width=100, distance=6)
    features[:25], labels[:25] = features[0] + 0.2 * features[200:225], 1
    assert not score_labels(labels, features=features, groups=np.arange(300)).suspect[:25].any()
    assert score_labels(labels, features=features).suspect[:25].all()
    assert score_labels(labels, features=features, groups=np.arange(300).clip(24)).suspect[:25].all()


def test_verified_labels_are_never_doubted_and_sharpen_the_rest():
    features, true = clusters([100] * 3, distance=3)
    labels, verified = corrupt(true, 0.45, pair=True), np.arange(300) % 3 == 0
    labels[verified] = true[verified]
    labels[0] = 2
    before, after = (score_labels(labels, features=features, verified=each) for each in (None, verified))
    assert before.suspect[0] and not after.score[verified].any()
    errors = [np.square(found.score - (labels != true))[~verified].mean() for found in (before, after)]
    assert errors[1] < errors[0]


def labelled_at_a_glance(features, share, careless):
    glanced = (softmax(0.8 * features[:, :4], 1).cumsum(1) < np.random.default_rng(2).random((1000, 1))).sum(1)
    return np.where(np.random.default_rng(3).random(1000) < share, glanced, careless)


@pytest.mark.parametrize("share", [0, 0.7])
def test_errors_on_look_alikes_are_counted_and_random_flips_are_not_inflated(share):
    features, true = clusters([250] * 4, distance=3.5, width=8)
    labels = labelled_at_a_glance(features, share, corrupt(true, 0.25))
    found, wrong = score_labels(labels, features=features), labels != true
    assert found.noise_rate == pytest.approx(wrong.mean(), abs=0.025) and not found.distrust
    assert found.noise_range[0] < wrong.mean() < found.noise_range[1]
    assert f1_score(wrong, found.suspect) > 0.93


def test_noise_that_mimics_overlapping_classes_is_counted():
    features, true = clusters([250] * 4, distance=3.5, width=8)
    labels = labelled_at_a_glance(features, 1, true)
    found = score_labels(labels, features=features)
    assert found.noise_rate == pytest.approx((labels != true).mean(), abs=0.025)
    assert found.noise_range[0] < (labels != true).mean() < found.noise_range[1]


@pytest.mark.parametrize("sizes", [[500, 25], [450, 150]])
@pytest.mark.parametrize("distance", [1.5, 2.8])
def test_two_unequal_classes_are_estimated_well_or_with_a_warning(sizes, distance):
    features, true = clusters(sizes, distance, width=64)
    labels = corrupt(true, 0.2)
    found = score_labels(labels, features=features)
    assert found.distrust or found.noise_rate == pytest.approx((labels != true).mean(), abs=0.05)


def test_a_class_that_is_mostly_scattered_is_found():
    features, true = clusters([100] * 10, distance=5.7, width=64)
    labels = true.copy()
    labels[20:100] = np.random.default_rng(0).integers(1, 10, 80)
    assert score_labels(labels, features=features).noise_rate == pytest.approx(0.08, abs=0.02)


def test_a_rare_class_does_not_swallow_the_tail_of_a_common_one():
    features, labels = clusters([980, 20], distance=2.1, width=8)
    assert score_labels(labels, features=features).suspect.sum() <= 15


def test_other_samples_are_judged_with_their_own_noise():
    features, true = clusters([150] * 3, distance=3.5)
    features, true, test = torch.tensor(features).float(), torch.tensor(true), torch.arange(450) % 3 == 0
    judge = LabelJudge(2 * torch.tensor(corrupt(true[~test].numpy(), 0.3)), 6, features=features[~test])
    labels = 2 * true[test]
    assert (judge.judge_others(features[test], labels).doubts(labels) > 0.5).sum() <= 1
    labels[:10], labels[-1] = 4, 5  # class 5 was never learnt
    found = judge.judge_others(features[test], labels)
    assert (found.doubts(labels)[:10] > 0.5).sum() >= 8 and found.doubts(labels)[-1] == 0
    assert (found.prior.best() == 2 * true[test]).float().mean() > 0.95


def test_the_benchmark_scores_both_sides(tmp_path, monkeypatch, capsys):
    pytest.importorskip("cleanlab")
    photos, names = write_colour_photos(tmp_path / "colours"), [*COLOURS]
    rows = [f"{p.relative_to(photos)},{names[int(p.stem.split('-')[1]) % 3]}" for p in photos.glob("train/*/*")]
    (tmp_path / "colours.truth.csv").write_text("\n".join(["path,true", *rows]))
    monkeypatch.setattr(sys, "argv", ["", str(photos), "--model", "small_cnn", "--device", "cpu"])
    runpy.run_path(str(ROOT / "benchmarks" / "label_errors.py"), run_name="__main__")
    given, restored = ([cell.strip() for cell in row.split("|")] for row in capsys.readouterr().out.splitlines()[-2:])
    assert given[2:4] == ["120", "8.3%"] and given[6:9] == ["8.3%", "1.000", "1.000"] and float(given[12]) > 0.9
    assert restored[3] == restored[6] == "0.0%"
