from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.losses.base import at_least_float32, pick
from noisyzoo.strategies.base import Batch, Networks, Strategy, register_strategy
from noisyzoo.strategies.neighbours import batch_neighbours
from noisyzoo.strategies.network import Network
from noisyzoo.strategies.probability import divergence
from noisyzoo.strategies.teacher import Teacher, gaussian_ramp


@register_strategy("mlnt")
class MetaLearnedNoiseTolerance(Strategy):
    """Seeks weights that still agree with their average after a step on synthetic wrong labels. Li et al., 2019."""

    samples_seen: Tensor
    meta_weight: Tensor
    teacher_decay: Tensor

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        warmup: int = 10,
        ramp: int = 20,
        eta: float = 0.4,
        inner_lr: float = 0.2,
        trials: int = 10,
        neighbours: int = 10,
        second_order: bool = False,
    ) -> None:
        super().__init__(num_samples, num_classes)
        self.warmup, self.ramp = in_range("warmup", warmup, 1), in_range("ramp", ramp, 1)
        self.eta, self.inner_lr = in_range("eta", eta, 0), in_range("inner_lr", inner_lr, 0)
        self.trials, self.neighbours = in_range("trials", trials, 1), in_range("neighbours", neighbours, 1)
        self.second_order = second_order
        self.register_buffer("samples_seen", torch.tensor(0))  # since the warm-up
        self.register_buffer("meta_weight", torch.tensor(0.0))
        self.register_buffer("teacher_decay", torch.tensor(0.0))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        return {"warmup": task.scaled(10, of=120), "ramp": task.scaled(20, of=120)}

    def allocate_for(self, networks: Sequence[Network]) -> None:
        self.teacher, self.reference = Teacher(networks[0]), Teacher(networks[0])

    def schedule(self, epoch: int) -> None:
        self.phase, since = int(epoch >= self.warmup), max(0, epoch - self.warmup)
        self.samples_seen.clamp_(since * self.num_samples, (since + 1) * self.num_samples)
        self.teacher_decay.fill_(0.99 if since < self.ramp else 0.999)

    def step(self, networks: Networks, batch: Batch) -> Tensor:
        (network,) = self.begin(networks, batch)
        images, labels = batch.views[0], batch.labels
        if self.phase == 0:
            self.reference.follow(network, 0.0)
            return cross_entropy(network(images), labels)
        self.teacher.follow(network, self.teacher_decay * (self.samples_seen > 0))  # it starts as a copy
        if self.training:
            progress = self.samples_seen.add_(len(images)) / (self.ramp * self.num_samples)
            self.meta_weight.copy_(self.eta * gaussian_ramp(progress))
        with network.evaluating():
            _, features = network.with_features(images, self.reference.weights)
        _, neighbours = batch_neighbours(features, self.neighbours)
        synthetic = [self.relabel(labels, neighbours) for _ in range(self.trials)]
        meta_loss = self.meta_loss(network, images, synthetic, self.teacher.predict(network, images))
        return cross_entropy(network(images), labels) + self.meta_weight * meta_loss

    def relabel(self, labels: Tensor, neighbours: Tensor) -> Tensor:
        """A random half of the batch takes the label of a random neighbour."""
        size, device = len(labels), labels.device
        donors = pick(neighbours, torch.randint(neighbours.shape[1], (size,), device=device))
        return torch.where(torch.rand(size, device=device).argsort() < size // 2, labels[donors], labels)

    def meta_loss(self, network: Network, images: Tensor, synthetic: Sequence[Tensor], by_teacher: Tensor) -> Tensor:
        """The mean divergence after each trial step. Each gives its gradient at once, so that graphs do not pile up."""
        live = {name: value for name, value in network.module.named_parameters() if value.requires_grad}
        start = [value.detach().requires_grad_() for value in live.values()]

        def logits_under(weights: Sequence[Tensor]) -> Tensor:
            return at_least_float32(network.substituted(dict(zip(live, weights, strict=True)))(images))

        def gradient(loss: Tensor, create_graph: bool = False) -> tuple[Tensor, ...]:
            return torch.autograd.grad(
                loss, start, retain_graph=True, create_graph=create_graph, materialize_grads=True
            )

        values, total = [], [torch.zeros_like(value) for value in start]
        with torch.enable_grad():
            logits = logits_under(start)
            for labels in synthetic:
                slopes = gradient(cross_entropy(logits, labels), self.second_order)
                stepped = [value - self.inner_lr * slope for value, slope in zip(start, slopes, strict=True)]
                disagreement = divergence(by_teacher, logits_under(stepped)).mean()
                torch._foreach_add_(total, gradient(disagreement), alpha=1 / len(synthetic))
                values.append(disagreement.detach())
        carrier = torch.stack([(value * slope).sum() for value, slope in zip(live.values(), total, strict=True)]).sum()
        return torch.stack(values).mean() + (carrier - carrier.detach())
