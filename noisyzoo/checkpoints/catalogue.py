"""The trained checkpoints. A tagged name never changes its weights."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from noisyzoo.core.files import read_json

BUNDLED = Path(__file__).parent / "bundled"
CATALOGUE = BUNDLED / "catalogue.json"


@dataclass(frozen=True)
class Checkpoint:
    recipe: str
    tag: str
    architecture: str
    noise: str
    accuracy: float  # of the stored file, on the benchmark's test set, or on a substitute's own held-out photos
    paper_accuracy: str | None  # under the paper's protocol, whatever this checkpoint's departures
    departures: dict[str, str]  # setting: "ours (the recipe's)"
    epochs: int
    hardware: str
    commit: str
    sha256: str
    location: str  # "package", or "hf-hub:ORG/NAME@COMMIT"
    frozen: bool = False  # a head on a pretrained backbone
    substitute: str | None = None  # the notice of weights that did not learn the recipe's data

    @property
    def name(self) -> str:
        return f"{self.recipe}.{self.tag}"

    def describe(self) -> str:
        network = f"a head on the pretrained {self.architecture}," if self.frozen else self.architecture
        if self.substitute:
            return (
                f"{self.name}: {network} with {self.accuracy:.2f}% accuracy on held-out photos of its own data set. "
                + self.substitute
            )
        return (
            f"{self.name}: {network} trained for {self.epochs} epochs with {self.noise} label noise, "
            f"{self.accuracy:.2f}% test accuracy."
        )


@cache
def checkpoints() -> tuple[Checkpoint, ...]:
    return tuple(Checkpoint(**record) for record in read_json(CATALOGUE))


def find_checkpoint(name: str) -> Checkpoint | None:
    """A plain name gives the best: the one nearest its recipe, then the longest trained. Test accuracy has no say.

    A head on a pretrained backbone has not the recipe's network and input size, so a plain name gives one only where
    it would otherwise give a substitute. That comes last.
    """
    found = [record for record in checkpoints() if name in (record.name, record.recipe)]
    if not any(record.substitute for record in found):
        found = [record for record in found if name == record.name or not record.frozen]
    return min(found, key=lambda r: (bool(r.substitute), r.frozen, len(r.departures), -r.epochs), default=None)
