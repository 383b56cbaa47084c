"""Noise specs, and the labels that they make. The same spec and seed always give the same labels."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from noisyzoo.data.class_pairs import similar_classes
from noisyzoo.errors import NoisyzooError, unknown_name

KINDS = ("none", "symmetric", "uniform", "pair", "asymmetric", "mixed", "nearest", "instance", "human")
# The shares of wrong labels that Wei et al. published for CIFAR-N.
HUMAN_RATES = {
    "worst": 0.4021,
    "aggregate": 0.0901,
    "random1": 0.1723,
    "random2": 0.1812,
    "random3": 0.1764,
    "noisy100": 0.402,
}


@dataclass(frozen=True)
class Noise:
    kind: str
    rates: tuple[float, ...] = ()
    variant: str = ""

    @classmethod
    def parse(cls, spec: str) -> "Noise":
        kind, _, argument = (part.strip() for part in spec.lower().partition(":"))
        if kind not in KINDS:
            raise unknown_name("noise", kind, KINDS)
        if kind == "human":
            if argument not in HUMAN_RATES:
                raise unknown_name("set of human labels", argument, HUMAN_RATES)
            return cls(kind, variant=argument)
        example = {"none": "none", "mixed": "mixed:0.3,0.1"}.get(kind, f"{kind}:0.4")
        malformed = NoisyzooError(f"Cannot read the noise {spec!r}. Write it like {example}.")
        try:
            rates = tuple(float(rate) for rate in argument.split(",")) if argument else ()
        except ValueError:
            raise malformed from None
        if len(rates) != {"none": 0, "mixed": 2}.get(kind, 1):
            raise malformed
        if not (all(rate >= 0 for rate in rates) and sum(rates) <= 1):
            raise NoisyzooError(f"The noise rate in {spec!r} must lie between 0 and 1, as in {example}.")
        return cls(kind, rates)

    def __str__(self) -> str:
        argument = self.variant or ",".join(map(str, self.rates))
        return f"{self.kind}:{argument}" if argument else self.kind

    @property
    def nominal_rate(self) -> float:
        return HUMAN_RATES[self.variant] if self.variant else round(float(sum(self.rates)), 12)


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
