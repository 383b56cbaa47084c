"""Mixup for methods that have none of their own, so that they can be compared fairly with those that do."""

from collections.abc import Sequence

import torch
from torch import Tensor

from noisyzoo.strategies import Batch, Strategy
from noisyzoo.strategies.mixing import Mixer, PatchMixer
from noisyzoo.strategies.network import Network
from noisyzoo.strategies.plain import PlainLoss


def mixes(strategy: Strategy) -> bool:
    return any(isinstance(module, Mixer | PatchMixer) for module in strategy.modules())


def mixed_step(strategy: Strategy, networks: Sequence[Network], batch: Batch, mixer: Mixer) -> Tensor:
    """The method keeps its records from an unmixed pass, and gives its loss for a mixed one, which it does not record.

    A blended image stands for each of its two samples with the probability of that sample's share. For a loss that
    sums over samples, this has the expectation of mixup's two weighted terms, at the cost of one.
    """
    if not isinstance(strategy, PlainLoss):
        with torch.no_grad():
            strategy.step(networks, batch)
    rows = torch.arange(len(batch.labels), device=batch.labels.device)
    mix = mixer(len(rows))
    chosen = torch.where(torch.rand(len(rows), device=rows.device) < mix.weight, rows, mix.partners)
    strategy.eval()
    try:
        return strategy.step(networks, Batch([*map(mix, batch.views)], batch.labels[chosen], batch.indices[chosen]))
    finally:
        strategy.train()
