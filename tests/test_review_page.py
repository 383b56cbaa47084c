"""The review page in a real browser, on the file: addresses that users have."""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from review_browser import browser, expect, press, save

from noisyzoo.data.images import StreamedImages
from noisyzoo.data.photos import Photos
from noisyzoo.data.user.listing import Listing, Note
from noisyzoo.data.user.read import list_user_data
from noisyzoo.review import pictures
from noisyzoo.review.findings import Findings
from noisyzoo.review.page import write_review_page

__all__ = ["browser"]  # a fixture

AXE = Path(__file__).parents[1] / "node_modules/axe-core/axe.min.js"
CLASSES = ["</script><img src=x onerror=alert(1)>", "=1+1", 'dress,"b";é']
NAMES = [f"-{n:02} #%.png" for n in range(60)]  # the last two are test photos
GIVEN = {name: CLASSES[n % 3] for n, name in enumerate(NAMES)}


def write_photos(root, blue=0):
    root.mkdir()
    for n, name in enumerate(NAMES):
        Image.new("RGB", (300, 200), (4 * n, 0, blue)).save(root / name)
    return Listing([root / name for name in NAMES], NAMES, [*GIVEN.values()], ["train"] * 58 + ["test"] * 2, root)


def findings_of(listing, classes=CLASSES):
    """By the number in its name, photos 0 to 5 and 58 are suspect, 6 strays, 7 to 9 are copies and 10 leaks."""
    numbers = np.array([NAMES.index(name) for name in listing.names])
    labels = np.array([classes.index(label) for label in listing.labels])
    groups = np.select([np.isin(numbers, [7, 8, 9]), np.isin(numbers, [10, 59])], [7, 10], numbers)
    more = {
        "groups": groups,
        "verified": np.array(listing.verified or [False] * len(numbers)),
        "review": listing.review,
        "sizes": np.where(numbers[:, None] == 9, [600, 400], [300, 200]),
    }
    images = StreamedImages(listing.source, 8)
    return Findings(
        photos=Photos.of(classes, images, labels, listing.splits, listing.names, root=listing.root, **more),
        scores=0.55 - numbers / 110,
        suspect=((numbers < 6) | (numbers == 58)) & ~np.array(listing.verified or False),
        guesses=(labels[:, None] + [1, 0, 2]) % 3,
        features=np.stack([np.cos(numbers / 40), np.sin(numbers / 40)], 1),
        stray=numbers == 6,
        look_alikes=[(1, 2)],
        notes=[Note("Skipped:", [CLASSES[0]])],
        results={"estimated_noise": 0.1, "estimated_noise_by_class": dict.fromkeys(CLASSES, 0.1)},
    )


@pytest.fixture
def findings(tmp_path):
    return findings_of(write_photos(tmp_path / "photos"))


@pytest.fixture
def visit(browser, tmp_path, findings):
    """Writes a page and opens it, in a browser that has never seen it unless `context` is given."""
    contexts, problems = [], []

    def write_and_open(findings=findings, context=None, before=None, **options):
        write_review_page(target := tmp_path / f"report-{len(contexts)}.html", findings)
        contexts.append(context or browser.new_context(**{"viewport": {"width": 1280, "height": 720}} | options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda sent: sent.url.startswith(("data:", "blob:", "file:")) or problems.append(sent.url))
        if before:
            page.add_init_script(before)
        page.goto(target.as_uri())
        page.wait_for_selector(".card")
        return page

    yield write_and_open
    for context in contexts:
        context.close()
    assert not problems


def changes(file):
    """What `fit` reads from a download, by photo number: a class's number, or None if dropped, and if verified."""
    listing = list_user_data(file)
    read = dict(zip(listing.names, zip(listing.labels, listing.verified, strict=True), strict=True))
    return {
        n: (CLASSES.index(read[name][0]), read[name][1]) if name in read else None
        for n, name in enumerate(NAMES)
        if read.get(name) != (GIVEN[name], False)
    }


def selected(page):
    return NAMES.index(page.text_content("#path"))


def test_every_view_by_keyboard_and_the_round_trip(visit, tmp_path):
    page = visit()
    press(page, "a k d d u ArrowRight 3 v d v")
    expect(page.locator("figcaption")).to_contain_text(["600 × 400", "300 × 200", "300 × 200"])
    press(page, "2 v a v k v k")
    expected = {0: (1, True), 1: (1, True), 2: None, 4: (0, True), 58: (1, True)} | dict.fromkeys([6, 7, 9, 10])
    expect(page.locator("#views small")).to_have_text(["2 left", "done", "done", "done", "done", "done", "60"])
    expect(page.locator("#agreement")).to_have_text("You agreed with 3 of the last 4 suspects.")
    table = save(page, tmp_path, "#save-csv")
    assert changes(table) == changes(save(page, tmp_path)) == expected
    assert list_user_data(table).first_labels == [GIVEN[name] for name in list_user_data(table).names]
    header, *rows = csv.reader(table.read_text("utf-8-sig").splitlines())
    assert header == ["path", "label", "split", "root", "verified", "first_label"]
    assert not any(cell.startswith(("-", "=")) for row in rows for cell in row)
    assert [row[0] for row in rows if row[2] == "test"] == [f"'{name}" for name in NAMES[58:]]


def test_the_spot_check_hides_the_models_opinion_and_reaches_the_saved_file(visit, tmp_path):
    page = visit()
    page.click("#views [name=spot]")
    expect(page.locator("#evidence")).not_to_contain_text(re.compile(r"\d%|suggest"))
    press(page, "k d k k")
    expect(page.locator("#guide")).to_contain_text("1 of 4 answers found one.")
    page.reload()
    check = list_user_data(save(page, tmp_path)).review["spotCheck"]["train"]
    assert (check["answers"], check["wrong"], check["unchecked"]) == (4, 1, 54)
    expect(page.locator("#remaining")).to_contain_text(f"{check['low']} to {check['high']}")


def test_no_slip_of_a_key_or_a_finger_decides(visit, tmp_path):
    page = visit(findings_of(write_photos(tmp_path / "more"), [*CLASSES, *(f"dog {n}" for n in range(997))]))
    press(page, "l Enter d k ArrowDown Escape d")  # the picker is left unchanged, and D then drops
    press(page, "l ArrowDown ArrowDown ArrowDown Escape")
    press(page, "/ a d Backspace Backspace Escape v")  # letters in the search box
    assert selected(page) == 1
    press(page, "f a Escape Control+d")
    page.keyboard.down("k")
    page.keyboard.down("k")  # held down
    page.keyboard.up("k")
    page.dblclick("#choices [name=d]")
    press(page, "l D R Enter d")
    page.dblclick("#undo")
    expect(page.locator('[data-place="3"] [name=a]')).to_have_attribute("aria-pressed", "false")  # a third label
    assert changes(save(page, tmp_path)) == {0: None, 1: (1, True), 2: None, 3: (2, True)}
    press(page, "l")
    page.keyboard.type("DOG 99")
    expect(page.locator("#picker li")).to_have_text(["dog 99", *(f"dog 99{n}" for n in range(7))])


def test_decisions_survive_reloads_and_reach_other_tabs(visit):
    page = visit()
    page.on("dialog", lambda dialog: dialog.accept())
    for dropped in range(1, 6):
        press(page, "d")
        page.reload()
        expect(page.locator("#tally")).to_contain_text(f" {dropped} dropped")
    other = visit(context=page.context)
    press(other, "k")
    expect(page.locator("#tally")).to_have_text("0 relabelled, 1 kept, 5 dropped.")
    expect(other.locator("#saved")).to_have_text("Saved in this browser")
    press(page, "?")
    page.click("#forget")
    expect(page.locator("#tally")).to_have_text("0 relabelled, 0 kept, 0 dropped.")


def test_quick_clicks_all_count(visit):
    page = visit()
    box, mouse = page.locator("#choices [name=d]").bounding_box(), page.context.new_cdp_session(page)
    for count, seconds in enumerate([0, 0.3, 0.6, 0.7], 1):  # the last is half of a double click
        for kind in ("mousePressed", "mouseReleased"):
            click = {"type": kind, "button": "left", "clickCount": count, "timestamp": 2e9 + seconds}
            mouse.send("Input.dispatchMouseEvent", click | {"x": box["x"] + 9, "y": box["y"] + 9})
    assert selected(page) == 3


def test_decisions_that_an_earlier_page_kept_in_the_browser_come_back(visit, tmp_path):
    page = visit()
    changed = [{"about": "photo", "subject": NAMES[0], "choice": "label", "label": label} for label in CLASSES[1:]]
    dropped = [{"about": "copy", "subject": NAMES[n], "choice": "drop" if n > 7 else "keep"} for n in (7, 8, 9)]
    actions = [
        {"id": "a", "by": "Bob", "time": "2026-01-01", "changes": [changed[0] | {"was": CLASSES[0]}]},
        {"id": "b", "by": "", "time": "2026-01-02", "changes": [changed[1] | {"was": CLASSES[0]}]},
        {"id": "c", "by": "", "time": "2026-01-03", "changes": dropped},
    ]
    store = """(actions) => new Promise((done) => indexedDB.open("noisyzoo-reviews", 1).onsuccess = ({target}) => {
        const writing = Object.assign(target.result.transaction("actions", "readwrite"), {oncomplete: () => done()});
        for (const action of actions) writing.objectStore("actions").put({set: 1, action}, [1, action.id]);
    })"""
    page.evaluate(store, actions)
    page.reload()
    expect(page.locator("#opinions li")).to_have_count(2)
    assert changes(save(page, tmp_path)) == {0: (2, True), 8: None, 9: None}


@pytest.mark.parametrize("broken", ["IDBFactory.prototype.open", "IDBTransaction.prototype.commit"])
def test_a_browser_that_cannot_save_says_so_and_warns_until_a_file_is_saved(visit, tmp_path, broken):
    page = visit(before=f"{broken} = function () {{ this.abort(); }}")
    warns = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert not page.evaluate(warns)
    press(page, "d")
    expect(page.locator("#saved")).to_contain_text("Not saved")
    assert page.evaluate(warns)
    assert changes(save(page, tmp_path)) == {0: None}
    expect(page.locator("#saved")).to_have_text("Saved in a file only")
    assert not page.evaluate(warns)


def test_two_people_merge_and_another_data_set_is_refused(visit, tmp_path):
    ann, bob = visit(), visit()
    press(ann, "a a")
    press(bob, "a k d")
    ann.set_input_files("#open-input", bobs := save(bob, tmp_path, person="Bob"))
    said = f"{bobs.name} added 3 decisions, and changed 1 photo. 1 disagreement to settle."
    expect(ann.locator("#message")).to_have_text(said)
    expect(ann.locator("#opinions li")).to_have_text([f"You: {CLASSES[2]}", f"Bob: {CLASSES[1]}"])
    assert list_user_data(save(ann, tmp_path)).notes[0].items == [NAMES[1]]
    ann.reload()
    ann.wait_for_selector(".card")
    press(ann, "u")
    expect(ann.locator("#tally")).to_have_text("2 relabelled, 0 kept, 0 dropped.")
    ann.set_input_files("#open-input", bobs)
    ann.click("#choices [name=m]")
    assert changes(save(ann, tmp_path)) == {0: (1, True), 1: (2, True), 2: None}

    other = visit(findings_of(write_photos(tmp_path / "cars", blue=99)), ann.context)  # the same names and labels
    other.set_input_files("#open-input", bobs)
    expect(other.locator("#message")).to_contain_text(f"Not opened: {bobs.name} is a review of “photos”")
    expect(other.locator("#tally")).to_have_text("0 relabelled, 0 kept, 0 dropped.")


def test_a_refit_does_not_ask_again_in_another_browser(visit, tmp_path):
    page = visit()
    press(page, "a d v k v k v k v v 1")
    refit = findings_of(list_user_data(first := save(page, tmp_path, person="first")))
    assert 2 not in refit.photos.labels
    page = visit(refit)
    expect(page.locator("#views small")).to_have_text(["1 left", "done", "done", "done", "done", "done", "60"])
    assert json.loads(save(page, tmp_path).read_text())["photos"] == json.loads(first.read_text())["photos"]
    press(page, "Shift+V End")
    assert selected(page) == 1  # which was dropped
    press(page, "r Home r Shift+V Shift+V Shift+V Shift+V Home k")
    assert changes(save(page, tmp_path)) == {6: (0, True)}


def test_a_late_undo_brings_back_what_a_table_had_verified(visit, tmp_path):
    listing = replace(write_photos(tmp_path / "table"), verified=[name == NAMES[0] for name in NAMES])
    bob = visit(findings_of(listing))
    bob.click("#views [name=all]")
    press(bob, "1")
    relabelled = save(bob, tmp_path, person="Bob")
    assert changes(relabelled) == {0: (1, True)}
    assert list_user_data(relabelled).first_labels == ["", *listing.labels[1:]]
    ann = visit(findings_of(list_user_data(relabelled)))
    press(bob, "u")
    ann.set_input_files("#open-input", save(bob, tmp_path))
    expect(ann.locator("#message")).to_contain_text("changed 1 photo")
    assert changes(save(ann, tmp_path)) == {0: (0, True)}


def test_search_browse_and_decide_many_with_the_mouse(visit, tmp_path):
    page = visit()
    page.click('[data-place="1"] [name=k]')
    page.click('[data-place="2"] [name=d]')
    page.click('[data-place="2"] [name=d]')  # a later click takes it back
    page.click("#tick-all")
    page.click('[data-place="5"] .tick')
    expect(page.locator("#choices [name=a]")).to_have_text("A Accept: 4 photos")
    press(page, "f")
    expect(page.locator("#viewer-caption")).to_have_text(NAMES[5])  # the selected photo, which is not ticked
    press(page, "Escape")
    page.click("#choices [name=a]")
    page.locator("#classes button", has_text="dress").click()
    page.fill("#search", str(tmp_path / "photos" / NAMES[55]))  # of another class
    press(page, "Enter d")
    page.locator("#classes button", has_text="=1+1").click()  # photos 0 and 3 have joined it
    page.click('[data-place="4"] .frame')
    page.click('[data-place="6"] .frame', modifiers=["Shift"])
    press(page, "l d Enter")
    in_bulk = {0: 1, 2: 0, 3: 1, 4: 2, 7: 2, 10: 2, 13: 2}
    assert changes(save(page, tmp_path)) == {1: (1, True), 55: None} | {n: (to, False) for n, to in in_bulk.items()}
    page.click("#views [name=all]")
    page.click("#next-page")
    assert (selected(page), page.text_content("#page")) == (48, "49–60 of 60")


def test_a_suspect_is_shown_beside_the_nearest_trusted_photos_of_both_classes(visit):
    shown = visit().locator(".comparison img").evaluate_all("images => images.map(image => image.alt)")
    assert [NAMES.index(name) for name in shown] == [9, 12, 15, 18, 7, 10, 13, 16]


def test_originals_come_from_disk_or_are_said_to_be_missing(visit, findings, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MAX_THUMBNAILS", 1)
    page = visit()
    expect(page.locator('[data-place="3"] img')).to_have_js_property("naturalWidth", 300)
    press(page, "f")
    expect(page.locator("#viewer img")).to_have_js_property("naturalWidth", 300)
    moved = findings.photos.root.rename(tmp_path / "moved é")
    page.reload()
    expect(page.locator('[data-place="3"]')).to_contain_text("Original not available")
    press(page, "f")
    expect(page.locator("#viewer")).to_contain_text("The original is not in")
    expect(page.locator("#viewer img")).to_have_js_property("naturalWidth", 224)
    press(page, "Escape ?")
    page.fill("#folder", str(moved))
    press(page, "Tab Escape")
    expect(page.locator('[data-place="3"] img')).to_have_js_property("naturalWidth", 300)
    assert list_user_data(save(page, tmp_path)).root == moved


def test_a_python_data_set_with_nothing_found(visit, findings, tmp_path):
    images = StreamedImages([Image.new("RGB", (8, 8))] * 60, 8)
    photos = replace(findings.photos, images=images, groups=np.arange(60), root=None)
    bare = {"features": None, "stray": None, "look_alikes": (), "notes": (), "results": {}}
    page = visit(replace(findings, photos=photos, suspect=np.zeros(60, bool), scores=np.full(60, np.nan), **bare))
    expect(page.locator("#views button")).to_have_text(
        ["Next most doubtful", "Spot check", "Test spot check", "All photos 60"]
    )
    press(page, "d")
    lines = save(page, tmp_path, "#save-csv").read_text("utf-8-sig").splitlines()
    assert (lines[0], len(lines)) == ("path,label,split,verified,first_label", 60)


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (900, 600), (390, 664)])
def test_tabs_the_overview_long_names_and_ticks_are_in_view(visit, findings, width, height):
    names = [f"{'Pembroke_Welsh_corgi_' * 2}{n}" for n in range(3)]
    results = {"holdout_accuracy": 80, "estimated_noise": 0.1, "estimated_noise_range": [0.05, 0.2]}
    findings = replace(findings, photos=replace(findings.photos, class_names=tuple(names)), results=results)
    page = visit(findings, viewport={"width": width, "height": height})
    cut_short = """() => [...document.querySelectorAll("b, .row span, th span, #choices button")]
        .filter((node) => node.clientWidth && node.scrollWidth > node.clientWidth).map((node) => node.textContent)"""
    for tab in page.locator("#views button").all():
        expect(tab).to_be_in_viewport(ratio=1)
    assert page.evaluate(cut_short) == []
    press(page, "x ArrowRight")
    expect(page.locator(".main-photo img")).to_have_attribute("alt", NAMES[1])
    expect(page.locator(".ticked img")).to_be_in_viewport()
    page.click('[data-place="5"] .tick')
    expect(page.locator("#choices [name=d]", has_text="2 photos")).to_be_in_viewport(ratio=1)
    if width < 1100:
        page.click("#show-overview")
        press(page, "d")  # which must not decide unseen
    expect(page.get_by_text("agreement with held-out labels")).to_be_in_viewport()
    expect(page.locator("#confusions button").first).to_be_in_viewport()
    assert page.evaluate(cut_short) == []
    page.locator("#classes button").first.click()
    expect(page.locator(".main-photo")).to_be_in_viewport()
    expect(page.locator("#tally")).to_have_text("0 relabelled, 0 kept, 0 dropped.")


@pytest.mark.parametrize(("width", "height", "scheme"), [(1280, 720, "light"), (390, 664, "dark")])
def test_every_view_fits_the_screen_and_passes_axe(visit, tmp_path, width, height, scheme):
    page, other = visit(viewport={"width": width, "height": height}, color_scheme=scheme), visit()
    press(page, "a k d")
    press(other, "k")
    page.set_input_files("#open-input", save(other, tmp_path))
    expect(page.locator("#opinions")).to_be_visible()
    out_of_view = """() => [...document.querySelectorAll("#evidence button, #choices button")].filter((node) => {
        const box = node.getBoundingClientRect(), top = document.elementFromPoint(box.x + 9, box.bottom - 3);
        return box.top < 0 || box.right > innerWidth || box.height < 20 || !node.contains(top);
    }).map((node) => node.title || node.textContent)"""
    press(page, "Escape")
    for _ in range(11):
        press(page, "v")
        assert page.evaluate(out_of_view) == []
        assert page.evaluate("document.documentElement.scrollWidth") == width

    if not AXE.exists():
        pytest.skip("needs axe-core, which `npm ci` installs")
    page.evaluate(AXE.read_text("utf-8"))
    for keys in [*["v"] * 11, "v v Control+a", "Escape l d", "Escape f", "Escape ?", "Escape Control+s"]:
        press(page, keys)
        found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == [], keys
