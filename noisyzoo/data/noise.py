"""The labels that a noise spec makes. The same spec and seed always give the same labels."""

import numpy as np
import torch
from torch import Tensor

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.noise_spec import Noise
from noisyzoo.data.benchmarks import Benchmark
from noisyzoo.data.class_pairs import similar_classes


def transition_matrix(noise: Noise, class_names: tuple[str, ...], confusion: np.ndarray | None = None) -> np.ndarray:
    """T[i, j] = P(given j | true i). `nearest` needs the `confusion` of a network trained on clean labels."""
    size = len(class_names)
    same = np.eye(size)
    other, following = (1 - same) / (size - 1), np.roll(same, 1, axis=1)
    if noise.kind == "asymmetric":
        moves = [same[similar_classes(class_names)]]
    elif noise.kind == "nearest":
        assert confusion is not None
        mistakes = confusion * (1 - same)
        mistakes = np.where(mistakes.sum(1, keepdims=True) > 0, mistakes, other)
        moves = [mistakes / mistakes.sum(1, keepdims=True)]
    else:
        anywhere = np.full_like(same, 1 / size)
        moves = {"symmetric": [other], "uniform": [anywhere], "pair": [following], "mixed": [following, other]}[
            noise.kind
        ]
    return (1 - sum(noise.rates)) * same + sum(rate * move for rate, move in zip(noise.rates, moves, strict=True))


def benchmark_matrix(
    noise: Noise, benchmark: Benchmark, class_names: tuple[str, ...], confusion: np.ndarray | None = None
) -> np.ndarray:
    """The benchmark's own flips, in the order of a copy's `class_names`."""
    if noise.kind not in ("pair", "mixed", "asymmetric"):
        return transition_matrix(noise, class_names, confusion)
    if (positions := benchmark.official_positions(class_names)) is None:
        raise NoisyzooError(
            f"{noise.kind} noise follows the official classes of {benchmark.title}, and this copy's folders have "
            "other names. Give them the official names, or choose noise that treats all classes alike."
        )
    return transition_matrix(noise, benchmark.class_names or class_names)[np.ix_(positions, positions)]


def draw_labels(labels: Tensor, matrix: np.ndarray, seed: int) -> Tensor:
    draws = np.random.default_rng(seed).random(len(labels))
    given = torch.empty_like(labels)
    for label, row in enumerate(matrix):
        members = (labels == label).numpy()
        bounds = row.cumsum()
        given[members] = torch.from_numpy(np.searchsorted(bounds / bounds[-1], draws[members], side="right"))
    return given


def instance_labels(images: Tensor, labels: Tensor, num_classes: int, rate: float, seed: int) -> Tensor:
    """Xia et al., 2020: each sample has its own flip rate, and a random projection of its pixels picks the class."""
    random = np.random.default_rng(seed)
    flip_rates = np.full(len(labels), np.nan if rate else 0.0)
    while (outside := ~((flip_rates >= 0) & (flip_rates <= 1))).any():
        flip_rates[outside] = random.normal(rate, 0.1, outside.sum())
    given = labels.numpy().copy()
    for label in range(num_classes):
        members = np.flatnonzero(labels.numpy() == label)
        pixels = images[members].flatten(1).numpy() / 255
        scores = pixels @ random.normal(size=(pixels.shape[1], num_classes))
        scores[:, label] = -np.inf
        wrong = (scores + random.gumbel(size=scores.shape)).argmax(1)  # a draw from softmax(scores)
        given[members] = np.where(random.random(len(members)) < flip_rates[members], wrong, label)
    return torch.from_numpy(given)
