"""Chromium on file: addresses, for the tests of the review page."""

import shutil

import pytest

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_api.sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=chromium))
        browser.close()


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def save(page, folder, button="#save-review", person=None):
    page.click("#save")
    if person:
        page.fill("#person", person)
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(target := folder / "downloads" / download.value.suggested_filename)
    return target
