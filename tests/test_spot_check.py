import json
import shutil
import subprocess
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import gamma

from noisyzoo import NoisyzooError, score_labels, spot_check
from noisyzoo.data.photos import Photos
from noisyzoo.review.spot_results import corrected_accuracy
from noisyzoo.scoring.spot_check import SpotCheck, accuracy_change


def test_the_estimate_is_the_weighted_count_with_its_gamma_interval():
    weights = np.array([1, 0.5, 0.25, *[0.5] * 96, 0.2])
    check = SpotCheck(np.linspace(0, 1, 100), np.zeros(100, bool), weights, np.arange(1, 101) / 10)
    found = check.estimate([False, True, True])  # the next key is 0.4, so their chances are 0.2 and 0.1
    mean, variance, extra = 4 + 9, 4 * 5 + 9 * 10, 1 / 0.08 - 1
    low = gamma.ppf(0.05, mean**2 / variance, scale=variance / mean)
    mean, variance = mean + extra, variance + extra * (extra + 1)
    high = gamma.ppf(0.95, mean**2 / variance, scale=variance / mean)
    assert astuple(found)[:6] == (pytest.approx(13), int(low), int(high) + 1, 97, 3, 2)
    assert check.estimate({0: False, 1: True, 2: True, 50: True}).left == pytest.approx(13)
    assert check.estimate([True] * 100).high == 0


@pytest.mark.parametrize("model", ["right", "blind", "reversed"])
@pytest.mark.parametrize("reviewed_after", [0, 200])
def test_the_interval_holds_whatever_the_model_believes(model, reviewed_after):
    random = np.random.default_rng(0)
    risk = np.sort(random.beta(0.3, 3, 800))[::-1]
    wrong, scores = random.random(800) < risk, {"right": risk, "blind": risk / 1e4, "reversed": risk[::-1]}[model]
    top, errors, held = np.argsort(-scores)[:reviewed_after], [], []
    for seed in range(200):
        check = spot_check(scores, seed=seed)
        answered = np.union1d(check.order[:100], top)
        found, left = check.estimate({row: wrong[row] for row in answered}), np.delete(wrong, answered).sum()
        errors.append(found.left - left)
        held.append(found.low <= left <= found.high)
    assert np.mean(held) >= 0.88 and abs(np.mean(errors)) < 3 * np.std(errors) / 200**0.5


@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_answers_that_it_asks_for_halve_the_interval(noise):
    random, ratios = np.random.default_rng(0), []
    scores, wrong = random.beta(0.3, 3, 3000), random.random(3000) < noise
    for seed in range(40):
        check = spot_check(scores, seed=seed)
        first = check.estimate(wrong[check.order[:100]])
        second = check.estimate(wrong[check.order[: 100 + first.answers_to_halve]])
        ratios.append((second.high - second.low) / (first.high - first.low))
    assert np.median(ratios) == pytest.approx(0.5, abs=0.05)


def test_it_takes_a_runs_labels_or_label_scores_and_draws_anew_for_new_scores():
    rows = [{"score": n / 50, "verified": n < 10} for n in range(50)]
    assert sorted(spot_check(rows).order) == [*range(10, 50)]
    assert (spot_check(rows).order == spot_check(rows).order).all()
    assert (spot_check(rows).order != spot_check([{**rows[0], "score": 0.5}, *rows[1:]]).order).any()
    found = score_labels([0, 1] * 20, probabilities=np.tile([[0.9, 0.1], [0.2, 0.8]], (20, 1)))
    assert (spot_check(found, seed=1).order == spot_check(torch.tensor(found.score), seed=1).order).all()


@pytest.mark.parametrize(
    ("scores", "options", "answers", "message"),
    [
        *((scores, {}, [], "from 0 to 1") for scores in ([], [2], [np.nan], [[0.5]], "ab", None, [{"path": "a"}])),
        ([0.5], {"verified": [1, 0]}, [], "2 entries for 1"),
        ([0.5], {"verified": ["yes"]}, [], "True or False"),
        ([0.5], {"seed": -1}, [], "seed must be"),
        ([0.5], {}, [True, True], "2 answers"),
        ([0.5], {}, {-1: True}, "indices from 0 to 0"),
        ([0.5], {}, {0: "cat"}, "True or False"),
    ],
)
def test_bad_input_is_named(scores, options, answers, message):
    with pytest.raises(NoisyzooError, match=message):
        spot_check(scores, **options).estimate(answers)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_page_calculates_as_python_does():
    random, cases, expected = np.random.default_rng(0), [], []
    for seed in range(150):
        count = int(random.choice([1, 5, 60, 1500]))
        scores, verified = np.sort(random.beta(0.3, 1, count))[::-1], random.random(count) < 0.2
        check, wrong = spot_check(scores, verified=verified, seed=seed), random.random(count) < random.random() ** 3
        answered = (np.arange(count) < random.integers(count + 1) * (seed % 2)) | (random.random(count) < 0.05)
        answered[check.order[: random.integers(count + 1)]] = True
        expected.append(astuple(check.estimate({row: wrong[row] for row in np.flatnonzero(answered)})))
        said = np.select([verified, ~answered, wrong], ["known", "open", "wrong"], "right")
        draw = {"keys": check.keys.tolist(), "weights": check.weights.tolist()}
        cases.append([draw, check.keys.argsort(kind="stable").tolist(), said.tolist()])
    survey = (Path(__file__).parents[1] / "noisyzoo/review/script/survey.js").as_uri()
    script = f"""import {{ readFileSync }} from "node:fs"; import {{ Survey }} from "{survey}";
        console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(([draw, order, said]) =>
            Object.values(new Survey(draw, order, [...said.keys()], (photo) => said[photo]).estimate))));"""
    found = subprocess.check_output(["node", "--input-type=module", "--eval", script], input=json.dumps(cases).encode())
    np.testing.assert_allclose(json.loads(found), expected, atol=1e-8)


def test_the_corrected_accuracy_holds_the_true_one():
    random, errors, held = np.random.default_rng(0), [], []
    true = random.integers(4, size=600)
    given, predicted = (np.where(random.random(600) < 0.2, random.integers(4, size=600), true) for _ in range(2))
    change = (predicted == true).astype(int) - (predicted == given)
    for seed in range(200):
        check = spot_check(np.where(given == predicted, 0.01, 0.6), seed=seed)
        asked, rest = np.split(check.order, [100])
        chances, found = np.minimum(1, check.weights * check.keys[rest[0]]), asked[(given != true)[asked]]
        gain = accuracy_change(chances[found], change[found], chances[rest], (predicted == given)[rest])
        errors.append(gain.estimate - change[rest].sum())
        held.append(gain.low <= change[rest].sum() <= gain.high)
    assert np.mean(held) >= 0.88 and abs(np.mean(errors)) < 3 * np.std(errors) / 200**0.5


def test_the_correction_counts_each_find_by_what_the_model_named():
    def corrected(dropped):
        finds = [("0", 0.2, "b"), ("1", 0.5, "b"), ("2", 0.1, "b"), ("leaked", 0.1, "b"), ("gone", 0.1, "b")]
        check = {"found": [dict(zip(("path", "chance", "label"), each, strict=True)) for each in finds]}
        check["waiting"] = [{"path": str(row), "chance": 0.5} for row in range(3, 200)]
        review = {"spotCheck": {"test": check}, "dropped": [{"path": path, "split": "test"} for path in dropped]}
        test = Photos.of("abc", torch.zeros(200, 3, 1, 1, dtype=torch.uint8), [0] * 200, "test", review=review)
        return corrected_accuracy(test, np.array([0, 1, 2, *[0] * 99, *[1] * 98]))

    found, unsure = corrected([]), corrected(["gone"])
    assert found["corrected_test_accuracy"] == unsure["corrected_test_accuracy"] == (100 + 4 - 1) / 2
    (low, high), (lower, higher) = (each["corrected_test_accuracy_range"] for each in (found, unsure))
    assert lower < low < 51.5 < high < higher
