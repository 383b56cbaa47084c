from collections.abc import Iterator

import torch
from torch import Tensor, nn

from noisyzoo.data.augment import Augment
from noisyzoo.data.batches import pixel_batches
from noisyzoo.data.images import Images
from noisyzoo.runtime.hardware import autocast, memory_format
from noisyzoo.runtime.processes import shard, share_buffers, unshard


@torch.no_grad()
def logit_batches(
    network: nn.Module, images: Images, augment: Augment, *, precision: torch.dtype = torch.float32, workers: int = 0
) -> Iterator[Tensor]:
    """Evaluation-mode logits of every image once, in order. The network is left in evaluation mode."""
    device = augment.scale.device
    pixel_budget = 2**22 if device.type == "cuda" else 2**17
    batches = torch.arange(len(images)).split(min(1024, max(16, pixel_budget // augment.size**2)))
    share_buffers(network.eval())
    local = pixel_batches(images, [shard(indices) for indices in batches], device, workers=workers, reduced=False)
    for indices, pixels in zip(batches, local, strict=True):
        inputs = augment(pixels, "plain").contiguous(memory_format=memory_format(device))
        with autocast(device, precision):
            logits = network(inputs)
        yield unshard(logits.float(), len(indices))
