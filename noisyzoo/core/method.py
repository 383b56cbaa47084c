"""What a loss or a strategy tells the recipes about itself."""

from dataclasses import dataclass
from typing import Any, ClassVar


@dataclass(frozen=True)
class Task:
    """The run that a method is asked to suggest its settings for."""

    dataset: str
    protocol: str
    num_classes: int
    epochs: int
    noise_kind: str
    noise_rate: float
    batch_size: int = 128

    @property
    def many_classes(self) -> bool:
        """Papers give one setting for CIFAR-10 and one for CIFAR-100; other data takes the nearer."""
        return self.num_classes > 30

    @property
    def class_conditional(self) -> bool:
        return self.noise_kind in ("pair", "asymmetric", "mixed", "nearest")

    def scaled(self, epochs: int, *, of: int, at_least: int = 1) -> int:
        """The length that is to this run what `epochs` is to a run of `of` epochs."""
        return max(at_least, int(epochs * self.epochs / of + 0.5))


class Method:
    protocol: ClassVar[str] = "complementary"  # the default, on benchmarks that have it
    capturable: ClassVar[bool] = True  # static shapes and no host reads, so a CUDA graph can replay it

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        """Constructor options that depend on the data, the noise or the length of the run."""
        return {}

    @classmethod
    def recipe_settings(cls, task: Task) -> dict[str, Any]:
        """Settings of the loop that the method cannot do without."""
        return {}

    @classmethod
    def unsuitable(cls, num_classes: int) -> str | None:
        """Why the method cannot work with so many classes, if it cannot."""
        return None
