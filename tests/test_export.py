import csv
import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import write_image
from PIL import Image

from noisyzoo.checkpoints.card import REPO_PLACEHOLDER, model_card
from noisyzoo.checkpoints.format import read_config

CHECKPOINT = Path(__file__).parent / "fixtures" / "checkpoint_v1"
LABELS = """path,given,suggested,score,suspect,verified,split
a/1.png,cat,dog,0.9,1,0,train
a/2.png,cat,dog,0.8,1,1,train
b/2.png,cat,dog,0.1,0,0,train
b/3.png,../dog,../dog,0.1,0,0,train
gone.png,cat,cat,0.1,0,0,train
"""


@pytest.fixture
def table(tmp_path):
    for seed, name in enumerate(["a/1.png", "a/2.png", "b/2.png", "b/3.png"]):
        write_image(tmp_path / "photos" / name, seed)
    (tmp_path / "photos/labels.csv").write_text(LABELS)
    return tmp_path / "photos/labels.csv"


def origins(out, table):
    named = {path.read_bytes(): path.relative_to(table.parent).as_posix() for path in table.parent.glob("*/*")}
    return {path.relative_to(out).as_posix(): named[path.read_bytes()] for path in out.glob("*/*")}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("flags", "first"), [([], "cat"), (["--copy", "--accept-suggestions"], "dog")])
def test_folders_take_suggestions_only_when_asked(table, tmp_path, cli, flags, first):
    for _ in range(2):  # the second is how an interrupted export goes on
        with pytest.warns(UserWarning, match="gone.png"):
            assert cli("export", table, tmp_path / "out", *flags)[0] == 0
    expected = {
        f"{first}/1.png": "a/1.png",
        "cat/2.png": "a/2.png",
        "cat/2-2.png": "b/2.png",
        "_._dog/3.png": "b/3.png",
    }
    assert origins(tmp_path / "out", table) == expected
    assert (tmp_path / "out/cat/2.png").is_symlink() == (not flags)


def test_nothing_is_written_if_a_file_is_in_the_way(table, tmp_path, cli):
    write_image(precious := tmp_path / "out/cat/2.png", 9)
    before = precious.read_bytes()
    status, _, errors = cli("export", table, tmp_path / "out", "--copy")
    assert (status, str(precious) in errors) == (1, True)
    assert [path.read_bytes() for path in (tmp_path / "out").glob("*/*")] == [before]


@pytest.fixture
def phone_photo(tmp_path):
    """Stored sideways and partly transparent."""
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 4), np.uint8)
    (exif := Image.Exif())[0x0112] = 6
    Image.fromarray(pixels).resize((70, 50)).save(tmp_path / "photo.jpg", "PNG", exif=exif)
    return tmp_path / "photo.jpg"


def predicted(cli, photo):
    row = next(csv.DictReader(io.StringIO(cli("predict", CHECKPOINT, photo, "--top", 3)[1])))
    assert row["stray"] == ""  # only fit knows typical photos
    return {row[f"label{rank}"]: pytest.approx(float(row[f"probability{rank}"]), abs=2e-4) for rank in ("", "_2", "_3")}


def best_three(names, probabilities):
    return dict(sorted(zip(names, probabilities.tolist(), strict=True), key=lambda pair: -pair[1])[:3])


def test_the_cards_snippet_gives_what_predict_gives(phone_photo, cli, monkeypatch):
    config, variables = read_config(CHECKPOINT), {}
    snippet = re.search(r"```python\n(.*?)```", model_card(config | {"grey_range": [0, 4096]}, {}), re.DOTALL)[1]
    monkeypatch.chdir(phone_photo.parent)
    exec(snippet.replace(REPO_PLACEHOLDER, CHECKPOINT.as_posix()), variables)
    assert best_three(config["label_names"], variables["probabilities"]) == predicted(cli, phone_photo)


def test_the_onnx_file_alone_gives_what_predict_gives(tmp_path, cli):
    onnxruntime = pytest.importorskip("onnxruntime")
    write_image(photo := tmp_path / "photo.png", 0, (70, 50))
    assert cli("export", CHECKPOINT, tmp_path / "model.onnx")[0] == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    about = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    side, method = about["preprocessing"]["resize"], about["preprocessing"]["interpolation"]
    pixels = np.array(Image.open(photo).resize((side, side), Image.Resampling[method.upper()]))
    assert best_three(about["label_names"], session.run(None, {"pixels": pixels[None]})[0][0]) == predicted(cli, photo)
    assert "already exists" in cli("export", CHECKPOINT, tmp_path / "model.onnx")[2]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("first", [[], ["--copy"]])
@pytest.mark.parametrize("second", [[], ["--copy"]])
def test_a_second_export_leaves_exactly_the_new_list(table, tmp_path, cli, first, second):
    assert cli("export", table, tmp_path / "out", *first)[0] == 0
    table.write_text("path,label\na/1.png,dog\na/2.png,cat\n")
    assert cli("export", table, tmp_path / "out", *second)[0] == 0
    assert origins(tmp_path / "out", table) == {"dog/1.png": "a/1.png", "cat/2.png": "a/2.png"}
    assert {path.is_symlink() for path in tmp_path.glob("out/*/*")} == {not second}
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [".noisyzoo-export.json", "cat", "dog"]
    assert "holds the photos" in cli("export", table, table.parent, *second)[2]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", ["backup", "sorted by hand", "original gone", "linked class"])
def test_an_export_destroys_no_photo_that_it_could_not_make_again(case, table, tmp_path, cli):
    photos, out = table.parent, tmp_path / "out"
    table.write_text("path,label\na/1.png,cat\na/2.png,dog\n")
    assert cli("export", table, out, "--copy")[0] == 0
    if case == "backup":
        shutil.copytree(photos, out / "originals")
    elif case == "sorted by hand":
        shutil.copy(photos / "b/3.png", out / "cat")
    elif case == "original gone":
        (photos / "a/1.png").unlink()
    else:
        shutil.rmtree(out / "dog")
        (out / "dog").symlink_to(photos / "b")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.png")}
    status, _, errors = cli("export", table, out, "--copy")
    assert status == 1 and "Nothing was written" in errors
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.png")} == before
