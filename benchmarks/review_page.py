"""How quick the review page is on a large set, and whether it keeps decisions through reloads on a busy machine.

python benchmarks/review_page.py speed [--photos 100000]
python benchmarks/review_page.py reloads [--reloads 200] [--busy 2] [--private]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright

from noisyzoo.data.images import StreamedImages
from noisyzoo.data.photos import Photos
from noisyzoo.review.findings import Findings
from noisyzoo.review.page import write_review_page

CLASSES, DISTINCT_PHOTOS = 1000, 100

# From the key's arrival until the frame that shows its effect has been drawn.
TIME_KEYS = """window.delays = [];
addEventListener("keydown", (event) => requestAnimationFrame(() =>
    setTimeout(() => delays.push(performance.now() - event.timeStamp))), true);"""
TIME_OPENING = """new MutationObserver((_, observer) => {
    if (!document.querySelector(".card")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => { window.opened = performance.now(); }));
}).observe(document, {childList: true, subtree: true});"""


def write_page(folder: Path, count: int, suspect_above: float = 0.5) -> Path:
    """A fifth of the scores are above 0.5, and a twentieth of the photos are in pairs. Thumbnails are large."""
    random = np.random.default_rng(0)
    files = [folder / f"{n}.jpg" for n in range(DISTINCT_PHOTOS)]
    for file in files:
        Image.fromarray(random.integers(256, size=(18, 24, 3), dtype=np.uint8)).resize((640, 480)).save(file)
    names, classes = [f"IMG_{n:08}.jpg" for n in range(count)], [f"class {n}" for n in range(CLASSES)]
    for n, name in enumerate(names):
        (folder / name).hardlink_to(files[n % DISTINCT_PHOTOS])
    labels, scores, rows = random.integers(CLASSES, size=count), random.random(count) ** 3, np.arange(count)
    splits = np.where(random.random(count) < 0.1, "test", "train").tolist()
    images, groups = (
        StreamedImages([folder / name for name in names], 224),
        np.where(rows < count // 20, rows // 2, rows),
    )
    findings = Findings(
        photos=Photos.of(classes, images, labels, splits, names, groups=groups, root=folder),
        scores=scores,
        suspect=scores > suspect_above,
        guesses=random.integers(CLASSES, size=(count, 5)),
        features=random.standard_normal((count, 384), np.float32),
        stray=random.random(count) < 0.01,
    )
    start = time.process_time()
    write_review_page(page := folder / "report.html", findings)
    print(f"{count:,} photos: {page.stat().st_size / 1e6:.0f} MB, written in {time.process_time() - start:.1f} CPU s")
    return page


@contextmanager
def browser_page(profile: Path | None) -> Iterator[Page]:
    """Without a profile, the browser stores in memory, as a private window does."""
    with sync_playwright() as playwright:
        chromium, path = playwright.chromium, shutil.which("chromium")
        if profile:
            context = chromium.launch_persistent_context(profile, executable_path=path)
        else:
            context = chromium.launch(executable_path=path).new_context()
        context.set_default_timeout(120_000)
        yield context.new_page()
        context.close()


def speed(folder: Path, photos: int) -> None:
    address = write_page(folder, photos).as_uri()
    with browser_page(folder / "profile") as page:
        page.add_init_script(TIME_OPENING + TIME_KEYS)
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def cpu_ms() -> float:
            """Of the page's main thread since it opened. It stands still while other programs have the core."""
            metrics = devtools.send("Performance.getMetrics")["metrics"]
            return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

        def measure(title: str, view: str) -> None:
            openings = []
            for _ in range(3):
                page.goto(address)
                openings.append(page.wait_for_function("window.opened").json_value())
            opening_cpu = cpu_ms()
            page.click(f"#views [name={view}]")
            before_keys = cpu_ms()
            for count, key in enumerate(["a", "k", "ArrowRight", "d", "1", "u", "ArrowDown", "a"] * 25, 1):
                page.keyboard.press(key)
                page.wait_for_function(f"delays.length === {count}", polling=20)
            median, slow, slowest = np.percentile(page.evaluate("delays"), [50, 95, 100])
            print(f"{title}: opens in {np.median(openings):.0f} ms (median of 3), {opening_cpu:.0f} ms of CPU")
            print(f"  200 keys: median {median:.0f} ms, 95th percentile {slow:.0f} ms, slowest {slowest:.0f} ms")
            print(f"  {(cpu_ms() - before_keys) / 200:.0f} ms of CPU a key")

        measure("A new review", "suspects")
        page.click("#views [name=all]")
        before = cpu_ms()
        page.keyboard.press("Control+a")
        page.keyboard.press("a")
        page.wait_for_selector("#saved[data-saved=saved]")
        print(f"Ticking all photos and accepting: {cpu_ms() - before:.0f} ms of CPU")
        measure("With every suspect decided", "all")


def reloads(folder: Path, count: int, busy: int, private: bool) -> None:
    """Each reload follows a decision at once, without waiting for the page to say that it is saved."""
    address = write_page(folder, 2 * count, suspect_above=0).as_uri()
    load = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(busy)]
    lost, warnings = 0, []
    try:
        with browser_page(None if private else folder / "profile") as page:
            page.on("dialog", lambda dialog: (warnings.append(dialog), dialog.accept()))  # type: ignore
            page.goto(address)
            page.wait_for_selector(".card")
            for _ in range(count):
                before = dropped(page)
                page.keyboard.press("d")
                page.reload()
                page.wait_for_selector(".card")
                lost += dropped(page) != before + 1
            print(f"{count} reloads: {lost} lost something, {dropped(page)} decisions kept, {len(warnings)} warnings")
    finally:
        for process in load:
            process.kill()


def dropped(page: Page) -> int:
    return int(page.inner_text("#tally").split()[-2].replace(",", ""))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["speed", "reloads"])
    parser.add_argument("--photos", type=int, default=100_000)
    parser.add_argument("--reloads", type=int, default=200)
    parser.add_argument("--busy", type=int, default=2, help="processes that only use the CPU")
    parser.add_argument("--private", action="store_true", help="as in a private window")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.what == "speed":
            speed(Path(scratch), arguments.photos)
        else:
            reloads(Path(scratch), arguments.reloads, arguments.busy, arguments.private)
