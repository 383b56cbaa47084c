"""Our methods against the numbers that their authors' code gave. `benchmarks/parity/` records them."""

import importlib
import json
import math

import pytest

from benchmarks.parity.harness import FIXTURES, TOLERANCE, differences, thinned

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
