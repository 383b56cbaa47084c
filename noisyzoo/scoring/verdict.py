"""What a judge says of each label, whatever its evidence was."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from noisyzoo.scoring.class_table import ClassTable


@dataclass(frozen=True)
class Verdict:
    labels: Tensor
    scores: Tensor  # the probability that the label is wrong, or with `only_ranks` a number that rises with it
    rivals: Tensor  # the likeliest other class
    only_ranks: bool = False
    unable: str | None = None  # why the judge cannot be trusted to flag any label

    @classmethod
    def of(cls, beliefs: ClassTable, labels: Tensor) -> "Verdict":
        best = beliefs.values.masked_fill(beliefs.at(labels), -1).argmax(1, keepdim=True)
        return cls(labels, beliefs.doubts(labels), beliefs.classes.gather(1, best).flatten())

    @property
    def suspect(self) -> Tensor:
        return (self.scores > 0.5) & (self.unable is None)

    @property
    def suggested(self) -> Tensor:
        return torch.where(self.suspect, self.rivals, self.labels)

    @property
    def results(self) -> dict[str, Any]:
        """Its entries in `results.json`."""
        meaning = {"score_meaning": "ranking" if self.only_ranks else "probability", "labels_judged": not self.unable}
        return meaning | ({"labels_not_judged_because": self.unable} if self.unable else {})

    def sparing(self, verified: Any) -> "Verdict":
        return replace(self, scores=self.scores.masked_fill(torch.tensor(verified), 0))
