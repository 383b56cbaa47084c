from dataclasses import dataclass

import torch
from torch import Tensor

CHUNK_CELLS = 4_000_000
MAX_CHUNK_ROWS = 2048


@dataclass(frozen=True)
class ClassTable:
    """Values for some classes of every sample, so that many samples with many classes still fit in memory.

    `classes` and `values` are both [N, K]. Where K is the number of classes, the classes are in order.
    """

    classes: Tensor
    values: Tensor
    num_classes: int

    @classmethod
    def one_hot(cls, labels: Tensor, num_classes: int) -> "ClassTable":
        return cls(labels[:, None], torch.ones(len(labels), 1), num_classes)

    def __len__(self) -> int:
        return len(self.classes)

    def dense(self, rows: Tensor | slice) -> Tensor:
        values = self.values[rows]
        return values.new_zeros(len(values), self.num_classes).scatter_add_(1, self.classes[rows], values)

    def totals(self) -> Tensor:
        return torch.bincount(self.classes.flatten(), self.values.flatten(), self.num_classes)


def row_chunks(count: int, width: int) -> list[slice]:
    step = max(1, min(MAX_CHUNK_ROWS, CHUNK_CELLS // width))
    return [slice(start, start + step) for start in range(0, count, step)]


def likeliest_classes(scores: Tensor, labels: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """The `width` best classes of each row, always with the given label among them, and their scores."""
    if width >= scores.shape[1]:
        return torch.arange(scores.shape[1]).expand_as(scores), scores
    classes = scores.scatter(1, labels[:, None], torch.inf).topk(width).indices
    return classes, scores.gather(1, classes)
