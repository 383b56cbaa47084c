"""The evidence of a network about the labels that it is being trained on."""

from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor, nn

from noisyzoo.losses.base import pick
from noisyzoo.scoring.agreement import LEAST_KAPPA, RELIABLE, agreement
from noisyzoo.scoring.verdict import Verdict

TOLERATED_FALSE_SUSPECTS = 0.1  # as a share of all labels
OWN_MISTAKES = 1 / 3  # the share of its suspects that a sure network may expect to be wrong about


class LabelEvidence(nn.Module):
    """Each given label against its strongest rival, at up to five points of the run.

    The last network alone may have memorised the wrong labels, and a table of all classes may not fit.
    """

    margins: Tensor
    rivals: Tensor
    sureness: Tensor

    def __init__(self, num_samples: int, epochs: int) -> None:
        super().__init__()
        passes = min(5, max(1, epochs // 8))
        self.epochs = [epochs * (k + 1) // passes - 1 for k in range(passes)]
        self.register_buffer("margins", torch.zeros(num_samples, passes))
        self.register_buffer("rivals", torch.zeros(num_samples, passes, dtype=torch.int32))
        self.register_buffer("sureness", torch.zeros(num_samples, passes))

    def add(self, epoch: int, logit_batches: Iterable[Tensor], labels: Tensor) -> None:
        column, start = self.epochs.index(epoch), 0
        for logits in logit_batches:
            rows = slice(start, start := start + len(logits))
            probs = logits.softmax(-1)
            strongest, rival = probs.scatter(1, labels[rows, None], -1.0).max(1)
            self.margins[rows, column] = (strongest - pick(probs, labels[rows])).cpu()
            self.rivals[rows, column] = rival.cpu()
            self.sureness[rows, column] = probs.amax(1).cpu()

    def verdict(self, labels: Tensor, own: Verdict | None = None, unable: str | None = None) -> Verdict:
        """A method's `own` verdict if the network has earned trust. Scores pass 0.5 where the rivals lead."""
        support = ((self.rivals[:, :, None] == self.rivals[:, None, :]) * (1 + self.margins[:, None, :])).sum(2)
        ranking = Verdict(labels, (1 + self.margins.mean(1)) / 2, pick(self.rivals, support.argmax(1)).long(), True)
        unable = unable or self._too_weak(ranking.suggested, (own or ranking).suspect, labels)
        return replace(ranking, unable=unable) if unable else own or ranking

    def _too_weak(self, predicted: Tensor, suspect: Tensor, labels: Tensor) -> str | None:
        found = agreement(predicted, self.sureness.mean(1), labels)
        if found.kappa < LEAST_KAPPA:
            return "The network agrees with the labels hardly more than by chance, so it cannot tell which are wrong."
        if self._sure_of(suspect) and not _neglects_a_class(predicted, labels):
            return None
        false_suspects = float(suspect.float().mean()) - found.surest_disagreement
        if found.reliability < RELIABLE or false_suspects > max(
            2 * found.surest_disagreement, TOLERATED_FALSE_SUSPECTS
        ):
            return "The network errs too often, or has learnt too many wrong labels, to tell which labels are wrong."
        return None

    def _sure_of(self, suspect: Tensor) -> bool:
        """A method that learns only the labels that it trusts is surest on those, which understates its reliability."""
        return bool(1 - self.sureness.mean() < OWN_MISTAKES * suspect.float().mean())


def _neglects_a_class(predicted: Tensor, labels: Tensor) -> bool:
    """Robust losses can give up on a whole class, and be sure of the mistake."""
    given = torch.bincount(labels, minlength=int(predicted.max()) + 1)
    return bool((2 * torch.bincount(predicted, minlength=len(given)) < given).any())
