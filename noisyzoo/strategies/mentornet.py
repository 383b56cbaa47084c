from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.strategies.base import Strategy, register_strategy

BURNING_IN, HARD, SOFT = range(3)
MOST_EXAMPLES, LESSON_STEPS = 2000, 300


@register_strategy("mentornet")
class MentorNet(Strategy):
    """A small network learns a curriculum, and weights each sample by it. Jiang et al., 2018.

    `predefined` is their MentorNet PD. `data_driven` is our variant, taught by the student and not by verified labels.
    """

    moving_quantile: Tensor
    examples: Tensor
    taught_phase: Tensor

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        *,
        curriculum: Literal["data_driven", "predefined"] = "predefined",
        warmup: int = 18,
        soft_from: int = 90,
        quantile: float = 0.75,
        warmup_dropout: float = 0.5,
        dropout: float = 0.05,
    ) -> None:
        super().__init__(num_samples, num_classes, selects=True)
        self.curriculum, self.mentor = curriculum, Mentor()
        self.warmup, self.soft_from = in_range("warmup", warmup, 0), in_range("soft_from", soft_from, warmup)
        self.quantile = in_range("quantile", quantile, 0, 1, ends="(]")
        self.warmup_dropout = in_range("warmup_dropout", warmup_dropout, 0, 1, ends="[)")
        self.dropout = in_range("dropout", dropout, 0, 1, ends="[)")
        self.register_buffer("moving_quantile", torch.tensor(0.0))
        self.register_buffer(
            "examples", torch.zeros(num_samples, 3)
        )  # loss, excess, and whether the label was predicted
        self.register_buffer("taught_phase", torch.tensor(BURNING_IN))

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        stages = {"warmup": task.scaled(18, of=100), "soft_from": task.scaled(90, of=100)}
        return stages | {"quantile": 0.5 if task.noise_rate >= 0.8 else 0.75}

    def schedule(self, epoch: int) -> None:
        self.phase = (epoch >= self.warmup) + (epoch >= self.soft_from)
        if self.phase > self.taught_phase:
            self.taught_phase.fill_(self.phase)
            self.mentor.learn(*self.lesson())

    def lesson(self) -> tuple[Tensor, Tensor]:
        """Rows of a loss and its excess over the moving quantile, and the weight that each row deserves."""
        seen = self.examples[self.examples.any(1)].cpu()
        if self.curriculum == "data_driven" and len(seen):
            seen = seen[:: len(seen) // MOST_EXAMPLES + 1]
            return seen[:, :2], seen[:, 2]
        grid = torch.cartesian_prod(torch.linspace(0, 30**0.5, 10) ** 2, 5 * torch.linspace(-1, 1, 100) ** 3)
        return grid, (grid[:, 1] <= 0).float() if self.phase == HARD else (1 - grid[:, 1]).clamp(0, 1)

    def loss(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        losses = cross_entropy(logits, labels, reduction="none")
        of_batch = losses.detach().sort().values[round(self.quantile * (len(losses) - 1))]
        moving = (self.moving_quantile + of_batch) / 2
        if self.training:
            self.moving_quantile.copy_(moving)
        example = torch.stack([losses, losses - moving, logits.argmax(-1) == labels], 1).detach()
        weights = torch.ones_like(losses) if self.phase == BURNING_IN else self.mentor(example[:, :2]).sigmoid()
        self.remember(self.examples, indices, example)
        self.remember(self.selected, indices, weights > 0.5)
        dropped = torch.rand_like(weights) < (self.warmup_dropout if self.phase == BURNING_IN else self.dropout)
        return (weights * ~dropped * losses).mean()


class Mentor(nn.Module):
    """One step of a two-way LSTM with one unit, 20 tanh units, and the logit of a weight."""

    gates: Tensor
    hidden: Tensor
    output: Tensor

    def __init__(self) -> None:
        super().__init__()
        start = torch.Generator().manual_seed(0)
        for name, shape in {"gates": (3, 4), "hidden": (3, 20), "output": (21, 1)}.items():  # a last row of biases
            self.register_buffer(name, torch.empty(shape).normal_(0, 0.3, generator=start))

    def forward(self, features: Tensor) -> Tensor:
        admitted, content = _affine(features, self.gates).chunk(2, 1)
        return _affine(_affine(admitted.sigmoid() * content.tanh(), self.hidden).tanh(), self.output)[:, 0]

    @torch.enable_grad()
    def learn(self, features: Tensor, targets: Tensor) -> None:
        """From a fresh start and on the CPU, so that every process gets the same mentor."""
        pupil, binary = Mentor().to(features.dtype), torch.equal(targets, targets.round())
        optimizer = torch.optim.Adam([each.requires_grad_() for each in pupil.buffers()], 0.05)
        for _ in range(LESSON_STEPS):
            optimizer.zero_grad()
            logits = pupil(features)
            loss = binary_cross_entropy_with_logits(logits, targets) if binary else mse_loss(logits.sigmoid(), targets)
            loss.backward()
            optimizer.step()
        self.load_state_dict(pupil.state_dict())


def _affine(rows: Tensor, weights: Tensor) -> Tensor:
    with torch.autocast(rows.device.type, enabled=False):
        return torch.addmm(weights[-1], rows, weights[:-1])
