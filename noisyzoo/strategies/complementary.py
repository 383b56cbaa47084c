from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.losses import Loss, create_loss
from noisyzoo.losses.base import pick
from noisyzoo.strategies.base import Diagnostic, Strategy, register_strategy
from noisyzoo.strategies.history import History, RunningMean
from noisyzoo.strategies.probability import entropy
from noisyzoo.strategies.selection import smallest, weighted_mean

ROBUST_LOSS_OPTIONS: dict[str, dict[str, Any]] = {"nce_rce": {"alpha": 10.0, "beta": 0.1}}


@register_strategy("complementary")
class Complementary(Strategy):
    """Cross-entropy on confident pseudo-labels, and a robust loss on the given labels. Wang et al., 2021."""

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        warmup: int = 60,
        easy_fraction: float = 0.9,
        hard_fraction: float = 1.0,
        alpha: float = 1.0,
        robust_loss: str | Loss | None = "mae",
        window: int | None = None,
        q: float = 1 / 3,
        confidence_penalty: bool = False,
    ) -> None:
        super().__init__(num_samples, num_classes, selects=True)
        self.warmup = in_range("warmup", warmup, 0)
        self.easy_fraction = in_range("easy_fraction", easy_fraction, 0, 1, ends="(]")
        self.hard_fraction = in_range("hard_fraction", hard_fraction, 0, 1, ends="(]")
        self.alpha, self.q = in_range("alpha", alpha, 0), in_range("q", q, 0, 1)
        self.confidence_penalty = confidence_penalty
        if isinstance(robust_loss, str):
            options = ROBUST_LOSS_OPTIONS.get(robust_loss, {})
            robust_loss = None if robust_loss == "none" else create_loss(robust_loss, **options)
        self.robust_loss = robust_loss
        self.predictions: History | RunningMean
        if window is None:
            self.predictions, self.record_from = RunningMean(num_samples, num_classes), warmup // 2
        else:
            self.predictions, self.record_from = History(num_samples, in_range("window", window, 1), num_classes), 0

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return {"warmup": task.scaled(60, of=300), "confidence_penalty": task.class_conditional}

    def schedule(self, epoch: int) -> None:
        self.phase = (epoch >= self.record_from) + (epoch >= self.warmup)

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        log_probs = logits.log_softmax(-1)
        if self.phase < 2:
            if self.phase == 1:
                self.predictions.append(indices, log_probs.exp())
            return self.warmup_loss(log_probs, labels)
        pseudo_labels, easy, hard = self.split(log_probs.exp(), labels, indices)
        loss = weighted_mean(cross_entropy(logits, pseudo_labels, reduction="none"), easy)
        if self.robust_loss is not None:
            loss = loss + self.alpha * weighted_mean(self.robust_loss.per_sample(log_probs, labels), hard)
        return loss

    def warmup_loss(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        confidence = pick(log_probs, labels).exp()
        losses = (2 - 2 * confidence) * confidence.detach().clamp_min(1e-4) ** -self.q
        if self.confidence_penalty:
            losses = losses + (log_probs.exp() * log_probs).sum(-1)
        return losses.mean()

    def easy_count(self, size: int) -> int:
        """Rounded as in the authors' code, where floating point makes 0.9 of 100 come to 91."""
        return max(1, size - int(size * (1 - self.easy_fraction)))

    @torch.no_grad()
    def split(self, probs: Tensor, labels: Tensor, indices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Pseudo-labels, and the easy and hard masks, from earlier visits; then record this one."""
        mean = self.predictions.mean(indices, default=probs)
        self.predictions.append(indices, probs)
        pseudo_labels, doubt = mean.argmax(-1), entropy(mean)
        easy = doubt.argsort(stable=True).argsort() < self.easy_count(len(doubt))
        hard = torch.ones_like(easy) if self.hard_fraction == 1 else smallest(-doubt, self.hard_fraction)
        self.remember(self.selected, indices, easy & (pseudo_labels == labels))
        return pseudo_labels, easy, hard

    def diagnostic(self, labels: Tensor) -> Diagnostic:
        uniform = torch.full((1, 1), 1 / self.num_classes, device=labels.device)
        means = self.predictions.mean(torch.arange(self.num_samples, device=labels.device), uniform)
        title = "Entropy of the mean prediction after the last epoch"
        return Diagnostic(title, entropy(means), means.argmax(1), noun="pseudo-label")
