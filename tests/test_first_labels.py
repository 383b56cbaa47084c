"""The label that a photo had before any review, through review files and tables."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from noisyzoo.data.user.read import check_user_data, list_user_data


@pytest.fixture
def read(tmp_path):
    for n in range(6):
        pixels = np.random.default_rng(n).integers(256, size=(8, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / f"{n}.png")

    def read(name, text):
        (tmp_path / name).write_text(text)
        return check_user_data(list_user_data(tmp_path / name))

    return read


def test_a_table_gives_first_labels_and_a_verified_photo_may_have_none(read):
    rows = ["0.png,a,1,b", "1.png,a,1,", "2.png,b,1,gone", "3.png,b,0,gone", "4.png,b,0,a", "5.png,a,0,"]
    photos = read("table.csv", "\n".join(["path,kind,verified,first_label", *rows]))
    assert photos.labels.tolist() == [0, 0, 1, 1, 1, 0] and not photos.notes
    assert photos.first_labels.tolist() == [1, -1, -1, 1, 0, 0]
    assert photos.first_label_names.tolist() == ["b", "", "", "b", "a", "a"]
    without = read("table.csv", "\n".join(["path,kind,verified", *(row.rpartition(",")[0] for row in rows)]))
    assert without.first_labels.tolist() == [-1, -1, -1, 1, 1, 0]
    assert without.digest == replace(without, first_labels=None).digest != photos.digest


def test_a_review_file_gives_first_labels_by_their_merged_names(read, tmp_path):
    rows = [
        {"label": "a", "verified": True, "given": "d"},  # d became c, which became b
        {"label": "a", "verified": True},
        {"label": "b", "verified": True},  # by the data, since no decision is about it
        {"label": "b", "verified": True, "first": "a"},
        {"label": "b", "verified": True, "given": "a", "verifiedAs": "a"},
        {"label": "b", "verified": False, "given": "c"},
    ]
    changes = [
        {"about": "photo", "subject": f"{n}.png", "choice": "label", "label": rows[n]["label"]} for n in (0, 1, 4)
    ]
    changes += [
        {"about": "classes", "subject": json.dumps([*pair]), "choice": "merge", "label": pair[0]}
        for pair in ("cd", "bc")
    ]
    review = {"format": "noisyzoo-review", "version": 1, "name": "x", "root": str(tmp_path), "disputed": []}
    review |= {"photos": [row | {"path": f"{n}.png", "split": "train"} for n, row in enumerate(rows)], "dropped": []}
    review |= {"actions": [{"id": "a", "by": "", "time": "", "changes": changes}]}
    assert read("x.review.json", json.dumps(review)).first_labels.tolist() == [1, 0, -1, 0, -1, 1]
