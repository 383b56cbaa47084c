"""Copies of a benchmark whose class folders have other names, and so another order."""

import json

import numpy as np
import pytest
from helpers import CPU, write_image

from noisyzoo import NoisyzooError
from noisyzoo.core.noise_spec import Noise
from noisyzoo.core.steps import QUIET
from noisyzoo.data.benchmarks import BENCHMARKS, load_benchmark
from noisyzoo.data.noise import benchmark_matrix
from noisyzoo.inference.evaluation import photos_to_measure
from noisyzoo.inference.predictor import Predictor

pytestmark = pytest.mark.filterwarnings("ignore:The (numbered )?folders")

OFFICIAL = BENCHMARKS["cifar10"].class_names
COPIES = {
    "official": OFFICIAL,
    "tutorial": ("plane", "car", *OFFICIAL[2:]),
    "decorated": tuple(f"{9 - label}_{name.title()}s" for label, name in enumerate(OFFICIAL)),
    "from 1": tuple(map(str, range(1, 11))),
    "german": ("Flugzeug", "Wagen", "Vogel", "Katze", "Hirsch", "Hund", "Frosch", "Pferd", "Schiff", "Laster"),
    "other numbers": tuple(map(str, range(0, 100, 10))),
}
RECOGNISED = ["official", "tutorial", "decorated", "from 1"]


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """A file's name is its official label."""
    root = tmp_path_factory.mktemp("copies")
    for copy, names in COPIES.items():
        for split in ("train", "test"):
            for label, name in enumerate(names):
                write_image(root / copy / split / name / f"{label}.png", label)
    return root


def test_a_model_is_scored_by_name_on_every_copy(copies, tmp_path, cli):
    flags = [
        "--model",
        "small_cnn",
        "--set",
        "model.width=4",
        "--epochs",
        1,
        "--noise",
        "none",
        "--set",
        "batch_size=5",
    ]
    assert cli("train", "ce_cifar10", "--data", copies / "tutorial", "--out", tmp_path / "run", *flags)[0] == 0
    predictor = Predictor(tmp_path / "run", CPU)
    for copy in RECOGNISED:
        test = photos_to_measure(predictor, copies / copy, QUIET)
        meant = [COPIES["tutorial"][int(name[-5])] for name in test.names]
        assert [predictor.class_names[label] for label in test.labels] == meant
    scores = [json.loads(cli("evaluate", "foci_cifar10", "--data", copies / c, "--json")[1]) for c in RECOGNISED]
    assert all(each["class_accuracy"] == scores[0]["class_accuracy"] for each in scores)


@pytest.mark.parametrize("copy", ["german", "other numbers"])
def test_unknown_names_are_refused(copies, copy, cli):
    status, _, errors = cli("evaluate", "foci_cifar10", "--data", copies / copy)
    assert status == 1 and repr(COPIES[copy][0]) in errors and "'airplane'" in errors
    class_names, cifar = load_benchmark("cifar10", copies / copy).class_names, BENCHMARKS["cifar10"]()
    with pytest.raises(NoisyzooError, match="official classes"):
        benchmark_matrix(Noise.parse("pair:0.4"), cifar, class_names)
    assert benchmark_matrix(Noise.parse("symmetric:0.9"), cifar, class_names) == pytest.approx(np.full((10, 10), 0.1))


@pytest.mark.parametrize(
    ("spec", "targets"),
    [("pair:0.6", [1, 2, 3, 4, 5, 6, 7, 8, 9, 0]), ("asymmetric:0.6", [0, 1, 0, 5, 7, 3, 6, 7, 8, 1])],
)
@pytest.mark.parametrize("copy", RECOGNISED)
def test_noise_flips_the_same_classes_in_every_copy(copies, copy, spec, targets):
    data = load_benchmark("cifar10", copies / copy)
    official = {label: int(name[-5]) for name, label in zip(data.train.names, data.train.labels.tolist(), strict=True)}
    likeliest = benchmark_matrix(Noise.parse(spec), BENCHMARKS["cifar10"](), data.class_names).argmax(1)
    assert {official[label]: official[target] for label, target in enumerate(likeliest)} == dict(enumerate(targets))
