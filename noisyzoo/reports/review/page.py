"""Writes the page."""

from pathlib import Path

import numpy as np

from noisyzoo.data.user.photos import UserData
from noisyzoo.reports.label_report import write_label_report
from noisyzoo.reports.review.findings import Findings


def write_review_page(target: Path, findings: Findings) -> None:
    is_test = np.array(findings.listing.splits)[findings.rows] == "test"
    rows, test = findings.rows[~is_test], findings.rows[is_test]
    first, second = findings.guesses[rows, :2].T
    write_label_report(
        target,
        UserData(findings.listing, (*findings.class_names,), findings.labels, rows, rows, rows[:0], test, []),
        scores=np.nan_to_num(findings.scores[rows]),
        suspect=findings.suspect[rows],
        alternative=np.where(first == findings.labels[rows], second, first),
        notes=findings.notes,
        results=findings.results,
    )
