import copy
import math
import warnings
from typing import Any

import torch
from torch import nn

from noisyzoo.core.settings import Settings
from noisyzoo.strategies import Strategy


def learning_rate(settings: Settings, progress: float) -> float:
    """The rate once the share `progress` of a stage is done."""
    if progress < settings.lr_warmup:
        return settings.lr * (0.05 + 0.95 * progress / settings.lr_warmup)
    if settings.schedule == "cosine":
        return settings.lr * (1 + math.cos(math.pi * (progress - settings.lr_warmup) / (1 - settings.lr_warmup))) / 2
    if settings.schedule == "linear":
        start = min(settings.milestones, default=0) / settings.epochs
        return settings.lr * ((1 - progress) / (1 - start) if progress > start else 1)
    drops = sum(progress >= milestone / settings.epochs for milestone in settings.milestones)
    return settings.lr * settings.lr_decay**drops


class Optimizer:
    """The optimiser with its loss scaler. On CUDA it is fused, and its rate is a tensor that a graph can read."""

    def __init__(
        self, settings: Settings, networks: nn.Module, strategy: Strategy, device: torch.device, precision: torch.dtype
    ) -> None:
        cuda = device.type == "cuda"
        self.parameters = [parameter for parameter in networks.parameters() if parameter.requires_grad]
        self.device, self.clip_grad, self.lr = device, settings.clip_grad, math.nan
        groups: list[dict[str, Any]] = [{"params": self.parameters}, *strategy.param_groups()]
        self.scheduled = [index for index, group in enumerate(groups) if "lr" not in group]
        shared: dict[str, Any] = {"weight_decay": settings.weight_decay}
        shared |= {"lr": torch.tensor(float(settings.lr), device=device), "fused": True} if cuda else {"foreach": True}
        self.inner: torch.optim.Optimizer
        if settings.optimizer == "adamw":
            warnings.filterwarnings("ignore", ".*capturable=True")  # the steps before a capture are eager on purpose
            self.inner = torch.optim.AdamW(groups, betas=(float(settings.momentum), 0.999), capturable=cuda, **shared)
        else:
            self.inner = torch.optim.SGD(groups, momentum=settings.momentum, nesterov=settings.nesterov, **shared)
            for parameter in (
                each for group in self.inner.param_groups for each in group["params"] if settings.momentum
            ):
                # Fused SGD would leave these uninitialised if the scaler skipped the first step.
                self.inner.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        self.scaler = torch.amp.GradScaler(device.type, enabled=precision == torch.float16)

    def set_lr(self, lr: float) -> None:
        if lr == self.lr:
            return
        self.lr = lr
        for group in (self.inner.param_groups[index] for index in self.scheduled):
            if isinstance(group["lr"], torch.Tensor):
                group["lr"].fill_(lr)
            else:
                group["lr"] = lr

    def minimize(self, loss: torch.Tensor) -> None:
        self.inner.zero_grad()
        self.scaler.scale(loss).backward()
        if self.clip_grad:
            self.scaler.unscale_(self.inner)
            nn.utils.clip_grad_norm_(self.parameters, self.clip_grad)
        self.scaler.step(self.inner)
        self.scaler.update()

    def reset(self) -> None:
        for parameter in self.parameters:
            for value in self.inner.state[parameter].values():
                value.zero_()

    def state_dict(self) -> dict[str, Any]:
        return {"state": self.inner.state_dict()["state"], "scaler": self.scaler.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """The groups stay this run's own, so that it can continue on another kind of device."""
        self.inner.load_state_dict(self.inner.state_dict() | {"state": saved["state"]})
        for parameter, state in self.inner.state.items():  # a fused step needs its parameter's strides in each
            state |= {name: torch.empty_like(parameter).copy_(value) for name, value in state.items() if value.ndim > 1}
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.scaler.is_enabled())  # forget a broken step
        if saved["scaler"]:
            self.scaler.load_state_dict(saved["scaler"])


class WeightAverage:
    """A moving average of weights and batch-norm statistics. Its horizon starts short, to forget the random start."""

    def __init__(self, networks: nn.ModuleList) -> None:
        self.networks = copy.deepcopy(networks).requires_grad_(False)
        self.averaged, self.live = (
            [value for value in each.state_dict().values() if value.is_floating_point()]
            for each in (self.networks, networks)
        )

    def update(self, steps_done: int, horizon: float) -> None:
        torch._foreach_lerp_(self.averaged, self.live, 1 / max(1.0, min(horizon, steps_done / 8)))
