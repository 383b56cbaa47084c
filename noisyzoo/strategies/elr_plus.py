from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.strategies.base import Batch, Networks, Strategy, register_strategy
from noisyzoo.strategies.elr import EarlyLearningRegularization
from noisyzoo.strategies.mixing import Mixer
from noisyzoo.strategies.network import Network
from noisyzoo.strategies.probability import normalize, one_hot, soft_cross_entropy
from noisyzoo.strategies.teacher import Teacher, gaussian_ramp


@register_strategy("elr_plus")
class EarlyLearningPlus(Strategy):
    """ELR with mixup and two networks, whose averaged weights make each other's targets. Liu et al., 2020."""

    num_networks = 2
    targets: Tensor
    samples_seen: Tensor
    ramped: Tensor

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        beta: float = 0.7,
        strength: float = 3.0,
        teacher_decay: float = 0.997,
        ramp: int = 114,
        refine: bool = False,
        mixup_alpha: float = 1.0,
        ensemble: bool = True,
    ) -> None:
        super().__init__(num_samples, num_classes)
        self.beta, self.strength = in_range("beta", beta, 0, 1, ends="[)"), in_range("strength", strength, 0)
        self.teacher_decay = in_range("teacher_decay", teacher_decay, 0, 1, ends="[)")
        self.ramp, self.refine, self.ensemble = in_range("ramp", ramp, 1), refine, ensemble
        self.mixer = Mixer(mixup_alpha, dominant=True)
        self.register_buffer("targets", torch.zeros(num_samples, 2, num_classes))
        self.register_buffer("samples_seen", torch.tensor(0))
        self.register_buffer("ramped", torch.tensor(0.0))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        of_elr = EarlyLearningRegularization.recipe_options(task)
        if task.many_classes:
            return of_elr | {"refine": True, "ramp": task.scaled(114, of=250)}
        return of_elr | {"ramp": task.scaled(114, of=200)}

    def allocate_for(self, networks: Sequence[Network]) -> None:
        self.teachers: Any = nn.ModuleList(map(Teacher, networks))

    def schedule(self, epoch: int) -> None:
        self.samples_seen.clamp_(epoch * self.num_samples, (epoch + 1) * self.num_samples)

    def step(self, networks: Networks, batch: Batch) -> Tensor:
        pair = self.begin(networks, batch)
        images, given, by_teachers = batch.views[0], one_hot(batch.labels, self.num_classes), []
        if self.training:
            self.ramped.copy_(gaussian_ramp(self.samples_seen.add_(len(images)) / (self.ramp * self.num_samples)))
        for network, teacher in zip(pair, self.teachers, strict=True):
            teacher.follow(network, self.teacher_decay * self.ramped)
            by_teachers.append(teacher.predict(network, images).softmax(-1))
        targets = self.beta * self.targets[batch.indices] + (1 - self.beta) * torch.stack(by_teachers[::-1], 1)
        self.remember(self.targets, batch.indices, targets)
        return torch.stack([self.mixed_loss(pair[k], images, given, targets[:, k]) for k in range(2)]).sum()

    def mixed_loss(self, network: Network, images: Tensor, given: Tensor, targets: Tensor) -> Tensor:
        mix = self.mixer(len(images))
        logits, given, targets = network(mix(images)), mix(given), mix(targets)
        regularizer = self.strength * (1 - (targets * logits.softmax(-1).clamp(1e-4, 1 - 1e-4)).sum(-1)).log()
        if self.refine:
            given, regularizer = normalize(given * targets), self.ramped * regularizer
        return (soft_cross_entropy(logits, given) + regularizer).mean()
