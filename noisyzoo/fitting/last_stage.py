"""Training within a CPU's means: the classifier on fixed features, then the last stage, both on corrected labels."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from noisyzoo.data.batches import pixel_batches
from noisyzoo.data.dataset import Split
from noisyzoo.errors import NoisyzooError
from noisyzoo.fitting.backbone import Backbone
from noisyzoo.fitting.features import Features
from noisyzoo.runtime.hardware import default_workers
from noisyzoo.runtime.steps import Steps
from noisyzoo.scoring.class_table import ClassTable, row_chunks

CLASSIFIER_PENALTY, CLASSIFIER_ITERATIONS = 0.1, 60
BATCH_SIZE, WARMUP_SHARE = 32, 0.15
# The size of pretrained weights varies tenfold between training recipes, so each tensor's rate follows its own size.
RELATIVE_RATE, SMALLEST_SIZE = 0.005, 0.02


def require_linear_classifier(backbone: Backbone, name: str) -> None:
    if not all(isinstance(each, nn.Linear | nn.Conv2d) and each.bias is not None for each in backbone.classifiers):
        raise NoisyzooError(f"{name} does not end in a plain linear layer. Choose another model, or add --strategy.")


def train_last_stage(
    backbone: Backbone,
    splits: Mapping[str, Split],
    features: Mapping[str, Features],
    targets: ClassTable,
    steps: Steps,
    *,
    views: int,
    epochs: int,
    seed: int,
) -> list[dict[str, Any]]:
    """One line of metrics an epoch. Epoch 0 is the classifier alone. Every split but `train` is only measured."""
    started, measured = time.perf_counter(), [name for name in splits if name != "train"]
    history: list[dict[str, Any]] = []

    def record(loss: float, predictions: Mapping[str, Tensor]) -> None:
        nonlocal started
        if not math.isfinite(loss):
            raise NoisyzooError("The loss turned NaN or infinite. Try --epochs 0, or another --model.")
        line = {"epoch": len(history), "loss": loss}
        for name, predicted in predictions.items():
            line[f"{name}_accuracy"] = 100 * int((predicted == splits[name].labels).sum()) / len(predicted)
        history.append(line | {"seconds": round(time.perf_counter() - started, 3)})
        started = time.perf_counter()

    weight, bias, loss = fit_classifier(features["train"].final[:views], targets)
    with torch.no_grad():
        for classifier in backbone.classifiers:
            classifier.weight.copy_(weight.view_as(classifier.weight))
            classifier.bias.copy_(bias)
    record(loss, {name: _classify(features[name].final[0], weight, bias) for name in measured})
    if epochs:
        for loss in _tune(backbone, splits["train"], features["train"], targets, steps, views, epochs, seed):
            record(loss, {name: _predict(backbone, splits[name], features[name]) for name in measured})
    return history


@torch.enable_grad()
def fit_classifier(features: Tensor, targets: ClassTable) -> tuple[Tensor, Tensor, float]:
    """Logistic regression from [views, N, D] to soft labels, which scikit-learn's does not take. Weight, bias, loss."""
    views, count, width = features.shape
    mean = features.mean((0, 1))
    length = features.var((0, 1), correction=0).sum().sqrt().clamp_min(1e-30)
    weight = torch.zeros(targets.num_classes, width, requires_grad=True)
    bias = (targets.totals() + 0.1).log().requires_grad_()
    optimizer = torch.optim.LBFGS(
        [weight, bias], max_iter=CLASSIFIER_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def mean_loss() -> float:
        total = 0.0
        for rows in row_chunks(count, targets.num_classes):
            logits = ((features[:, rows] - mean) / length) @ weight.T + bias
            loss = -(logits.log_softmax(-1) * targets.dense(rows)).sum() / (views * count)
            loss.backward()
            total += loss.item()
        return total

    def objective() -> float:
        optimizer.zero_grad()
        penalty = CLASSIFIER_PENALTY * weight.square().sum() / (2 * count)
        penalty.backward()
        return mean_loss() + penalty.item()

    optimizer.step(objective)
    scaled = weight.detach() / length
    return scaled, bias.detach() - scaled @ mean, mean_loss()


def _classify(features: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.cat([(features[rows] @ weight.T + bias).argmax(1) for rows in row_chunks(len(features), len(bias))])


def _tune(
    backbone: Backbone,
    train: Split,
    features: Features,
    targets: ClassTable,
    steps: Steps,
    views: int,
    epochs: int,
    seed: int,
) -> Iterator[float]:
    """Yields the mean loss after each epoch."""
    groups = [
        {"params": [each], "lr": RELATIVE_RATE * max(SMALLEST_SIZE, each.detach().square().mean().sqrt().item())}
        for each in backbone.trainable
    ]
    optimizer = torch.optim.Adam(groups, fused=True)
    per_epoch = math.ceil(len(train) / BATCH_SIZE)
    total = epochs * per_epoch
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1, (step + 1) / (WARMUP_SHARE * total)) * (1 + math.cos(math.pi * step / total)) / 2
    )
    generator = torch.Generator().manual_seed(seed)
    for epoch in range(epochs):
        batches = torch.randperm(len(train), generator=generator).tensor_split(per_epoch)
        view_of = (torch.arange(len(train)) + epoch) % views
        activations = _activations(backbone, train, features, batches, view_of, exact=False)
        loss_sum, title = 0.0, f"Epoch {epoch + 1}/{epochs}"
        with torch.enable_grad():
            for indices, batch in zip(batches, steps.track(activations, per_epoch, title), strict=True):
                logits = backbone.from_activations(backbone.random_crop(batch, generator))
                loss = cross_entropy(logits, targets.dense(indices).to(backbone.device))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                schedule.step()
                loss_sum += loss.item()
        yield loss_sum / per_epoch


@torch.no_grad()
def _predict(backbone: Backbone, split: Split, features: Features) -> Tensor:
    batches, view_of = torch.arange(len(split)).split(BATCH_SIZE), torch.zeros(len(split), dtype=torch.long)
    activations = _activations(backbone, split, features, batches, view_of, exact=True)
    return torch.cat([backbone.from_activations(each).argmax(1).cpu() for each in activations])


def _activations(
    backbone: Backbone, split: Split, features: Features, batches: tuple[Tensor, ...], view_of: Tensor, *, exact: bool
) -> Iterator[Tensor]:
    """From the cache, or from the photos again where they were too large to keep."""
    device = backbone.device
    if features.activations is not None:
        for indices in batches:
            yield features.activations[view_of[indices], indices].to(device)
        return
    pixels = pixel_batches(split.images, batches, device, workers=default_workers(device), reduced=not exact)
    for indices, batch in zip(batches, pixels, strict=True):
        mirrored = view_of[indices].bool().view(-1, 1, 1, 1).to(device)
        yield backbone.trunk(torch.where(mirrored, backbone.view(batch, True), backbone.view(batch, False)))
