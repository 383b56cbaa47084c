"""What the audit hands to training."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from noisyzoo.scoring.class_table import ClassTable


@dataclass(frozen=True)
class Lesson:
    """Rows of the listing, and what is believed of each one's class."""

    rows: np.ndarray
    beliefs: ClassTable

    @property
    def labels(self) -> Tensor:
        return self.beliefs.classes.gather(1, self.beliefs.values.argmax(1, keepdim=True))[:, 0]

    @property
    def noise_rate(self) -> float:
        """The share of `labels` that is expected to be wrong still."""
        return max(0.0, 1 - float(self.beliefs.values.amax(1).mean()))


@dataclass(frozen=True)
class Course:
    """`first` was judged without the held-out labels. `closing` has those photos too, if there are any."""

    first: Lesson
    closing: Lesson | None
    holdout: np.ndarray
    flip: bool = False
