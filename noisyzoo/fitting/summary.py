"""A fit's results as the terminal shows them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from noisyzoo.data.user.listing import printable

CLASSES_SHOWN = 5


def summary(folder: Path, results: dict[str, Any]) -> str:
    where = [f"Review them in {folder / 'report.html'}", f"The model and labels.csv are in {folder}"]
    return "\n".join(map(printable, [*_accuracy(results), *_labels(results), *_other_faults(results), *where]))


def _accuracy(results: dict[str, Any]) -> Iterator[str]:
    if "test_accuracy" in results:
        yield f"Test accuracy: {results['test_accuracy']:.1f}%"
    if leaked := results.get("leaked_test_photos"):
        without = results.get("test_accuracy_without_leaks")
        rest = "" if without is None else f"; without them, the accuracy is {without:.1f}%"
        yield f"  Test photos with a near-copy in training: {leaked:,} of {results['test_samples']:,}{rest}"
    if "holdout_accuracy" in results:
        yield (
            f"Held-out accuracy: {results['holdout_accuracy']:.1f}%, measured on noisy labels, "
            "so the true accuracy is probably higher"
        )
    elif "test_accuracy" not in results:
        yield "Accuracy was not measured: too few photos could be held out"


def _labels(results: dict[str, Any]) -> Iterator[str]:
    verified = f", and {results['verified']:,} are verified" * bool(results["verified"])
    yield f"Suspect labels: {results['suspects']:,} of {results['scored_samples']:,}{verified}"
    rates, (low, high) = results["estimated_noise_by_class"], results["estimated_noise_range"]
    noisiest = [name for name in sorted(rates, key=rates.get, reverse=True)[:CLASSES_SHOWN] if rates[name] >= 0.005]
    highest = "; highest in " * bool(noisiest) + ", ".join(f"{name} {rates[name]:.0%}" for name in noisiest)
    yield f"Estimated noise: {results['estimated_noise']:.0%} (between {low:.0%} and {high:.0%}){highest}"
    if results["estimated_noise_warnings"]:
        yield "  This estimate is unreliable; notes.txt says why"
    if doubtful := results.get("doubtful_test_labels"):
        yield f"Doubtful test labels: {doubtful:,} of {results['test_samples']:,}, in test_labels.csv"
    if annotators := results.get("annotators"):
        yield f"Annotators: {annotators:,}, with their reliability in annotators.csv"


def _other_faults(results: dict[str, Any]) -> Iterator[str]:
    left_out = f", of which {results['strays_left_out']:,} were left out of training" * bool(results["strays_left_out"])
    yield f"Photos that look like none of the classes: {results['strays']:,}{left_out}"
    details = (
        f", with {results['photos_in_copy_groups']:,} photos; labels differ in {results['conflicting_copy_groups']:,}"
    )
    yield f"Groups of near-copies: {results['copy_groups']:,}" + details * bool(results["copy_groups"])
    if pairs := [" and ".join(pair) for pair in results["look_alike_classes"]]:
        more = f"; and {len(pairs) - CLASSES_SHOWN} more pairs" * (len(pairs) > CLASSES_SHOWN)
        yield f"Classes that the photos hardly tell apart: {'; '.join(pairs[:CLASSES_SHOWN])}{more}"
