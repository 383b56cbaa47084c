"""One set with every kind of fault, from `fit` through a correction to `predict`."""

import csv
import io
import shutil

import numpy as np
import pytest
from colour_photos import COLOURS, read_rows, write_colour_photos
from PIL import Image

import noisyzoo
from noisyzoo.core.cells import as_cell

pytestmark = pytest.mark.filterwarnings("ignore")
STRAYS = {f"train/blue/stray-{n}.png": colour for n, colour in enumerate([(255, 255, 255), (0, 0, 0), (255, 255, 0)])}


def fit(data, out, **options):
    return noisyzoo.fit(data, out=out, **{"model": "small_cnn", "device": "cpu", "quiet": True} | options)


def brighter_copy(source, target):
    Image.open(source).point(lambda level: level + 1).save(target)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root = write_colour_photos(tmp_path_factory.mktemp("faulty"))
    rng = np.random.default_rng(0)
    for name, colour in STRAYS.items():
        Image.fromarray(np.uint8(rng.normal(colour, 20, (24, 40, 3)).clip(0, 255))).save(root / name)
    brighter_copy(root / "train/blue/right-11.png", root / "train/=1+1/copy.png")
    brighter_copy(root / "train/blue/right-14.png", root / "test/blue/leak.png")
    (root / "test/blue/right-2.png").rename(root / "test/=1+1/wrong.png")
    return root


@pytest.fixture(scope="module")
def run(photos, tmp_path_factory):
    return fit(photos, tmp_path_factory.mktemp("audit"))


def test_every_fault_is_found(run):
    assert {row["path"] for row in run.labels if row["stray"]} == {*STRAYS}
    groups = {}
    for row in run.labels + run.test_labels:
        groups.setdefault(row["copy_group"], set()).add(row["path"].rpartition("/")[2])
    del groups[None]
    assert sorted(map(sorted, groups.values())) == [["copy.png", "right-11.png"], ["leak.png", "right-14.png"]]
    assert [(row["path"], row["suggested"]) for row in run.test_labels if row["suspect"]] == [
        ("test/=1+1/wrong.png", "blue")
    ]
    assert not any(row["path"].startswith("test") for row in run.labels)
    expected = {
        "conflicting_copy_groups": 1,
        "leaked_test_photos": 1,
        "train_samples": 124,
    }
    expected |= {"test_accuracy": 100 * 29 / 30, "test_accuracy_without_leaks": 100 * 29 / 30}
    assert {key: run.results[key] for key in expected} == pytest.approx(expected)
    assert all(name in (run.folder / "notes.txt").read_text() for name in [*STRAYS, "copy.png", "leak.png"])
    assert "96.7%\n  Not counted, being near-copies of learnt photos: 1 of 31" in str(run)


def test_predict_marks_strays(run, photos, cli):
    paths = [photos / "test/blue/right-5.png", photos / "train/blue/stray-0.png"]
    with pytest.warns(UserWarning, match="none of the classes(.|\n)*stray-0"):
        assert cli("predict", run.folder, *paths)[1].startswith("path,label,probability\n")
    rows = [*csv.DictReader(io.StringIO(cli("predict", run.folder, *paths, "--top", 9)[1]))]
    assert [row["stray"] for row in rows] == ["0", "1"]
    assert sum(float(rows[0][f"probability{rank}"]) for rank in ("", "_2", "_3")) == pytest.approx(1, abs=1e-3)


def test_an_edited_labels_file_is_read_and_what_was_verified_is_not_asked_again(run, tmp_path):
    rows, edited = read_rows(run.folder / "labels.csv"), shutil.copytree(run.folder, tmp_path / "edited") / "labels.csv"
    kept = {"train/=1+1/wrong-0.png", "train/blue/stray-0.png"}
    for row in rows:
        if row["path"] in kept:
            row["verified"] = "1"
        elif row["suspect"] == "1":
            row["given"] = row["suggested"]
    with edited.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            [rows[0], *(row.values() for row in rows if "stray-1" not in row["path"])]
        )
    refit = fit(edited, tmp_path / "refit", model=run.folder)
    assert {row["path"] for row in refit.labels if row["verified"]} == kept
    assert all(row["first_label"] == row["path"].split("/")[1] for row in refit.labels)
    assert {row["path"] for row in refit.labels if row["suspect"] or row["stray"]} == {"train/blue/stray-2.png"}
    assert (len(refit.labels), len(refit.test_labels)) == (123, 31)


def test_test_labels_never_change_the_model(run, photos, tmp_path):
    edited = shutil.copytree(run.folder, tmp_path / "edited")
    tests = (edited / "test_labels.csv").read_text("utf-8")
    (edited / "test_labels.csv").write_text(tests.replace(",blue,blue,", ",<script>,blue,"), "utf-8")
    refit = fit(edited, tmp_path / "refit")
    assert refit.results["test_accuracy"] < 70
    assert (refit.folder / "model.safetensors").read_bytes() == (run.folder / "model.safetensors").read_bytes()


def test_the_images_and_a_good_annotator_outvote_two_careless_ones(photos, tmp_path):
    rng, names, votes = np.random.default_rng(0), [*COLOURS], [("path", "annotator", "label")]
    true = {path: path.parent.name for path in sorted(photos.glob("train/*/right*"))}
    for path, label in true.items():
        votes += [
            (path, who, as_cell(label if rng.random() < skill else rng.choice(names)))
            for who, skill in zip("abc", (0.3, 0.5, 1), strict=True)
        ]
    with (tmp_path / "votes.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(votes)
    run = fit(tmp_path / "votes.csv", tmp_path / "run")
    by_name = {path.name: label for path, label in true.items()}
    assert all(row["suggested"] == by_name[row["path"].rpartition("/")[2]] for row in run.labels)
    assert run.results["suspects"] > 5
    assert [(row["annotator"], row["votes"]) for row in run.annotators] == [("a", 110), ("b", 110), ("c", 110)]


def test_check_shows_what_was_understood_and_writes_nothing(photos, tmp_path, cli):
    status, output, _ = cli("fit", photos, "--check", "--out", tmp_path / "run")
    assert (status, "155 photos in 3 classes" in output, (tmp_path / "run").exists()) == (0, True, False)
