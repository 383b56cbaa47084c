"""Noise specs such as `pair:0.4`, as users type them."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from noisyzoo.core.errors import NoisyzooError, unknown_name

FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".npy")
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
        if re.fullmatch(r"file:[\w.-]+#[0-9a-f]{8}", spec):
            return cls("file", variant=spec.removeprefix("file:"))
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
        return HUMAN_RATES[self.variant] if self.kind == "human" else round(float(sum(self.rates)), 12)


def names_a_file(spec: str) -> bool:
    return spec.lower().endswith(FILE_SUFFIXES)


def spec_of_file(path: Path) -> str:
    """It names the file and its content, but not its place, since a run's settings get published."""
    if not path.is_file():
        raise NoisyzooError(f"The noise file {path} does not exist.")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return f"file:{re.sub(r'[^A-Za-z0-9_.-]', '_', path.name)}#{digest[:8]}"
