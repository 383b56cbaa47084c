"""A run says so when it cannot judge its labels."""

import csv
import shutil

import pytest
import torch
from helpers import ROOT

from noisyzoo.runs.folder import RunFolder
from noisyzoo.scoring.evidence import LabelEvidence


def judged(logits, labels):
    evidence = LabelEvidence(len(labels), epochs=1)
    evidence.add(0, logits.split(300), labels)
    return evidence.verdict(labels)


@pytest.mark.parametrize(
    ("skill", "noise", "able"),
    [(0, 0, False), (0, 0.4, False), (1, 0.4, False), (2, 0, False), (5, 0, True), (5, 0.4, True)],
)
def test_only_an_able_network_flags_labels(skill, noise, able):
    torch.manual_seed(0)
    truth, wrong = torch.arange(1000) % 10, torch.rand(1000) < noise
    labels = (truth + wrong * torch.randint(1, 10, (1000,))) % 10
    found = judged(skill * torch.eye(10)[truth] + torch.randn(1000, 10), labels)
    assert found.results["labels_judged"] == able == ("labels_not_judged_because" not in found.results)
    assert (found.suspect != (wrong & able)).sum() <= (10 if able else 0)
    assert torch.equal(found.suggested != labels, found.suspect)


def test_a_network_that_is_surest_on_the_labels_that_it_learnt_flags_the_others():
    truth, wrong = torch.arange(1000) % 10, torch.arange(1000) < 400
    logits = torch.where(wrong, 5.0, 9.0)[:, None] * torch.eye(10)[truth]
    assert torch.equal(judged(logits, (truth + wrong) % 10).suspect, wrong)


def test_a_sure_network_that_gave_up_on_some_classes_flags_nothing():
    labels = torch.arange(1000) % 10
    logits = torch.where(labels < 3, 5.0, 9.0)[:, None] * torch.eye(10)[labels.clamp_min(3)]
    assert not judged(logits, labels).results["labels_judged"]


def test_always_naming_the_common_class_is_no_skill():
    labels = (torch.arange(1000) < 50).long()
    assert not judged(torch.tensor([3.0, 0]) + 0.1 * torch.randn(1000, 2), labels).results["labels_judged"]


def test_a_short_auto_run_reports_no_noise_on_clean_labels(tmp_path, cli):
    status, _, progress = cli(
        "train", "auto_digits", "--noise", "none", "--epochs", 2, "--subset", 300, "--out", tmp_path
    )
    run = RunFolder(tmp_path)
    assert status == 0 and "noise 9" not in progress
    assert run.results()["labels_judged"] is False and run.results()["suspects"] == 0
    assert not any("estimated_noise" in each for each in (run.results(), *run.history()))
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as file:
        assert all(row["given"] == row["suggested"] and row["suspect"] == "0" for row in csv.DictReader(file))


def test_an_auto_run_of_state_version_1_resumes(tmp_path, cli):
    run = RunFolder(shutil.copytree(ROOT / "tests/fixtures/stopped_auto_v1", tmp_path / "run"))
    before = run.history()
    flags = ["--epochs", 4, "--subset", 128, "--set", "model.width=2", "--set", "precision=fp32", "--device", "cpu"]
    assert cli("train", "auto_digits", *flags, "--out", run.path, "--resume")[0] == 0
    assert len(before) == 2 and run.history()[:2] == before and len(run.history()) == 4
