"""Several networks that classify by the mean of their logits, as one model that can be saved and loaded."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from timm.models import generate_default_cfgs, register_model
from torch import Tensor, nn

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.options import in_range
from noisyzoo.models.base import build, small_image_cfg

MOST_MEMBERS = 16

default_cfgs = generate_default_cfgs({"ensemble": small_image_cfg("members.0.features.0", classifier="members.0.fc")})


class Ensemble(nn.Module):
    """Without classifiers, it gives its members' features side by side."""

    def __init__(self, members: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members: Any = nn.ModuleList(members)

    def forward(self, images: Tensor) -> Tensor:
        outputs = [member(images) for member in self.members]
        return torch.stack(outputs).mean(0) if getattr(self.members[0], "num_classes", True) else torch.cat(outputs, 1)

    @property
    def num_classes(self) -> int:
        return self.members[0].num_classes

    @property
    def num_features(self) -> int:
        return sum(member.num_features for member in self.members)

    def get_classifier(self) -> nn.Module:
        raise NoisyzooError("An ensemble has no one classifier. Use one of its `members`, or their architecture.")

    def reset_classifier(self, num_classes: int) -> None:
        for member in self.members:
            member.reset_classifier(num_classes)


@register_model
def ensemble(pretrained: bool = False, member: str = "small_cnn", size: int = 2, **arguments: Any) -> nn.Module:
    """The mean logits of `size` networks of the architecture `member`, which takes the other arguments."""
    from noisyzoo.models import create_architecture  # that module imports this one

    def of_members(**of_member: Any) -> Ensemble:
        return Ensemble(create_architecture(member, **of_member) for _ in range(size))

    in_range("size", size, 1, MOST_MEMBERS)
    builder: Any = of_members
    return build(builder, "ensemble", pretrained, arguments)


def joined(networks: Sequence[Any]) -> nn.Module:
    """One model with the networks' mean logits. That of linear heads is a linear head."""
    if all(isinstance(network, nn.Linear) for network in networks):
        head = copy.deepcopy(networks[0])
        states = [network.state_dict() for network in networks]
        head.load_state_dict({name: torch.stack([state[name] for state in states]).mean(0) for name in states[0]})
        return head
    model: Any = Ensemble(networks)
    cfg = networks[0].pretrained_cfg
    layers = {key: f"members.0.{cfg[key]}" for key in ("first_conv", "classifier") if isinstance(cfg.get(key), str)}
    model.pretrained_cfg = cfg | layers | {"architecture": "ensemble"}
    return model


def arguments_of(model: nn.Module) -> dict[str, Any]:
    """What rebuilds an ensemble, besides its members' arguments. Other models need nothing."""
    if not isinstance(model, Ensemble):
        return {}
    return {"member": model.members[0].pretrained_cfg["architecture"], "size": len(model.members)}
