"""The complementary losses and `preact_resnet18` against dengbaowang/CompLossForNoisyLabels, whose scripts are run."""

import sys
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock, Mock

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.parity import harness
from benchmarks.parity.harness import Comparison, Data, Loader, Loop, Trace
from noisyzoo.recipes import get_recipe

WARMUP, EPOCHS = 4, 7
ROBUST_LOSSES = {"mae": "MAE", "nce_rce": "NCEandRCE2", "none": "no"}
NO_REGISTRY = {"mlconfig": {"register": lambda loss: loss}}


def data_for(dataset: str) -> Data:
    return Data(num_classes={"cifar10": 10, "cifar100": 100, "tiny_imagenet": 200}[dataset], batch_size=100)


def without_batch_norm(num_classes: int) -> nn.Module:
    return nn.Sequential(*(each for each in harness.tiny_network(num_classes) if not isinstance(each, nn.BatchNorm2d)))


class Unmixed(Loop):
    def new_network(self, seed: int) -> nn.Module:
        return without_batch_norm(self.data.num_classes)


def ours(method: str, dataset: str, noise: str, robust_loss: str) -> Trace:
    options = get_recipe(f"{method}_{dataset}", {"noise": noise, "warmup": WARMUP, "robust_loss": robust_loss}).options
    loop = Unmixed if method == "complementary" else Loop
    return loop(method, options, EPOCHS, data_for(dataset), selections=True)()


def theirs(method: str, dataset: str, noise: str, robust_loss: str, checkout: Path) -> Trace:
    """There is no script without mixup. With weights of 1, equal views and no batch norm, theirs amounts to one."""
    data, mixed = data_for(dataset), method == "complementary_mixup"
    network: Any = (harness.tiny_network if mixed else without_batch_norm)(data.num_classes)
    network.params = network.parameters
    selected = torch.ones(EPOCHS, len(data), dtype=torch.bool)

    def row(epoch: int, indices: Tensor) -> list[Tensor]:
        columns = [data.view(epoch), data.view(epoch, int(mixed)), data.true_labels, data.labels]
        columns += [loader.dataset.log_outputs_mean] if epoch >= WARMUP else []
        return [*(column[indices] for column in columns), indices]

    def watch(step: dict[str, Any]) -> None:
        if "w" in step:
            agreed = step["labels_x"].argmax(1) == step["noise_labels"]
            selected[loader.epoch, step["index"]] = step["w"].bool() & agreed

    loader = Loader(data, row, EPOCHS)
    loader.dataset = MagicMock(__len__=lambda _: len(data))
    loaders = dict.fromkeys(["cifar_dataloader", "tiny_dataloader"], lambda *_, **__: Mock(run=lambda mode: loader))
    Path("checkpoint").mkdir()
    with harness.backward_losses(watch) as losses, harness.patched(*[(np.random, "beta", lambda *_: 1)] * (not mixed)):
        harness.run_script(
            checkout / ("Run_TinyImageNet.py" if dataset == "tiny_imagenet" else "Run_CIFAR.py"),
            f"--dataset {dataset} --num_class {data.num_classes} --rloss {ROBUST_LOSSES[robust_loss]} "
            f"--noise_mode {'sym' if 'uniform' in noise else 'asym'} --begin_warm {WARMUP // 2} --warm_up {WARMUP}",
            modules=NO_REGISTRY
            | {"DataLoader_CIFAR": loaders, "DataLoader_TinyImageNet": loaders, "torchsummary": {"summary": Mock()}},
            replace={"create_model": lambda: network, "test": Mock()},
        )
    selections = [harness.selection(mask) for mask in selected]
    return {"losses": losses, "selections": selections, "weights": harness.weights_of(network)}


def case(method: str, dataset: str, noise: str, robust_loss: str, departure: bool = False) -> Comparison:
    setting = dataset, noise, robust_loss
    sides = partial(ours, method, *setting), partial(theirs, method, *setting)
    return Comparison(method, " ".join(setting), *sides, departure)


def their_network(name: str, checkout: Path) -> nn.Module:
    return getattr(harness.run_script(checkout / "PreResNet.py"), name)()


COMPARISONS = [
    case("complementary_mixup", "cifar10", "uniform:0.4", "mae"),
    case("complementary_mixup", "cifar10", "asymmetric:0.3", "nce_rce"),
    case("complementary_mixup", "cifar100", "pair:0.3", "mae"),
    case("complementary_mixup", "cifar100", "uniform:0.4", "nce_rce"),
    case("complementary_mixup", "cifar100", "uniform:0.4", "none", departure=True),
    case("complementary_mixup", "tiny_imagenet", "uniform:0.5", "mae", departure=True),
    case("complementary", "cifar10", "uniform:0.4", "mae"),
    case("complementary", "cifar100", "pair:0.3", "nce_rce"),
    case("complementary", "tiny_imagenet", "uniform:0.5", "none"),
    harness.architecture("preact_resnet18", "32 pixels", partial(their_network, "ResNet18")),
    harness.architecture("preact_resnet18", "64 pixels", partial(their_network, "ResNettiny"), 64, first_stride=2),
]

if __name__ == "__main__":
    harness.main("dengbaowang/CompLossForNoisyLabels", COMPARISONS)
