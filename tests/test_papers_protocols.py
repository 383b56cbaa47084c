"""`--protocol authors` and `compare --table`."""

import csv

import pytest
import torch
from helpers import planned

import noisyzoo
from noisyzoo import NoisyzooError
from noisyzoo.data.photos import Photos
from noisyzoo.recipes import get_recipe, list_recipes, split_name
from noisyzoo.recipes.authors import authors_protocol
from noisyzoo.recipes.published import published_rows, table_rows
from noisyzoo.runs.plan import TablePlan
from noisyzoo.runs.source import Source
from noisyzoo.training.optimization import learning_rate

AUTHORS = {"protocol": "authors"}


def test_coteaching_gets_the_learning_rates_of_its_paper():
    settings = get_recipe("coteaching_cifar10", AUTHORS)
    assert (settings.model, settings.flip, settings.weight_decay, settings.options["ramp"]) == ("cnn9", False, 0, 9)
    for epoch in range(1, 200):  # as the authors count
        expected = 0.001 * min(1, (200 - epoch) / (200 - 80))
        assert learning_rate(settings, (epoch - 1) / 199) == pytest.approx(expected)


def test_every_authors_protocol_makes_a_recipe_that_scales_with_its_epochs():
    names = [name for name in list_recipes() if authors_protocol(*split_name(name))]
    assert {"nce_rce_cifar100", "gce_cifar10"} <= {*names} and "gce_cifar100" not in names
    for name in names:
        assert all(milestone <= 10 for milestone in get_recipe(name, AUTHORS | {"epochs": 10}).milestones)
    assert get_recipe("nce_rce_cifar100", AUTHORS).model == "small_resnet34"
    assert get_recipe("anl_ce_cifar10", AUTHORS).weight_decay == 0


@pytest.mark.parametrize("name, advice", [("lccn_cifar10", "these have theirs: agce"), ("gce_digits", "Only CIFAR")])
def test_a_method_without_one_is_refused(name, advice):
    with pytest.raises(NoisyzooError, match=advice):
        get_recipe(name, AUTHORS)


def test_rows_whose_authors_use_different_noise_must_be_given_one():
    with pytest.raises(NoisyzooError, match=r"symmetric:0.4, symmetric:0.5. Choose with --noise"):
        planned(["coteaching_cifar10", "gce_cifar10"], AUTHORS)


@pytest.mark.parametrize("table", sorted({row.table_name for row in published_rows()}))
def test_a_table_plans_each_published_row_with_its_own_settings(table):
    rows = table_rows(table.upper(), [], [])
    for dataset, model in {(split_name(row.recipe)[1], row.model) for row in rows}:
        part = [row for row in rows if (split_name(row.recipe)[1], row.model) == (dataset, model)]
        entries = TablePlan(part, Source(dataset), {}).runs(1)
        assert [entry.settings for entry in entries] == [row.settings() for row in part]


def test_a_table_prints_ours_beside_theirs_and_says_what_was_changed(cli, tmp_path, monkeypatch):
    pixels = torch.randint(256, (48, 32, 32, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    photos = Photos.of([*"abcdefghij"], pixels, torch.arange(48) % 10)
    photos = photos.arranged(range(40), [], range(40, 48))
    monkeypatch.setattr("noisyzoo.runs.source.load_benchmark", lambda *_: photos)
    small = ["--model", "small_cnn", "--set", "model.width=2", "--epochs", 2, "--out", tmp_path]
    rows = ["ce_cifar10", "m_correction_cifar10", "--noise", "uniform:0.4"]
    status, printed, _ = cli("compare", "--table", "wang2021-1", *rows, *small)
    assert status == 0 and "67.73 ± 0.72" in printed and "cannot be compared" in printed
    assert "m_correction_cifar10 has batch_size=128, lr=0.1, weight_decay=0.0001." in printed
    folder = tmp_path / "cifar10_preact_resnet18"
    with (folder / "compare.csv").open(encoding="utf-8-sig") as file:
        assert [row["published"] for row in csv.DictReader(file)] == ["67.73 ± 0.72", "93.18 ± 0.10"]
    assert "93.18 $\\pm$ 0.10" in (folder / "table.tex").read_text()


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ({"table": "wang2021-9"}, "Choose from: shin2020-2"),
        ({"table": "wang2021-1", "recipes": "foci_*"}, "no such row of foci_"),
        ({"table": "wang2021-1", "noise": "pair:0.11"}, "no such row of pair:0.11"),
        ({"table": "wang2021-1", "sweep": {"lr": [0.1]}}, "no --sweep"),
    ],
)
def test_what_a_table_lacks_is_named(arguments, cause, tmp_path):
    with pytest.raises(NoisyzooError, match=cause):
        noisyzoo.compare(out=tmp_path, **arguments)
