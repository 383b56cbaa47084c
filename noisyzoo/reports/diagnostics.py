"""The diagnostic plots of the FOCI and complementary-loss papers, from a strategy's final state."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from noisyzoo.data.dataset import Split
from noisyzoo.reports.figures import new_figure, save_figure
from noisyzoo.strategies import Strategy
from noisyzoo.strategies.complementary import Complementary
from noisyzoo.strategies.foci import Foci, variance
from noisyzoo.strategies.probability import entropy
from noisyzoo.strategies.selection import smallest

DIAGNOSED = (Foci, Complementary)
GROUPS = [f"{loss} loss,\n{spread} uncertainty" for loss in ("low", "high") for spread in ("low", "high")]


def draw_diagnostics(strategy: Strategy, train: Split, target: Path) -> None:
    figure, (panel,) = new_figure(width=6.5)
    if isinstance(strategy, Foci):
        _draw_groups(panel, foci_groups(strategy), train)
    else:
        assert isinstance(strategy, Complementary)
        _draw_entropies(panel, strategy, train)
    panel.set_ylabel("Training samples")
    panel.legend(frameon=False)
    save_figure(figure, target)


def foci_groups(strategy: Foci) -> Tensor:
    """Each sample's index in GROUPS, with the last loss and the variance each cut at the 1 − τ quantile."""
    history = strategy.confidences
    everyone = torch.arange(strategy.num_samples, device=history.visits.device)
    confidences, filled = history.read(everyone)
    latest = confidences[everyone, (history.visits.long() - 1) % history.length]
    low_loss, certain = (smallest(each, 1 - strategy.noise_rate) for each in (-latest, variance(confidences, filled)))
    return (2 * ~low_loss + ~certain).cpu()


def _by_truth(values: Tensor, labels: Tensor, train: Split, noun: str) -> dict[str, Tensor]:
    if train.true_labels is None:
        return {"all samples": values}
    right = labels == train.true_labels
    return {f"right {noun}": values[right], f"wrong {noun}": values[~right]}


def _draw_groups(panel: Any, groups: Tensor, train: Split) -> None:
    parts = _by_truth(groups, train.labels, train, "label")
    for place, (label, members) in enumerate(parts.items()):
        positions = [group + 0.4 * (place - (len(parts) - 1) / 2) for group in range(4)]
        panel.bar_label(panel.bar(positions, torch.bincount(members, minlength=4).tolist(), 0.4, label=label))
    panel.set_xticks(range(4), GROUPS)
    panel.set_title("FOCI's four groups after the last epoch")


def _draw_entropies(panel: Any, strategy: Complementary, train: Split) -> None:
    device = strategy.predictions.visits.device
    uniform = torch.full((1, 1), 1 / strategy.num_classes, device=device)
    means = strategy.predictions.mean(torch.arange(strategy.num_samples, device=device), uniform).cpu()
    entropies = entropy(means)
    for label, values in _by_truth(entropies, means.argmax(1), train, "pseudo-label").items():
        panel.hist(values.numpy(), bins=40, range=(0, float(entropies.max())), alpha=0.65, label=label)
    panel.set(xlabel="Entropy of the mean prediction", title="Pseudo-labels after the last epoch")
