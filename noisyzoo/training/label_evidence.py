from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from noisyzoo.losses.base import pick
from noisyzoo.strategies import Strategy


@dataclass(frozen=True)
class Judgement:
    """What a run says of its training labels, on the CPU."""

    suggested: Tensor
    scores: Tensor
    suspect: Tensor
    results: dict[str, Any]  # its entries in `results.json`


class LabelEvidence(nn.Module):
    """Each given label against its strongest rival, at up to five points of the run.

    The last network alone may have memorised the wrong labels, and a table of all classes may not fit.
    """

    margins: Tensor
    rivals: Tensor

    def __init__(self, num_samples: int, epochs: int) -> None:
        super().__init__()
        passes = min(5, max(1, epochs // 8))
        self.epochs = [epochs * (k + 1) // passes - 1 for k in range(passes)]
        self.register_buffer("margins", torch.zeros(num_samples, passes))
        self.register_buffer("rivals", torch.zeros(num_samples, passes, dtype=torch.int32))

    def add(self, epoch: int, logit_batches: Iterable[Tensor], labels: Tensor) -> None:
        column, start = self.epochs.index(epoch), 0
        for logits in logit_batches:
            rows = slice(start, start := start + len(logits))
            probs = logits.softmax(-1)
            strongest, rival = probs.scatter(1, labels[rows, None], -1.0).max(1)
            self.margins[rows, column] = (strongest - pick(probs, labels[rows])).cpu()
            self.rivals[rows, column] = rival.cpu()

    def judgement(self, strategy: Strategy, labels: Tensor) -> Judgement:
        own = strategy.label_scores(labels)
        suggested, scores = (each.cpu() for each in own or self.verdict(labels.cpu()))
        results: dict[str, Any] = {"score_meaning": "probability" if own else "ranking"}
        results |= {key: value for key, value in strategy.metrics().items() if key == "estimated_noise"}
        return Judgement(suggested, scores, scores > 0.5, results)

    def verdict(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Suggested labels, and scores that pass 0.5 where the rivals lead on average."""
        scores = (1 + self.margins.mean(1)) / 2
        support = ((self.rivals[:, :, None] == self.rivals[:, None, :]) * (1 + self.margins[:, None, :])).sum(2)
        return torch.where(scores > 0.5, pick(self.rivals, support.argmax(1)).long(), labels), scores
