from typing import Any

from torch import Tensor

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.strategies.base import Strategy, register_strategy
from noisyzoo.strategies.history import History
from noisyzoo.strategies.probability import entropy, imbalance, one_hot, soft_cross_entropy


@register_strategy("joint_optimization")
class JointOptimization(Strategy):
    """Replaces labels with the mean of recent predictions, then trains a fresh network on them. Tanaka et al., 2018."""

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        warmup: int = 70,
        retrain_from: int = 200,
        history: int = 10,
        alpha: float = 1.2,
        beta: float = 0.8,
    ) -> None:
        super().__init__(num_samples, num_classes, selects=True)
        self.warmup, self.retrain_from = in_range("warmup", warmup, 0), in_range("retrain_from", retrain_from, warmup)
        self.alpha, self.beta = in_range("alpha", alpha, 0), in_range("beta", beta, 0)
        self.predictions = History(num_samples, in_range("history", history, 1), num_classes)

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        published = {"warmup": 70, "retrain_from": 200, "history": 10}
        alpha, beta = (0.8, 0.4) if task.class_conditional else (1.2, 0.8)
        return {name: task.scaled(epochs, of=320) for name, epochs in published.items()} | {
            "alpha": alpha,
            "beta": beta,
        }

    def schedule(self, epoch: int) -> None:
        self.phase = (epoch >= self.warmup) + (epoch >= self.retrain_from)

    def restart_epochs(self, epochs: int) -> tuple[int, ...]:
        return (self.retrain_from,)

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        targets = one_hot(labels, self.num_classes)
        if self.phase > 0:
            targets = self.predictions.mean(indices, default=targets)
            self.remember(self.selected, indices, targets.argmax(-1) == labels)
        loss = soft_cross_entropy(logits, targets).mean()
        if self.phase == 2:
            return loss
        probs = logits.softmax(-1)
        self.predictions.append(indices, probs)
        return loss + self.alpha * imbalance(logits) + self.beta * entropy(probs).mean()
