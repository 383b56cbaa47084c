from typing import Any

import torch
from torch import Tensor

from noisyzoo.core.method import Task
from noisyzoo.core.options import in_range
from noisyzoo.losses.base import Loss, register_loss


@register_loss("dmi")
class DeterminantMutualInformation(Loss):
    """−ln(|det(EᵀP)| + eps): one value for the batch, which every sample is given. Xu et al., 2019."""

    capturable = False  # the determinant's gradient checks for singularity on the host

    def __init__(self, eps: float = 0.001) -> None:
        super().__init__()
        self.eps = in_range("eps", eps, 0, ends="(]")

    @classmethod
    def recipe_options(cls, task: Task) -> dict[str, Any]:
        # The determinant ignores which class is which, so it can only refine a cross-entropy model.
        return {"warmup": task.scaled(75, of=100)}

    @classmethod
    def recipe_settings(cls, task: Task) -> dict[str, Any]:
        return {"clip_grad": 5.0}

    @classmethod
    def unsuitable(cls, num_classes: int) -> str | None:
        if num_classes > 30:
            return f"with {num_classes} classes nearly every batch lacks one, which makes the determinant zero."
        return None

    def per_sample(self, log_probs: Tensor, labels: Tensor) -> Tensor:
        classes = log_probs.shape[-1]
        return self.of_joint(log_probs.new_zeros(classes, classes).index_add(0, labels, log_probs.exp()), len(labels))

    def per_sample_soft(self, log_probs: Tensor, targets: Tensor) -> Tensor:
        return self.of_joint((targets[:, :, None] * log_probs.exp()[:, None, :]).sum(0), len(targets))

    def of_joint(self, joint: Tensor, batch_size: int) -> Tensor:
        # A batch that lacks a class has determinant 0, and is given no gradient.
        complete = (joint.sum(1) > 0).all()
        safe = torch.where(complete, joint, torch.eye(len(joint), device=joint.device))
        return -(torch.linalg.det(safe).abs() * complete + self.eps).log().expand(batch_size)
