from torch import Tensor

from noisyzoo.strategies.base import Batch, Networks, Strategy, register_strategy
from noisyzoo.strategies.mixing import Mixer
from noisyzoo.strategies.probability import one_hot, soft_cross_entropy


@register_strategy("mixup")
class Mixup(Strategy):
    """Cross-entropy on blends of two images and of their labels. Zhang et al., 2018."""

    scheduled = False

    def __init__(self, num_samples: int, num_classes: int, *, mixup_alpha: float = 8.0) -> None:
        super().__init__(num_samples, num_classes)
        self.mixer = Mixer(mixup_alpha)

    def step(self, networks: Networks, batch: Batch) -> Tensor:
        (network,) = self.begin(networks, batch)
        mix = self.mixer(len(batch.labels))
        return soft_cross_entropy(network(mix(batch.views[0])), mix(one_hot(batch.labels, self.num_classes))).mean()
