"""Faults of whole classes, which the judgement of single labels would misread."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from noisyzoo.scoring.agreement import BEYOND_CHANCE
from noisyzoo.scoring.class_table import commonest_classes
from noisyzoo.scoring.noise_model import Posterior

DISPUTED_SHARE, HOST_SHARE, FEWEST_HOSTED = 0.2, 0.6, 5
LEAST_CONTRAST, IMAGINED = 0.25, 3
FEWEST_OF_A_KIND, LEAST_SHARE_OF_A_KIND, CONFIRMING = 8, 0.1, 3
# The gap between two kinds: beside that between classes, beside their own spread along it, and other classes' spread.
GAP_OF_CLASSES, GAP_OF_OWN_SPREAD, GAP_OF_OTHER_SPREAD = 0.75, 6, 5
SAMPLE, REFINEMENTS, NEIGHBOURS, APART = 512, 8, 5, 0.8


class Kind(NamedTuple):
    """Samples of one class that lie as far from its others as another class would."""

    label: int
    rows: Tensor


@dataclass(frozen=True)
class ClassFaults:
    unrecognised: Tensor  # for each class, whether the judge cannot tell it from those that it takes its samples for
    hosts: Tensor  # the one class that it takes most of them for, or -1
    kinds: Sequence[Kind] = ()
    in_question: int = 0  # so many more labels may be wrong through these faults

    @property
    def inseparable(self) -> list[tuple[int, int]]:
        """A host with two kinds has rather swallowed the other class."""
        whole = {*range(len(self.hosts))} - {kind.label for kind in self.kinds}
        return sorted({(min(pair), max(pair)) for pair in enumerate(self.hosts.tolist()) if pair[1] in whole})


def find_class_faults(
    labels: Tensor, predicted: Tensor, posterior: Posterior, unit: Tensor | None, groups: Tensor, verified: Tensor
) -> ClassFaults:
    """`predicted` has not learnt from the `posterior`. Without the `unit` features, no kinds are found."""
    believed = posterior.best()
    unrecognised, hosts = _unrecognised(labels, predicted, believed, posterior.num_classes)
    sizes = torch.bincount(believed, minlength=len(hosts))
    members = believed.argsort(stable=True).split(sizes.tolist())
    for label, host in enumerate(hosts.tolist()):
        if unit is not None and host >= 0 and _lie_apart(unit, members[label], members[host], groups):
            unrecognised[label], hosts[label] = False, -1
    in_question = sizes * torch.isin(torch.arange(len(hosts)), hosts) // 2
    kinds = []
    for label, rows in () if unit is None else _second_kinds(unit, believed, groups):
        own = rows[labels[rows] == label]
        if len(own) >= FEWEST_OF_A_KIND and verified[own].sum() < CONFIRMING:
            kinds.append(Kind(label, own))
            in_question[label] = sizes[label] - len(rows)  # the larger kind may be the wrong one
    return ClassFaults(unrecognised, hosts, kinds, int(in_question.sum()))


def _unrecognised(labels: Tensor, predicted: Tensor, believed: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Among the samples labelled as a class or as its rival, the prediction must tell which have which label."""
    disputed, classes = believed != labels, torch.arange(count)
    rivals, to_rival = commonest_classes(labels[disputed], believed[disputed], count, count)
    disputes = torch.bincount(labels[disputed], minlength=count)
    cells = (labels * count + predicted).sort().values

    def tally(label: Tensor, prediction: Tensor) -> Tensor:
        cell = label * count + prediction
        return torch.searchsorted(cells, cell, right=True) - torch.searchsorted(cells, cell)

    hits, misses = tally(classes, classes), tally(classes, rivals)
    called, called_rival = hits + tally(rivals, classes), (misses + tally(rivals, rivals)).clamp_min(1)
    contrast = (hits - called * misses / called_rival) / (called + IMAGINED)
    pooled = (hits + misses) / (called + called_rival)
    error = (pooled * (1 - pooled) * (1 / called.clamp_min(1) + 1 / called_rival)).sqrt()
    lost = disputes > DISPUTED_SHARE * torch.bincount(labels, minlength=count)
    lost &= (contrast < LEAST_CONTRAST) & (contrast <= BEYOND_CHANCE * error)
    return lost, torch.where(lost & (to_rival >= (HOST_SHARE * disputes).clamp_min(FEWEST_HOSTED)), rivals, -1)


def _lie_apart(unit: Tensor, own: Tensor, others: Tensor, groups: Tensor) -> bool:
    """Heavy noise hides the difference between two classes from their labels, but not from their neighbours."""
    step = 1 + (len(own) + len(others)) // (4 * SAMPLE)
    own, both = own[::step], torch.cat([own[::step], others[::step]])
    if min(len(own), len(both) - len(own)) < FEWEST_OF_A_KIND:
        return False
    similarity = (unit[both] @ unit[both].T).masked_fill_(groups[both, None] == groups[both], -2)
    nearest_are_own = (similarity.topk(NEIGHBOURS).indices < len(own)).float()
    return bool(nearest_are_own[: len(own)].mean() - nearest_are_own[len(own) :].mean() > APART)


def _second_kinds(unit: Tensor, labels: Tensor, groups: Tensor) -> Iterator[Kind]:
    """The smaller kind of each class that has two, unless the other classes divide in the same way."""
    sizes = torch.bincount(labels)
    if (sizes > 0).sum() < 2:
        return
    centres = unit.new_zeros(len(sizes), unit.shape[1]).index_add_(0, labels, unit) / sizes.clamp_min(1)[:, None]
    usual_gap = torch.pdist(centres[sizes > 0][:SAMPLE]).median()
    distinct = torch.from_numpy(np.random.default_rng(0).permutation(np.unique(groups, return_index=True)[1]))
    sample, by_class = distinct[: 2 * SAMPLE], distinct[labels[distinct].argsort(stable=True)]
    scatter = unit[sample] - centres[labels[sample]]
    for label, rows in enumerate(by_class.split(torch.bincount(labels[distinct]).tolist())):
        if len(rows) < 2 * FEWEST_OF_A_KIND:
            continue
        gap, middle = _widest_gap(own := unit[rows[:SAMPLE]])
        axis = gap / gap.square().sum()  # along it, the two kinds lie around -0.5 and 0.5
        places, others = (own - middle) @ axis, scatter[labels[sample] != label] @ axis
        if (
            gap.norm() >= GAP_OF_CLASSES * usual_gap
            and (places > 0).sum() >= max(FEWEST_OF_A_KIND, LEAST_SHARE_OF_A_KIND * len(own))
            and GAP_OF_OWN_SPREAD * places.abs().std() < 1
            and GAP_OF_OTHER_SPREAD * others.square().mean().sqrt() < 1
        ):
            members = (labels == label).nonzero().flatten()
            yield Kind(label, members[(unit[members] - middle) @ axis > 0])


def _widest_gap(points: Tensor) -> tuple[Tensor, Tensor]:
    """From the mean of the larger of two clusters to that of the smaller, and the point between them."""
    middle = points.mean(0)
    gap = (centred := points - middle)[centred.norm(dim=1).argmax()]
    for _ in range(REFINEMENTS):  # the main axis is the start
        gap = normalize(centred @ gap @ centred, dim=0)
    for _ in range(REFINEMENTS):
        beyond = (points - middle) @ gap > 0
        smaller, larger = (side.mean(0) for side in sorted((points[beyond], points[~beyond]), key=len))
        gap, middle = smaller - larger, (smaller + larger) / 2
    return gap, middle
