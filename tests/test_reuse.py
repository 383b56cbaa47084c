"""A finished run stands only for its own data and code."""

import importlib
import sys

import pytest
from helpers import planned, write_clothing1m, write_image

from noisyzoo.losses import LOSSES
from noisyzoo.runs.plan import folder_name
from noisyzoo.runs.source_digest import code_digest

SMALL = ["--model", "small_cnn", "--epochs", 1, "--set", "image_size=16", "--set", "resize=16", "--device", "cpu"]


@pytest.mark.parametrize("changed", [0, -1], ids=["a training image", "a test image"])
def test_changed_data_is_trained_on_again_or_refused(changed, cli, tmp_path):
    keys = write_clothing1m(tmp_path / "clothing1m")
    compare = ["compare", "ce_clothing1m", *SMALL, "--out", tmp_path / "compare", "--data"]
    train = ["train", "ce_clothing1m", *SMALL, "--out", tmp_path / "run", "--resume", "--data"]
    assert cli(*compare, tmp_path)[0] == cli(*train, tmp_path)[0] == cli(*train, tmp_path)[0] == 0
    assert "1 of 1 runs are finished" in cli(*compare, tmp_path)[2]
    assert all("does not exist" in cli(*command, tmp_path / "nowhere")[2] for command in (compare, train))

    write_image(tmp_path / "clothing1m" / keys[changed], 999, (70, 90))
    assert "have changed" in cli(*train, tmp_path)[2]
    assert "finished already" not in cli(*compare, tmp_path)[2]
    assert len(list(tmp_path.glob("compare/*/results.json"))) == 2


def test_a_change_to_a_methods_code_or_its_helpers_gives_another_folder(tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/helper.py").write_text("def power(): return 2\n")
    (tmp_path / "mine/loss.py").write_text(
        "import noisyzoo\nfrom mine.helper import power\nclass A(noisyzoo.Loss): pass\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(LOSSES, "mine", importlib.import_module("mine.loss").A)

    def folders():
        return [folder_name(settings, "") for settings in planned(["mine_digits", "ce_digits"])]

    before = folders()
    (tmp_path / "mine/helper.py").write_text("# Squares.\ndef power():\n    return 2\n")
    assert folders() == before
    (tmp_path / "mine/helper.py").write_text("def power(): return 3\n")
    assert folders()[0] != before[0] and folders()[1] == before[1]
    assert len({*map(code_digest, planned(["ce_digits", "nce_digits", "foci_digits"]))}) == 3
    for name in ("mine", "mine.loss", "mine.helper"):
        del sys.modules[name]
