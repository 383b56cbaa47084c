import sys as _sys
from pathlib import Path as _Path

dependencies = ["torch", "torchvision", "timm", "huggingface_hub", "safetensors", "numpy"]

# torch.hub takes the checkout off the path again, and spawned DataLoader workers could then not import it.
_sys.path.append(str(_Path(__file__).resolve().parent))

from noisyzoo.recipes import hub_entries as _hub_entries  # noqa: E402

globals().update(_hub_entries.entry_points())
