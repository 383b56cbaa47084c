import shutil

import numpy as np
import pytest
from PIL import Image

from noisyzoo.cells import as_cell
from noisyzoo.data.user.listing import Note
from noisyzoo.data.user.photos import check_user_data, list_user_data
from noisyzoo.reports import label_report

sync_api = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

# A busy Chromium now and then forgets what a file: page stored, so tests of storage intercept this address.
SERVED = "http://localhost/report.html"
CLASSES = ["</script><img src=x onerror=alert(1)>", "=1+1", 'a,"b";é']
GIVEN = {f"-{n:02}.png": CLASSES[n % 3] for n in range(12)}  # the first six are suspect, and the last is a test photo


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_report(browser, tmp_path):
    (root := tmp_path / "photos").mkdir()
    lines = ["path\tlabel\tsplit"]
    for n, (name, label) in enumerate(GIVEN.items()):
        Image.new("RGB", (300, 200), (20 * n, 0, 0)).save(root / name)
        lines.append(f"{name}\t{as_cell(label)}\t{'test' if n == 11 else 'train'}")
    (root / "list.csv").write_text("\n".join(lines), "utf-8")
    photos, problems = check_user_data(list_user_data(root / "list.csv")), []
    page = browser.new_context(viewport={"width": 1300, "height": 800}).new_page()
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog) or dialog.dismiss())
    page.on("request", lambda sent: sent.url.startswith(("data:", "blob:")) or problems.append(sent.url))

    def write_and_open(suspects=6, served=False):
        scores = 0.5 + (suspects - 0.5 - np.arange(11)) / 25
        label_report.write_label_report(
            tmp_path / "report.html",
            photos,
            scores=scores,
            suspect=scores > 0.5,
            alternative=(photos.labels[photos.scored] + 1) % 3,
            notes=[Note("Skipped:", [CLASSES[0]])],
            results={"estimated_noise": 0.5, "estimated_noise_by_class": dict.fromkeys(CLASSES, 0.5)},
        )
        page.context.route(SERVED, lambda route: route.fulfill(path=tmp_path / "report.html"))
        page.goto(SERVED if served else (tmp_path / "report.html").as_uri())
        return page

    yield write_and_open
    page.context.close()
    assert set(problems) in ({SERVED}, {(tmp_path / "report.html").as_uri()})


def corrected(page, folder):
    """What `fit` reads from the download, saved far from the photos."""
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(target := folder / "downloads" / download.value.suggested_filename)
    assert not any(line.startswith("-") or ",=" in line for line in target.read_text("utf-8").splitlines())
    photos = check_user_data(list_user_data(target))
    assert [photos.listing.names[row] for row in photos.test] == ["-11.png"]
    return {name: photos.class_names[label] for name, label in zip(photos.listing.names, photos.labels, strict=True)}


def visible(page):
    return page.locator(".card:visible").evaluate_all("cards => cards.map(card => +card.dataset.photo)")


def test_keyboard_review_survives_a_reload_and_the_round_trip(open_report, tmp_path):
    page = open_report(served=True)
    assert page.locator(".card .given").all_text_contents() == [*GIVEN.values()][:11]
    assert page.locator("#notes li").text_content() == CLASSES[0]
    assert page.locator("#photo").evaluate("photo => photo.decode().then(() => photo.naturalWidth)") == 224
    for key in ["a", "k", "d", "d", "u", "ArrowRight", "A", "ArrowUp"]:
        page.keyboard.press(key)
    assert page.locator(".selected").get_attribute("data-photo") == "2"
    page.reload()
    progress = "4 of 6 suspects reviewed · 2 relabelled, 1 kept, 1 dropped"
    sync_api.expect(page.locator("#progress")).to_have_text(progress)  # the browser stores in the background
    expected = GIVEN | {"-00.png": CLASSES[1], "-04.png": CLASSES[2]}
    del expected["-02.png"]
    assert corrected(page, tmp_path) == expected


def test_two_tabs_share_their_decisions(open_report):
    first = open_report(served=True)
    second = first.context.new_page()
    second.goto(first.url)
    first.keyboard.press("d")
    sync_api.expect(second.locator("#progress")).to_contain_text("1 dropped")


def test_filters_and_mouse(open_report, tmp_path):
    page = open_report()
    page.locator("#classes button", has_text="=1+1").click()
    assert visible(page) == [1, 4, 7, 10]
    page.click('[data-photo="1"] [data-action=keep]')
    page.click("#accept-all")
    page.select_option("#state", "open")
    assert visible(page) == [7, 10]
    assert page.locator("#confusions td button").all_text_contents() == ["2", "2", "2"]
    page.locator("#confusions td button").last.click()
    assert visible(page) == [2, 5, 8]
    page.select_option("#relabel", "1")
    page.click('[data-photo="8"] [data-action=drop]')
    expected = GIVEN | {"-04.png": CLASSES[2], "-02.png": CLASSES[1]}
    del expected["-08.png"]
    assert corrected(page, tmp_path) == expected


def test_suspects_beyond_the_cards_are_still_in_the_download(open_report, tmp_path, monkeypatch):
    monkeypatch.setattr(label_report, "MAX_CARDS", 2)
    page = open_report()
    assert visible(page) == [0, 1]
    assert "The other 4 suspects" in page.text_content("main")
    page.select_option("#unreviewed", "accept")
    assert corrected(page, tmp_path) == GIVEN | {f"-{n:02}.png": CLASSES[(n + 1) % 3] for n in range(6)}


def test_a_report_without_suspects(open_report, tmp_path):
    page = open_report(suspects=0)
    assert page.text_content("#confusions-hint") == "No label is suspect."
    assert corrected(page, tmp_path) == GIVEN
