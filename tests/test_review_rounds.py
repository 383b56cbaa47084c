"""From a fit through the page to the next fit, by the commands that the page prints."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from colour_photos import COLOURS, write_colour_photos
from PIL import Image
from review_browser import browser, expect, press, save

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.recipes.fit import head_recipe
from noisyzoo.runs.refit import Flags, default_folder

__all__ = ["browser"]  # a fixture
pytestmark = pytest.mark.filterwarnings("ignore")

SAVED = Path(__file__).parent / "fixtures/review_v1/pets.review.json"
RED, GREEN, BLUE = COLOURS


def write_faulty_photos(root):
    write_colour_photos(root)
    for name, colour in {"white": 255, "black": 0}.items():
        pixels = np.random.default_rng(colour).normal(colour, 20, (24, 40, 3)).clip(0, 255)
        Image.fromarray(np.uint8(pixels)).save(root / f"train/blue/{name}.png")
    for n, copy in {11: "train/blue/large", 14: "train/blue/twin", 17: "train/blue/same", 20: "test/blue/leak"}.items():
        image = Image.open(root / f"train/blue/right-{n}.png").point(lambda level: level + 1)
        image.resize((80, 48) if n == 11 else image.size, Image.Resampling.NEAREST).save(root / f"{copy}.png")
    return root


def visit(browser, run):
    page = browser.new_context().new_page()
    page.goto(Path(run, "report.html").absolute().as_uri())
    page.wait_for_selector(".card")
    return page


def decide(page, name, keys):
    page.fill("#search", f"/{name}.png")
    press(page, f"Enter {keys}")


def decide_card(page, view, name, keys):
    page.click(f"#views [name={view}]")
    page.locator(".card", has=page.locator(f'img[alt$="/{name}.png"]')).locator(".frame").click()
    press(page, keys)


def test_two_reviews_merge_refit_and_export_to_the_folders_that_were_decided(browser, cli, tmp_path, monkeypatch):
    root = write_faulty_photos(tmp_path / "Ann's $photos")
    (downloads := tmp_path / "downloads").mkdir()
    monkeypatch.chdir(downloads)
    (plugin := tmp_path / "it's $(mine).py").write_text("")

    def run_printed(page, which):
        words = shlex.split(page.locator("#message code").nth(which).text_content())
        status, output, errors = cli(*words[1:])
        assert (words[0], status) == ("noisyzoo", 0), errors
        return output

    assert cli("fit", root, "--model", "small_cnn", "--image-size", 24, "--plugin", plugin, "--out", "first")[0] == 0
    ann, bob = visit(browser, "first"), visit(browser, "first")
    for name, anns, bobs in [("wrong-0", "a", "a"), ("wrong-1", "a", "k"), ("wrong-2", "d", "a"), ("twin", "d", "")]:
        decide(ann, name, anns)
        decide(bob, name, bobs)
    decide(ann, "wrong-3", "d")
    decide_card(ann, "copies", "large", "a")
    decide_card(ann, "copies", "same", "k")
    decide_card(ann, "leaks", "leak", "a")
    decide(bob, "right-14", "d")  # of which Ann dropped the other copy
    decide_card(bob, "leaks", "leak", "t")
    decide_card(bob, "strays", "black", "d Control+a k")

    ann.set_input_files("#open-input", save(bob, tmp_path, person="Bob"))
    expect(ann.locator("#message")).to_contain_text("4 disagreements")
    for name, side in {"twin": "m", "leak": "m", "wrong-1": "o", "wrong-2": "m"}.items():
        decide_card(ann, "disputes", name, side)
    ann.click("#views [name=all]")
    press(ann, "Control+a a")
    expect(ann.locator("#message")).to_have_text("Done. Accept: 6 photos.")
    expect(ann.locator("#views small")).to_have_text(["done"] * 4 + ["156"])
    save(ann, tmp_path, person="Ann")
    summary = run_printed(ann, 0)
    assert "Suspect labels: 0 of 119" in summary and "none of the classes: 0\n" in summary
    assert "Groups of near-copies: 0 (not counting 1 that the review kept)" in summary

    decide(bob, "wrong-3", "k")  # late, and on a photo that the second fit never saw
    ann = visit(browser, "runs/fit_Ann-s-photos-Ann_review")
    expect(ann.locator("#views small")).to_have_text(["done", "done", "156"])
    ann.set_input_files("#open-input", save(bob, tmp_path))
    expect(ann.locator("#message")).to_contain_text("changed 0 photos. 1 disagreement")
    press(ann, "o")
    save(ann, tmp_path, person="Ann")
    assert "_review_2" in run_printed(ann, 0)
    last = downloads / "runs/fit_Ann-s-photos-Ann_review_2"
    recipe = json.loads((last / "config.json").read_text())["recipe"]
    assert (recipe["model"], recipe["image_size"]) == ("small_cnn", 24)
    assert not any(tmp_path.name in (last / name).read_text() for name in ("config.json", "results.json", "README.md"))

    decided = {path.relative_to(root).parts[::2]: path.parent.name for path in root.rglob("*.png")}
    decided |= {("train", f"wrong-{n}.png"): [RED, GREEN, BLUE][n % 3] for n in (0, *range(4, 10))}
    for name in ("wrong-2", "twin", "right-11", "right-20", "black"):
        del decided["train", f"{name}.png"]
    run_printed(ann, 1)
    assert cli("export", last, "from_run")[0] == 0
    for folder in (Path("cleaned"), Path("from_run")):
        exported = sorted(path.relative_to(folder).parts for path in folder.rglob("*.png"))
        assert exported == sorted((split, label, name) for (split, name), label in decided.items())

    # In an export, a path may have passed to another photo, so the browser's decisions must not follow it there.
    assert cli("fit", "cleaned", "--model", "small_cnn", "--image-size", 24)[0] == 0
    ann.goto(Path("runs/fit_cleaned/report.html").absolute().as_uri())
    expect(ann.locator("#tally")).to_have_text("0 relabelled, 0 kept, 0 dropped.")


@pytest.fixture
def review(tmp_path):
    def with_flags(flags):
        (file := tmp_path / "pets.review.json").write_text(json.dumps(json.loads(SAVED.read_text()) | {"fit": flags}))
        return file

    return with_flags


def test_a_review_supplies_the_flags_that_are_not_given(review):
    first = Flags("small_cnn", None, "gce", 3, {"lr": 0.1, "milestones": (1, 2)})
    file = review(first.for_page(head_recipe("small_cnn", 24), None)["fit"])
    assert Flags().completed_from(file) == Flags("small_cnn", 24, "gce", 3, first.overrides)
    given = Flags("small_cnn", 16, overrides={"lr": 0.5, "epochs": 2})
    assert given.completed_from(file) == Flags("small_cnn", 16, "gce", None, first.overrides | given.overrides)
    assert Flags("resnet18").completed_from(file) == Flags("resnet18", strategy="gce")
    assert Flags(strategy="ce").completed_from(file) == Flags("small_cnn", 24, "ce")
    assert Flags(strategy="none").completed_from(file) == Flags("small_cnn", 24)
    assert Flags().completed_from(SAVED) == Flags()
    with pytest.raises(NoisyzooError, match=r"is damaged: fit\.image_size"):
        Flags().completed_from(review({"image_size": "large"}))


def test_the_flags_that_a_review_adds_are_printed(review, recwarn):
    Flags().completed_from(review(Flags().for_page(head_recipe(), None)["fit"]))
    assert not recwarn  # these are the defaults
    file = review({"model": "small_cnn", "strategy": "gce", "epochs": 3, "overrides": {"lr": 0.1, "q": "$a\x1b"}})
    Flags(epochs=2).completed_from(file)
    said = r"Taken from the review file: --model small_cnn --strategy gce --set lr=0.1 --set 'q=$a\x1b'"
    assert [str(each.message) for each in recwarn] == [said]


@pytest.mark.parametrize("key", ["model.checkpoint_path", "model.pretrained_cfg_overlay"])
def test_a_review_cannot_make_timm_open_a_file(review, key):
    file = review({"model": "small_cnn", "strategy": "gce", "overrides": {key: "weights.pth"}})
    with pytest.raises(NoisyzooError, match="weights from elsewhere"):
        Flags().completed_from(file)
    assert Flags(strategy="none").completed_from(file) == Flags("small_cnn")


def test_the_printed_command_finds_a_plugin_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").touch()
    printed = Flags().for_page(head_recipe(), ["mine", "installed.module"])["plugins"]
    assert shlex.split(printed) == ["--plugin", str(tmp_path / "mine.py"), "--plugin", "installed.module"]


def test_a_model_in_a_folder_is_found_from_anywhere_or_said_to_be_gone(review, tmp_path, monkeypatch):
    shutil.copytree(SAVED.parents[1] / "checkpoint_v1", tmp_path / "mine")
    monkeypatch.chdir(tmp_path)
    file = review(Flags("mine").for_page(head_recipe("mine"), None)["fit"])
    monkeypatch.chdir(tmp_path.parent)
    assert Flags().completed_from(file).model == str(tmp_path / "mine")
    shutil.rmtree(tmp_path / "mine")
    with pytest.raises(NoisyzooError, match="Give a --model"):
        Flags().completed_from(file)


def test_each_round_gets_a_folder_of_its_own_and_resumes_in_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("fit_pets_review", "fit_pets_review_2", "fit_pets_review_3"):
        (folder := default_folder(SAVED, resume=False)).mkdir(parents=True)
        assert folder == Path("runs", name)
        (folder / "model.safetensors").touch()
        assert default_folder(SAVED, resume=True) == folder
        (folder / "results.json").touch()
