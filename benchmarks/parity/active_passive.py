"""Losses and `cnn8` against HanxunH/Active-Passive-Losses: its `Trainer`, with the losses of its configs."""

import sys
from functools import partial
from pathlib import Path
from unittest.mock import Mock

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import torch
import yaml
from torch import nn

import noisyzoo
from benchmarks.parity import harness
from benchmarks.parity.harness import Comparison, Data, Loader, Loop, Trace
from noisyzoo.recipes import get_recipe

EPOCHS, CLIP = 3, 5.0
DATA = {"cifar10": Data(), "cifar100": Data(num_classes=100)}
OPTIMIZERS = {"cifar10": harness.sgd(0.01, weight_decay=1e-4), "cifar100": harness.sgd(0.1, weight_decay=1e-5)}
NO_REGISTRY = {"mlconfig": {"register": lambda loss: loss}}
LOSSES = ["gce", "sce", "mae", "rce", "nce", "nfl", "nce_rce", "nce_mae", "nfl_rce"]
UNLIKE_OUR_RECIPES = {"mae_cifar10": {"scale": 1.0}, "mae_cifar100": {"scale": 1.0}, "nfl_cifar10": {"scale": 10.0}}


def loop_for(loss: str, dataset: str) -> Loop:
    """The protocol that the asymmetric and the negative losses took over."""
    options = get_recipe(recipe := f"{loss}_{dataset}", UNLIKE_OUR_RECIPES.get(recipe)).options
    return Loop(loss, options, EPOCHS, DATA[dataset], OPTIMIZERS[dataset], clip_grad=CLIP)


def loader_for(dataset: str) -> Loader:
    data = DATA[dataset]
    return Loader(data, lambda epoch, indices: (data.view(epoch)[indices], data.labels[indices]), EPOCHS)


def their_loss(loss: str, dataset: str, checkout: Path) -> nn.Module:
    config = yaml.safe_load((checkout / f"configs/{dataset}/sym/{loss.replace('_', '+')}.yaml").read_text("utf-8"))
    losses = harness.run_script(checkout / "loss.py", modules=NO_REGISTRY)
    return getattr(losses, config["criterion"].pop("name"))(**config["criterion"])


def ours(loss: str, dataset: str) -> Trace:
    return loop_for(loss, dataset)()


def theirs(loss: str, dataset: str, checkout: Path) -> Trace:
    network, criterion = harness.tiny_network(DATA[dataset].num_classes), their_loss(loss, dataset, checkout)
    script = harness.run_script(checkout / "trainer.py", replace={"accuracy": lambda *_, **__: torch.zeros(2)})
    trainer = script.Trainer(loader_for(dataset), Mock(), Mock(grad_bound=CLIP, log_frequency=100))
    optimizer = OPTIMIZERS[dataset](network.parameters())
    with harness.backward_losses() as losses:
        for epoch in range(EPOCHS):
            trainer.train(epoch, 1, network, optimizer, criterion)
    return {"losses": losses, "weights": harness.weights_of(network)}


def saturated(criterion: nn.Module) -> Trace:
    """One sample at a time, with probabilities on both sides of the floor of 1e-7 that their GCE and RCE have."""
    logits = (torch.linspace(-30, 30, 301)[:, None] * torch.eye(10)[0]).requires_grad_()
    losses = torch.stack([criterion(row[None], torch.tensor([0])) for row in logits])
    return {"losses": losses.tolist(), "gradient": torch.autograd.grad(losses.sum(), logits)[0].flatten().tolist()}


def floor(loss: str) -> Comparison:
    return Comparison(
        loss,
        "saturated",
        lambda: saturated(noisyzoo.create_loss(loss)),
        lambda checkout: saturated(their_loss(loss, "cifar10", checkout)),
        departure=True,
    )


def their_network(name: str, checkout: Path) -> nn.Module:
    return getattr(harness.run_script(checkout / "models.py", modules=NO_REGISTRY), name)()


COMPARISONS = [
    *(
        Comparison(loss, dataset, partial(ours, loss, dataset), partial(theirs, loss, dataset))
        for loss in LOSSES
        for dataset in DATA
    ),
    floor("gce"),
    floor("rce"),
    harness.architecture("cnn8", "32 pixels", partial(their_network, "ToyModel")),
    harness.architecture("small_resnet34", "kaiming_init", partial(their_network, "ResNet34"), kaiming_init=True),
]

if __name__ == "__main__":
    harness.main("HanxunH/Active-Passive-Losses", COMPARISONS)
