import torch
from torch import Tensor


def batch_neighbours(features: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Distances to each row's nearest other rows in rising order, and those rows. A row alone is its own neighbour."""
    with torch.autocast(features.device.type, enabled=False):
        centred = features - features.mean(0)  # cdist works with inner products, which lose less when small
        distances = torch.cdist(centred, centred)
    distances.diagonal().fill_(torch.inf)
    nearest, rows = distances.topk(max(1, min(count, len(features) - 1)), largest=False)
    return nearest, rows
