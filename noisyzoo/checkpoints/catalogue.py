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
    accuracy: float  # of the stored file, on the benchmark's test set
    paper_accuracy: str | None  # under the paper's protocol, whatever this checkpoint's departures
    departures: dict[str, str]  # setting: "ours (the recipe's)"
    epochs: int
    hardware: str
    commit: str
    sha256: str
    location: str  # "package", or "hf-hub:ORG/NAME@COMMIT"
    frozen: bool = False  # a head on a pretrained backbone

    @property
    def name(self) -> str:
        return f"{self.recipe}.{self.tag}"

    def describe(self) -> str:
        network = f"a head on the pretrained {self.architecture}," if self.frozen else self.architecture
        return (
            f"{self.name}: {network} trained for {self.epochs} epochs with {self.noise} label noise, "
            f"{self.accuracy:.2f}% test accuracy."
        )


@cache
def checkpoints() -> tuple[Checkpoint, ...]:
    return tuple(Checkpoint(**record) for record in read_json(CATALOGUE))


def find_checkpoint(name: str) -> Checkpoint | None:
    """A plain name gives the best: the one nearest its recipe, then the longest trained. Test accuracy has no say.

    It never gives a head on a pretrained backbone, whose network and input size are not the recipe's.
    """
    found = [record for record in checkpoints() if name == record.name or (name == record.recipe and not record.frozen)]
    return min(found, key=lambda record: (len(record.departures), -record.epochs), default=None)
