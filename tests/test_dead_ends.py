"""Wherever a run stops, repeating it works, with --resume if the message says so."""

import errno
import itertools
import json
import os
import shutil
from pathlib import Path

import pytest
from helpers import write_image

from noisyzoo.runs import folder, snapshots

pytestmark = pytest.mark.filterwarnings("ignore")

TRAIN = ["train", "ce_digits", "--epochs", 2, "--subset", 40, "--set", "model.width=4"]


@pytest.fixture(params=["train", "fit"])
def command(request, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "draw_curves", lambda *arguments: folder.write_text(arguments[-1], "quicker"))
    monkeypatch.setattr(snapshots.Snapshots, "due", property(lambda saved: not saved.path.exists()))
    if request.param == "train":
        return TRAIN
    monkeypatch.setattr("noisyzoo.runs.learning.HEAD_STEPS", 4)
    for seed in range(12):
        write_image(tmp_path / "photos" / "ab"[seed % 2] / f"{seed}.png", seed)
    return ["fit", tmp_path / "photos", "--model", "small_cnn", "--image-size", 8, "--epochs", 2]


def fill_disk_at(count, patch, run, killed):
    """Fails the `count`th write into `run`, and copies to `killed` what a kill in mid-write would have left."""
    writes, replace, make_folder = itertools.count(), Path.replace, Path.mkdir

    def write(path, partial=None):
        if Path(path).is_relative_to(run) and next(writes) == count:
            if partial:
                os.truncate(partial, partial.stat().st_size // 2)
            shutil.copytree(run, killed)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    patch.setattr(Path, "replace", lambda partial, target: write(target, partial) or replace(partial, target))
    patch.setattr(Path, "mkdir", lambda path, *given, **options: make_folder(path, *given, **options) or write(path))


def contents(run, pattern="[!.]*"):
    return {
        path.relative_to(run): path.read_bytes()
        for path in run.rglob(pattern)
        if path.is_file() and path.name != "lock"
    }


def test_a_run_stopped_at_any_write_can_be_finished(command, tmp_path, cli, monkeypatch):
    finished = []
    for count in itertools.count():
        full, killed = tmp_path / f"full{count}", tmp_path / f"killed{count}"
        with monkeypatch.context() as patch:
            fill_disk_at(count, patch, full, killed)
            status, _, errors = cli(*command, "--out", full)
        if not killed.exists():
            break
        assert status == 1 and "No space left" in errors and "--resume" in errors
        assert contents(full, "*") == contents(killed)  # so finishing one shows that the other can be finished
        status, _, errors = cli(*command, "--out", killed)
        assert not status or ("Add --resume" in errors and cli(*command, "--out", killed, "--resume")[0] == 0)
        finished.append(killed)
    assert status == 0 and len(finished) > 8
    for run in finished:
        assert contents(run, "*").keys() == contents(full, "*").keys()
        assert all(contents(run, name) == contents(full, name) for name in ("model.safetensors", "labels.csv"))


@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_a_run_that_failed_before_saving_anything_can_be_corrected(tmp_path, cli, flags):
    assert cli(*TRAIN, "--out", tmp_path / "run", "--noise", "pair:0.9", "--set", "lr=1e30")[0] == 1
    assert cli(*TRAIN, "--out", tmp_path / "run", "--noise", "symmetric:0.09", *flags)[0] == 0
    assert json.loads((tmp_path / "run/noise_matrix.json").read_text())[0] == pytest.approx([0.91] + [0.01] * 9)


def test_what_is_not_a_leftover_is_kept(tmp_path, cli, digits_run):
    (tmp_path / "mine/state").mkdir(parents=True)
    (tmp_path / "mine/state/diary.txt").touch()
    shutil.copytree(digits_run, tmp_path / "trained", ignore=shutil.ignore_patterns("results.json"))
    for name in ("mine", "trained"):
        before = sorted((tmp_path / name).rglob("*"))
        assert cli(*TRAIN, "--out", tmp_path / name)[0] == cli(*TRAIN, "--out", tmp_path / name, "--resume")[0] == 1
        assert sorted((tmp_path / name).rglob("*")) == before
