import math
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.losses.base import pick
from noisyzoo.strategies.base import Batch, Diagnostic, Networks, Strategy, register_strategy
from noisyzoo.strategies.history import History, class_history, votes
from noisyzoo.strategies.mixing import Mixer
from noisyzoo.strategies.selection import smallest, weighted_mean

GROUPS = [f"{loss} loss,\n{spread} uncertainty" for loss in ("low", "high") for spread in ("low", "high")]


@register_strategy("foci")
class Foci(Strategy):
    """Screens out likely wrong labels, and stresses samples with a low loss and a high uncertainty. Shin et al., 2020.

    `mixup_alpha` above 0 and `scoring="eval"` take a second forward pass, and so apply only through `step`.
    """

    protocol = "foci"

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        noise_rate: float,
        warmup: int = 25,
        history: int = 15,
        threshold: float = 0.1,
        weighting: Literal["both", "equal", "loss", "uncertainty"] = "both",
        scoring: Literal["train", "eval"] = "train",
        mixup_alpha: float = 0.0,
        per_class: bool = False,
        standardize: Literal["batch", "kept"] = "batch",
    ) -> None:
        super().__init__(num_samples, num_classes, selects=True)
        self.noise_rate = in_range("noise_rate", noise_rate, 0, 1, ends="[)")
        self.warmup = in_range("warmup", warmup, 0)
        self.threshold = in_range("threshold", threshold, 0, 1)
        self.weighting, self.scoring, self.per_class = weighting, scoring, per_class
        self.standardize = standardize
        self.confidences = History(num_samples, in_range("history", history, 2))
        self.predictions = class_history(num_samples, history, num_classes)
        self.mixer = Mixer(mixup_alpha) if mixup_alpha else None

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return {"warmup": task.scaled(25, of=100), "history": task.scaled(15, of=100, at_least=2)}

    def schedule(self, epoch: int) -> None:
        self.phase = int(epoch >= self.warmup)

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        if self.mixer or self.scoring == "eval":
            return super().loss(logits, labels, indices)
        return weighted_mean(cross_entropy(logits, labels, reduction="none"), self.weigh(logits, labels, indices))

    def step(self, networks: Networks, batch: Batch) -> Tensor:
        (network,) = self.begin(networks, batch)
        images, labels = batch.views[0], batch.labels
        if not self.mixer and self.scoring == "train":
            return self.loss(network(images), labels, batch.indices)
        unmixed = network.evaluate(images) if self.scoring == "eval" else network.peek(images)
        weights = self.weigh(unmixed, labels, batch.indices)
        if not self.mixer:
            return weighted_mean(cross_entropy(network(images), labels, reduction="none"), weights)
        mix = self.mixer(len(labels))
        logits = network(mix(images))
        own = weighted_mean(cross_entropy(logits, labels, reduction="none"), weights)
        partner = weighted_mean(cross_entropy(logits, labels[mix.partners], reduction="none"), weights[mix.partners])
        return mix.weight * own + (1 - mix.weight) * partner

    @torch.no_grad()
    def weigh(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        """Record this visit, and return each sample's weight up to a common factor."""
        log_confidence = pick(logits.log_softmax(-1), labels)
        confidence = log_confidence.exp()
        confidences, filled = self.confidences.append(indices, confidence)
        classes, _ = self.predictions.append(indices, logits.argmax(-1))
        if self.phase == 0:
            return torch.ones_like(confidence)

        agreeing, spread = votes(classes, filled)
        inconsistent = spread / math.log(self.predictions.length) > self.threshold
        label_wins = ((classes == labels[:, None]) & filled).sum(1) == agreeing.amax(1)
        low_loss = smallest(-log_confidence, 1 - self.noise_rate, within=labels if self.per_class else None)
        kept = torch.where(inconsistent, low_loss, label_wins)
        self.remember(self.selected, indices, kept)
        if self.weighting == "equal":
            return kept.to(confidence.dtype)

        uncertainty = variance(confidences, filled)
        if self.weighting == "both":
            raw = (confidence * uncertainty).sqrt()
        else:
            raw = confidence if self.weighting == "loss" else uncertainty
        among = kept if self.standardize == "kept" else torch.ones_like(kept)
        centred = raw - weighted_mean(raw, among)
        deviation = weighted_mean(centred.square(), among).sqrt()
        return (centred / deviation.clamp_min(1e-12)).sigmoid() * kept

    def diagnostic(self, labels: Tensor) -> Diagnostic:
        """The last loss and the variance are each cut at the 1 − τ quantile."""
        everyone = torch.arange(self.num_samples, device=labels.device)
        confidences, filled = self.confidences.read(everyone)
        latest = confidences[everyone, (self.confidences.visits.long() - 1) % self.confidences.length]
        low_loss, certain = (smallest(each, 1 - self.noise_rate) for each in (-latest, variance(confidences, filled)))
        return Diagnostic("FOCI's four groups after the last epoch", 2 * ~low_loss + ~certain, labels, groups=GROUPS)


def variance(records: Tensor, filled: Tensor) -> Tensor:
    """Population variance of each row's filled records."""
    count = filled.sum(1, keepdim=True).clamp_min(1)
    return ((records - records.sum(1, keepdim=True) / count).square() * filled / count).sum(1)
