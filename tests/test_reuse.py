"""A finished run stands only for its own data and code."""

import sys

import pytest
from helpers import planned, write_clothing1m, write_image

from noisyzoo.core import plugins
from noisyzoo.losses import LOSSES
from noisyzoo.runs.plan import folder_name
from noisyzoo.runs.spec import RunSpec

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


LOSS = "import noisyzoo\nfrom {} import POWER\n@noisyzoo.register_loss('mine')\nclass A(noisyzoo.Loss): power = POWER\n"


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "mine").mkdir()
    yield lambda: [folder_name(RunSpec.of(settings, "")) for settings in planned(["mine_digits", "ce_digits"])]
    LOSSES.pop("mine"), plugins.LOADED.clear()
    for name in ("mine", "mine.loss", "mine.helper", "my_helper", "my_loss"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("plugin", "helper"), [("mine.loss", "mine.helper"), ("my_loss", "my_helper"), ("./my_loss.py", "mine.helper")]
)
def test_a_run_is_known_by_the_code_that_ran(plugin, helper, folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    helper_file = tmp_path / f"{helper.replace('.', '/')}.py"
    helper_file.write_text("POWER = 2\n")
    (tmp_path / (plugin if "/" in plugin else f"{plugin.replace('.', '/')}.py")).write_text(LOSS.format(helper))

    def after(edit, *, reloaded):
        helper_file.write_text(edit)
        plugins.load_plugins([plugin] * reloaded)
        return LOSSES["mine"].power, *folders()

    first = after("POWER = 2\n", reloaded=True)
    assert after("# Squares.\nPOWER = (2)\n", reloaded=True) == after("POWER = 3\n", reloaded=False) == first
    power, mine, ce = after("POWER = 3\n", reloaded=True)
    assert (power, mine != first[1], ce) == (3, True, first[2])


def test_each_of_our_strategies_has_a_digest_of_its_own():
    assert len({RunSpec.of(each, "").code for each in planned(["ce_digits", "sop_digits", "foci_digits"])}) == 3
