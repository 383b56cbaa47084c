"""From features and partly wrong labels to the probability of each sample's true class."""

import torch
from torch import Tensor

from noisyzoo.scoring.class_table import ClassTable
from noisyzoo.scoring.label_scores import WEAK_EVIDENCE, posterior_from_features


class LabelJudge:
    """Samples with the same number in `groups` cannot vouch for each other, and `verified` labels are right."""

    def __init__(
        self,
        features: Tensor,
        labels: Tensor,
        num_classes: int,
        *,
        groups: Tensor | None = None,
        verified: Tensor | None = None,
    ) -> None:
        self.features, self.labels, self.num_classes = features, labels, num_classes
        groups = torch.arange(len(labels)) if groups is None else groups
        found = posterior_from_features([features], labels, num_classes, groups)
        given = found.classes == labels[:, None]
        values = found.values if verified is None else torch.where(verified[:, None], given.float(), found.values)
        self.posterior = ClassTable(found.classes, values, num_classes)
        doubts = (values * ~given).sum(1)
        self.noise_rate = float(doubts.mean())
        spread = 2 * float((doubts * (1 - doubts)).sum().sqrt()) / len(labels)
        self.noise_range = (max(0.0, self.noise_rate - spread), min(1.0, self.noise_rate + spread))
        self.distrust: tuple[str, ...] = (WEAK_EVIDENCE,) * found.weak

    def judge_others(self, features: Tensor, labels: Tensor) -> ClassTable:
        """The posterior of further labelled samples, such as a test set. It changes nothing of this judge."""
        both, count = torch.cat([self.labels, labels]), len(self.labels)
        found = posterior_from_features(
            [torch.cat([self.features, features])], both, self.num_classes, torch.arange(len(both))
        )
        return ClassTable(found.classes[count:], found.values[count:], self.num_classes)
