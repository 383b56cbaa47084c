import numpy as np
import pandas as pd
import pytest
import torch
from clusters import clusters, corrupt
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import cross_val_predict

from noisyzoo import NoisyzooError, score_labels
from noisyzoo.scoring import class_table, leave_one_out


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pair", [False, True])
def test_finds_wrong_labels_and_their_rate(pair):
    features, true = clusters([80] * 5)
    labels = corrupt(true, 0.3, pair)
    found, wrong = score_labels(labels, features=features), labels != true
    assert f1_score(wrong, found.suspect) > 0.9
    assert (found.suggested == true).mean() > 0.95
    assert found.noise_rate == pytest.approx(wrong.mean(), abs=0.04)
    assert found.class_noise_rates == pytest.approx({c: wrong[labels == c].mean() for c in range(5)}, abs=0.1)


def test_scores_match_the_exact_posterior_of_a_known_process():
    features, true = clusters([1000] * 3, distance=2.0, width=3)
    labels, confusions = corrupt(true, 0.3), 0.55 * np.eye(3) + 0.15
    likelihood = np.exp(2.0 * features)
    joint = likelihood * confusions[:, labels].T
    exact = 1 - joint[np.arange(3000), labels] / joint.sum(1)
    underconfident = likelihood**0.4 / (likelihood**0.4).sum(1, keepdims=True)
    assert np.abs(score_labels(labels, probabilities=underconfident).score - exact).mean() < 0.04


def test_probabilities_from_cross_validation_with_string_labels():
    features, true = clusters([80] * 4)
    names = np.array(["007", "=1+1", "NA", "cat"])
    labels = names[corrupt(true, 0.25)]
    probabilities = cross_val_predict(LogisticRegression(C=0.01), features, labels, method="predict_proba")
    found = score_labels(labels.astype(object), probabilities=probabilities)
    assert (found.suggested == names[true]).mean() > 0.93
    assert list(found.class_noise_rates) == names.tolist()


@pytest.mark.parametrize("sizes", [[80] * 5, [240, 80], [150, 150, 8], [95, 5]])
def test_correct_labels_are_left_alone(sizes):
    features, true = clusters(sizes, distance=2.5)
    found = score_labels(true, features=features)
    assert found.suspect.mean() < 0.05
    assert found.suspect[true == len(sizes) - 1].mean() <= 0.25


def test_two_classes_at_three_to_one():
    features, true = clusters([300, 100])
    labels = corrupt(true, 0.2)
    assert f1_score(labels != true, score_labels(labels, features=features).suspect) > 0.85


def test_weak_features_come_with_a_warning():
    features, true = clusters([40] * 10, distance=0.7)
    with pytest.warns(UserWarning, match="hard to tell apart"):
        score_labels(true, features=features)


def test_the_estimate_after_a_review_comes_with_a_warning():
    features, true = clusters([80] * 5)
    labels = corrupt(true, 0.3)
    reviewed = score_labels(labels, features=features).suspect
    with pytest.warns(UserWarning, match="leaves those that it believes"):
        found = score_labels(np.where(reviewed, true, labels), features=features, verified=reviewed)
    assert not found.suspect[reviewed].any()


def test_a_tiny_class_ranks_high_but_is_not_flagged():
    features, labels = clusters([50, 50])
    labels[0] = 2
    found = score_labels(labels, features=features)
    assert not found.suspect[0]
    assert found.score[0] > np.median(found.score)


def test_copies_of_a_wrong_sample_do_not_vouch_for_each_other():
    features, labels = clusters([60] * 3, width=200, distance=8)
    features[:5], labels[:5] = features[0], 1
    assert score_labels(labels, features=features).suspect[:5].all()


def test_the_approximations_for_large_sets_keep_the_ranking(monkeypatch):
    features, true = clusters([20] * 24, distance=6)
    labels = corrupt(true, 0.2)
    exact = score_labels(labels, features=features)
    monkeypatch.setattr(class_table, "TABLE_CELLS", 1)
    monkeypatch.setattr(leave_one_out, "LANDMARKS", 100)
    approximate = score_labels(labels, features=features)
    assert average_precision_score(labels != true, approximate.score) > 0.97
    assert (approximate.suspect == exact.suspect).mean() > 0.97


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(
    labels=st.lists(st.integers(0, 4), min_size=2, max_size=30).filter(lambda labels: len(set(labels)) > 1),
    scale=st.sampled_from([0.0, 1e-8, 1.0, 1e8]),
    width=st.sampled_from([1, 5]),
    as_probabilities=st.booleans(),
)
def test_any_input_gives_consistent_probabilities(labels, scale, width, as_probabilities):
    values = scale * torch.randn(len(labels), 5, generator=torch.Generator().manual_seed(0))
    evidence = {"probabilities": values.softmax(1)} if as_probabilities else {"features": values[:, :width]}
    found = score_labels(labels, **evidence)
    assert ((found.score >= 0) & (found.score <= 1)).all()
    assert (found.suspect == (found.score > 0.5)).all()
    assert (found.suspect == (found.suggested != labels)).all()
    assert 0 <= found.noise_range[0] <= found.noise_rate <= found.noise_range[1] <= 1
    assert set(found.suggested) <= set(labels)


@pytest.mark.parametrize(
    ("labels", "arrays", "cause"),
    [
        ([0, 1], {}, "either features"),
        ([0, 0], {"features": np.eye(2)}, "two different labels"),
        ([0, 1, 1], {"features": np.eye(2)}, "each of the 3 labels"),
        ([0, 1], {"features": [[0], [np.nan]]}, "Row 1 of features"),
        ([0, np.nan], {"features": np.eye(2)}, r"labels\[1\] is nan"),
        (["a", None], {"features": np.eye(2)}, r"labels\[1\] is None"),
        (["a", np.nan], {"features": np.eye(2)}, r"labels\[1\] is nan"),
        (["a", " "], {"features": np.eye(2)}, r"labels\[1\] is ' '"),
        ([1, "1"], {"features": np.eye(2)}, "mixes numbers and texts"),
        ([0, 1], {"features": np.eye(2), "verified": [1]}, "verified must hold"),
        ([0, 1], {"probabilities": np.eye(2), "groups": [0, 0]}, "groups needs features"),
        (np.eye(2), {"features": np.eye(2)}, "one label a sample"),
        ([0, 1], {"probabilities": [[2, -1], [0, 1]]}, "apply softmax"),
        (["a", "b"], {"probabilities": np.eye(3)[:2]}, "3 columns"),
        (range(20_001), {"features": np.eye(2)}, "limit is 20,000"),
    ],
)
def test_bad_input_names_its_cause(labels, arrays, cause):
    with pytest.raises(NoisyzooError, match=cause):
        score_labels(labels, **arrays)


def test_a_table_of_probabilities_is_read_by_its_column_names():
    true, names = np.arange(90) % 3, np.array(["ant", "bee", "cow"])
    table = pd.DataFrame(0.05 + 0.85 * np.eye(3)[true], columns=names)[["cow", "ant", "bee"]]
    given = names[np.where(np.arange(90) < 9, (true + 1) % 3, true)]
    assert np.flatnonzero(score_labels(given, probabilities=table).suspect).tolist() == [*range(9)]
    with pytest.raises(NoisyzooError, match="no column named 'ant'"):
        score_labels(given, probabilities=table.add_prefix("p_"))
