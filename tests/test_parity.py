"""Our methods against the numbers that their authors' code gave. `benchmarks/parity/` records them."""

import importlib
import json
import math

import pytest
from helpers import ROOT, python

from benchmarks.parity.harness import FIXTURES, TOLERANCE, differences, thinned
from noisyzoo.recipes.standing import parities

RECORDED = [
    pytest.param(driver, path.stem, case, numbers, id=f"{path.stem}-{driver}-{case}")
    for path in sorted(FIXTURES.glob("*.json"))
    for driver, entry in json.loads(path.read_text("utf-8")).items()
    for case, numbers in entry["cases"].items()
]


@pytest.mark.parametrize(("driver", "method", "case", "theirs"), RECORDED)
def test_gives_the_authors_numbers(driver, method, case, theirs):
    comparisons = importlib.import_module(f"benchmarks.parity.{driver}").COMPARISONS
    (comparison,) = (each for each in comparisons if (each.method, each.case) == (method, case))
    gaps = differences(thinned(comparison.replay()), theirs)
    assert max(gaps.values()) <= TOLERANCE, gaps


@pytest.mark.parametrize("ours", [{}, {"losses": [1.0]}, {"losses": [1.0, math.nan]}])
def test_a_missing_short_or_undefined_series_is_no_match(ours):
    assert differences(ours, {"losses": [1.0, 2.0]}) == {"losses": math.inf}


def test_every_claim_of_sameness_has_its_recorded_comparison(cli):
    recorded = {
        (path.stem, entry["repository"], entry["commit"])
        for path in FIXTURES.glob("*.json")
        for entry in json.loads(path.read_text("utf-8")).values()
    }
    assert {each[:3] for each in parities().values()} <= recorded
    assert "[from the paper only]" in cli("list", "strategies", "foci")[1]
    assert "[same as yikun2019/PENCIL at 8a89ed5]" in cli("list", "strategies", "pencil")[1]


def test_the_manual_shows_the_present_standing():
    """In a new process, since other tests register methods."""
    page = python(
        "-c", "from benchmarks.parity.table import *; print(current_page() == PAGE.read_text('utf-8'))", cwd=ROOT
    )
    assert page.stdout == "True\n", page.stderr
