import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from noisyzoo.core.cells import as_cell
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.data.user.read import check_user_data, list_user_data
from noisyzoo.review.comparisons import nearest_photos, trusted_by_class
from noisyzoo.review.earlier import dropped_rows, fitted_rows, kept_apart

SAVED = Path(__file__).parent / "fixtures/review_v1"
ROW = {"path": "0.png", "label": "cat", "split": "train", "verified": True}
ACTION = {"id": "a", "by": "", "time": "", "changes": []}


def in_the_page(function, values):
    formats = (Path(__file__).parents[1] / "noisyzoo/review/script/formats.js").as_uri()
    script = f"""import {{ readFileSync }} from "node:fs"; import * as formats from "{formats}";
        console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map({function})));"""
    command = ["node", "--input-type=module", "--eval", script]
    return json.loads(subprocess.check_output(command, input=json.dumps(values).encode()))


@pytest.fixture
def downloads(tmp_path):
    """Files that pages saved on another computer, beside the photos."""
    shutil.copytree(SAVED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "pets").mkdir()
    for n in range(9):
        Image.fromarray(np.random.default_rng(n).integers(256, size=(8, 8, 3), dtype=np.uint8)).save(
            tmp_path / f"pets/{n}.png"
        )
    return tmp_path


def test_a_saved_review_is_read_under_any_name(downloads):
    listing = list_user_data((downloads / "pets.review.json").rename(downloads / "pets.review (1).json"))
    assert listing.root == downloads / "pets"
    assert listing.names == [f"{n}.png" for n in (0, 1, 3, 4, 5, 6, 7, 8)]
    assert listing.labels == ["dog", "dog", "cat", "cat", "dog", "fox", "dog", "fox"]
    assert listing.splits == ["train"] * 6 + ["val", "test"]
    assert listing.verified == [True] * 2 + [False] * 6


def test_a_file_of_an_earlier_page_tells_what_it_dropped_and_settled(downloads):
    listing = list_user_data(downloads / "pets-merged.review.json")
    assert (listing.labels, listing.verified) == (["dog", "fox", "cat", "dog", "fox"], [True] + [False] * 4)
    assert [(row["path"], row["label"], row["split"], row["copyOf"]) for row in dropped_rows(listing.review)] == [
        ("3.png", "dog", "train", "5.png"),
        ("4.png", "cat", "train", "5.png"),
        ("7.png", "dog", "train", None),
        ("8.png", "fox", "test", "6.png"),
    ]
    assert kept_apart(listing.review) == {frozenset(["cat", "dog"])}


def test_the_log_says_what_a_label_replaced_only_in_files_of_earlier_pages(downloads):
    def replaced():
        photos = check_user_data(list_user_data(file))
        return {photos.names[photo]: row["given"] for photo, row in fitted_rows(photos).items() if row["given"]}

    file = downloads / "pets.review.json"
    assert replaced() == {"0.png": "cat"}
    file.write_text(json.dumps(json.loads(file.read_text()) | {"dropped": []}))
    assert replaced() == {}


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_page_protects_cells_as_python_does():
    pieces = [*"'=+-@\t\r\n ,;\"0019.:/%$€£()eEx_\u0663\xa0\x1c\x85\ufeff\u0131"]
    pieces += ["am", "PM", "Mar", "sept", "true", "FALSE", "12345678901"]
    random = np.random.default_rng(0)
    texts = ["007", "1.10", *("".join(random.choice(pieces, random.integers(1, 5))) for _ in range(20_000))]
    cells = in_the_page("formats.cell", texts)
    unquoted = [cell[1:-1].replace('""', '"') if cell.startswith('"') else cell for cell in cells]
    assert unquoted == [as_cell(text, exact=True) for text in texts]
    assert unquoted[:2] == ["'007", "'1.10"]


def test_photos_that_moved_are_asked_for_by_flag(downloads):
    moved = (downloads / "pets").rename(downloads / "elsewhere")
    with pytest.raises(NoisyzooError, match="--images"):
        list_user_data(downloads / "pets.review.json")
    assert list_user_data(downloads / "pets.review.json", images=moved).root == moved


def test_the_download_of_the_first_release_is_read(downloads):
    lines = [
        "\ufeffpath,label,split,root",
        f"0.png,'=a,train,{downloads}/pets",
        f'1.png,"b;",test,{downloads}/pets',
        "",
    ]
    (table := downloads / "corrected_labels.csv").write_text("\r\n".join(lines), "utf-8", newline="")
    listing = list_user_data(table)
    assert (listing.names, listing.labels, listing.splits) == (["0.png", "1.png"], ["=a", "b;"], ["train", "test"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "not a review file"),
        ({"version": 2}, "Upgrade"),
        ({"version": "\x1b[2J"}, r"version '\x1b[2J'"),
        ({"photos": None}, "is damaged: photos cannot be None"),
        ({"photos": []}, "was dropped"),
        ({"photos": [ROW | {"label": " "}]}, "photos[0].label cannot be ' '"),
        ({"photos": [ROW, ROW | {"split": "training"}]}, "photos[1].split cannot be 'training'"),
        ({"disputed": [1, None]}, "is damaged: disputed[0] cannot be 1. Save it again"),
        ({"classes": "cat"}, "classes cannot be 'cat'"),
        ({"actions": [{"changes": 3}]}, "actions[0].id is missing"),
        ({"actions": [ACTION | {"undoes": []}]}, "actions[0].undoes cannot be []"),
        ({"dropped": [{"path": "2.png"}]}, "dropped[0].label is missing"),
        ({"dropped": [ROW | {"size": 5}]}, "dropped[0].size cannot be 5"),
        ({"dropped": [ROW | {"path": "\udc80.png"}]}, "is damaged"),
        ({"fit": ["gce"]}, "fit cannot be ['gce']"),
        ({"fit": {"epochs": True}}, "fit.epochs cannot be True"),
        ({"fit": {"overrides": {"model.drop_rate": float("inf")}}}, "is damaged"),
        ({"root": None}, "Python data set"),
    ],
)
def test_a_file_that_cannot_be_used_names_the_cause(downloads, change, message):
    file = downloads / "pets.review.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(NoisyzooError, match=re.escape(message)):
        list_user_data(file)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_fit_and_the_page_refuse_the_same_decisions(downloads):
    label = {"about": "photo", "subject": "0.png", "choice": "label", "label": "dog"}
    pair = {"about": "classes", "subject": '["cat","dog"]', "choice": "keep"}
    changes = [None, label | {"choice": "drop"}, pair | {"choice": "merge"}, label | {"about": ["photo"]}]
    changes += [label | {key: value} for key, value in [("label", " "), ("choice", "merge"), ("replaces", None)]]
    changes += [label | {key: 1} for key in ("about", "subject", "label", "was", "verified", "together", "replaces")]
    changes += [pair | {"subject": subject} for subject in ("cat", '"ab"', '["cat"]', '{"a":1,"b":2}', "[1,2]")]
    actions = [ACTION | {"changes": [label, pair]}, *(ACTION | {"changes": [change]} for change in changes)]
    actions += [ACTION | {key: None} for key in ("id", "by", "time", "changes", "bulk", "undoes", "revives", "saw")]
    actions += [None, ACTION | {"saw": "ab"}, ACTION | {"note": float("nan")}]
    saved = json.loads((file := downloads / "pets.review.json").read_text())
    texts = [json.dumps(saved | {"actions": [action]}) for action in actions]
    opens = "(text) => { try { return !!formats.readReviewFile(text, JSON.parse(text)); } catch { return false; } }"
    assert in_the_page(opens, texts) == [True] + [False] * (len(texts) - 1)
    file.write_text(texts[0])
    assert list_user_data(file).review["actions"] == actions[:1]
    for text in texts[1:]:
        file.write_text(text)
        with pytest.raises(NoisyzooError, match="is damaged"):
            list_user_data(file)


@given(st.integers(0, 999))
def test_nearest_photos_are_the_closest_trusted_ones_that_are_not_copies(seed):
    random = np.random.default_rng(seed)
    features, trusted = random.normal(size=(24, 5)), random.random(24) < 0.6
    labels, groups = random.integers(3, size=24), random.integers(8, size=24)
    wanted = {int(photo): [0, 1, 2, 3] for photo in np.flatnonzero(~trusted)}
    found = nearest_photos(features, groups, trusted_by_class(labels, trusted, 4), wanted)
    directions = features / np.linalg.norm(features, axis=1, keepdims=True)
    for photo, classes in wanted.items():
        closest = np.argsort(np.linalg.norm(directions - directions[photo], axis=1))
        for label in classes:
            allowed = [each for each in closest if trusted[each] and labels[each] == label]
            assert found[photo].get(label, []) == [each for each in allowed if groups[each] != groups[photo]][:4]
