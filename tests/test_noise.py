import numpy as np
import pytest
import torch
from helpers import CPU
from hypothesis import given
from hypothesis import strategies as st

from noisyzoo import NoisyzooError
from noisyzoo.core.noise_spec import Noise
from noisyzoo.data.benchmarks import BENCHMARKS
from noisyzoo.data.noise import draw_labels, instance_labels, transition_matrix
from noisyzoo.data.sampling import capped_sample, stratified_sample
from noisyzoo.recipes import get_recipe
from noisyzoo.runs.source import Source

CIFAR10, CIFAR100 = BENCHMARKS["cifar10"].class_names, BENCHMARKS["cifar100"].class_names
LABELS = torch.arange(50_000) % 10


def noisy(spec, labels=LABELS, names=CIFAR10, seed=0):
    return draw_labels(labels, transition_matrix(Noise.parse(spec), names), seed)


@pytest.mark.parametrize(
    ("spec", "wrong", "to_next"),
    [
        ("symmetric:0.5", 0.5, 0.5 / 9),
        ("uniform:0.5", 0.45, 0.05),
        ("pair:0.4", 0.4, 0.4),
        ("mixed:0.3,0.18", 0.48, 0.32),
    ],
)
def test_realised_rates(spec, wrong, to_next):
    assert (noisy(spec) != LABELS).float().mean() == pytest.approx(wrong, abs=0.007)
    assert (noisy(spec) == (LABELS + 1) % 10).float().mean() == pytest.approx(to_next, abs=0.007)


def test_asymmetric_flips_each_label_once():
    assert noisy("asymmetric:1", torch.arange(10)).tolist() == [0, 1, 0, 5, 7, 3, 6, 7, 8, 1]
    moved = dict(zip(CIFAR100, (CIFAR100[k] for k in noisy("asymmetric:1", torch.arange(100), CIFAR100)), strict=True))
    assert (moved["beaver"], moved["whale"], len(set(moved.values()))) == ("dolphin", "beaver", 100)
    with pytest.raises(NoisyzooError, match="CIFAR-10 and CIFAR-100 only"):
        get_recipe("ce_digits", {"noise": "asymmetric:0.2"})


def test_nearest_follows_the_mistakes_and_falls_back_to_any_class():
    confusion = np.array([[90, 3, 1], [0, 50, 0], [5, 0, 7]])
    matrix = transition_matrix(Noise.parse("nearest:0.4"), ("a", "b", "c"), confusion)
    np.testing.assert_allclose(matrix, [[0.6, 0.3, 0.1], [0.2, 0.6, 0.2], [0.4, 0, 0.6]])


def test_instance_noise_has_its_rate_and_depends_on_the_pixels():
    images = torch.zeros(4000, 16, 16, 3, dtype=torch.uint8)
    images[:2000, :8] = images[2000:, 8:] = 255
    given = instance_labels(images, torch.zeros(4000).long(), 20, 0.3, seed=0)
    assert (given != 0).float().mean() == pytest.approx(0.3, abs=0.02)
    first, second = (half[half != 0].mode().values for half in given.split(2000))
    assert first != second


@pytest.mark.parametrize("spec", ["symmetric:0.4", "instance:0.3", "nearest:0.3"])
def test_methods_and_subsets_share_labels_and_the_test_set_is_untouched(spec):
    def data(recipe, **overrides):
        return Source("digits", device=CPU).stages(get_recipe(recipe, {"noise": spec} | overrides)).photos

    whole, part, clean = data("ce_digits"), data("foci_digits", subset=200), data("ce_digits", noise="none")
    by_name = dict(zip(whole.train.names, whole.train.labels.tolist(), strict=True))
    assert [by_name[name] for name in part.train.names] == part.train.labels.tolist()
    assert torch.equal(whole.parts["test"].labels, clean.parts["test"].labels) and torch.equal(
        whole.train.true_labels, clean.train.labels
    )
    assert not torch.equal(whole.train.labels, clean.train.labels)


def test_close_rates_and_seeds_do_not_collide():
    assert not torch.equal(noisy("pair:0.2"), noisy("pair:0.25"))
    assert not torch.equal(noisy("pair:0.2"), noisy("pair:0.2", seed=1))
    assert str(Noise.parse(" Pair: .40")) == "pair:0.4"


@pytest.mark.parametrize(
    "spec", ["pair", "pair:40", "pair:-0.1", "pair:nan", "pair:0,4", "mixed:0.7,0.6", "human:bad", "x:1"]
)
def test_impossible_specs(spec):
    with pytest.raises(NoisyzooError):
        Noise.parse(spec)


@given(st.lists(st.integers(1, 60), min_size=2, max_size=5), st.floats(0.2, 1), st.integers(0, 99))
def test_samples_keep_class_proportions(sizes, share, seed):
    labels = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    count = max(len(sizes), int(share * len(labels)))
    chosen = stratified_sample(labels, count, seed)
    counts = labels[chosen].bincount(minlength=len(sizes))
    assert len({*chosen}) == count and counts.min() >= 1
    assert (counts - torch.tensor(sizes) * count / len(labels)).abs().max() <= len(sizes)
    assert labels[capped_sample(labels, 7, seed)].bincount().tolist() == [min(7, size) for size in sizes]
