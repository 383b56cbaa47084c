from collections.abc import Iterator

import torch
from torch import Tensor, nn

from noisyzoo.core.hardware import autocast, in_fast_layout
from noisyzoo.core.processes import shard, share_buffers, unshard
from noisyzoo.data.batches import pixel_batches
from noisyzoo.data.images import Images


@torch.no_grad()
def logit_batches(
    network: nn.Module, images: Images, augment: nn.Module, *, precision: torch.dtype = torch.float32, workers: int = 0
) -> Iterator[Tensor]:
    """Evaluation-mode logits of every image once, in order. The network is left in evaluation mode."""
    device = next(network.parameters()).device
    pixel_budget, side = 2**22 if device.type == "cuda" else 2**17, getattr(augment, "size", 1)  # features have none
    batches = torch.arange(len(images)).split(min(1024, max(16, pixel_budget // side**2)))
    share_buffers(network.eval())
    local = pixel_batches(images, [shard(indices) for indices in batches], device, workers=workers, reduced=False)
    for indices, pixels in zip(batches, local, strict=True):
        inputs = in_fast_layout(augment(pixels, "plain"))
        with autocast(device, precision):
            logits = network(inputs)
        yield unshard(logits.float(), len(indices))
