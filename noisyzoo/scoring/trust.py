"""Whether a judge's corrections would mend more labels than they spoil."""

import torch
from torch import Tensor

from noisyzoo.scoring.agreement import LEAST_KAPPA, SURE_ENOUGH, agreement
from noisyzoo.scoring.class_table import row_chunks
from noisyzoo.scoring.leave_one_out import shuffled
from noisyzoo.scoring.noise_model import Posterior

BLIND = "The classes are hard to tell apart with this model: it agrees with the labels hardly more than by chance."
MISTAKEN = (
    "The classes are hard to tell apart with this model, and its own mistakes could explain most of the labels that "
    "it disagrees with."
)
HARMLESS_SHARE, HARMLESS_UNSURENESS = 0.025, 0.1
# A judge's mistakes pass for wrong labels up to 0.6 times as often as it is unsure, and less where it is surest.
PASSING_SHARE, PASSING_WHERE_SUREST = 0.6, 0.2
MISTAKES_OVER_MIXING = 2.5
NEIGHBOURS, NEIGHBOURS_OF_A_CLASS, SAMPLE = 10, 0.2, 1024


def is_blind(predicted: Tensor, labels: Tensor) -> bool:
    """`predicted` must not have learnt from corrections, which hand each sample's own label back to it."""
    return agreement(predicted, torch.ones(len(labels)), labels).kappa < LEAST_KAPPA


def why_untrusted(posterior: Posterior, cautious: Posterior, labels: Tensor, mixing: float | None) -> str | None:
    sureness = cautious.prior.values.amax(1)
    unsure = 1 - float(sureness.mean())
    unsure = unsure if mixing is None else min(unsure, mixing)
    flagged = float((posterior.doubts(labels) > 0.5).double().mean())
    if flagged <= HARMLESS_SHARE or unsure <= HARMLESS_UNSURENESS:
        return None
    surely_wrong = float(cautious.doubts(labels).mean()) - PASSING_SHARE * unsure
    if unsure <= 1 - SURE_ENOUGH:
        where_surest = agreement(posterior.prior.best(), sureness, labels).surest_disagreement
        surely_wrong = max(surely_wrong, where_surest - PASSING_WHERE_SUREST * unsure)
    if mixing is not None:
        surely_wrong = max(surely_wrong, flagged - mistakes_at(mixing))
    mended, spoilt = surely_wrong * (1 - unsure) ** 2, flagged - surely_wrong
    return None if mended >= spoilt else MISTAKEN


def mistakes_at(mixing: float) -> float:
    """About the share of samples that a classifier gets wrong, as measured on photos with known classes."""
    return MISTAKES_OVER_MIXING * mixing**2


def mixing_of(unit: Tensor, predicted: Tensor, groups: Tensor) -> float:
    """How often a sample's nearest neighbours are predicted otherwise than itself. No label has a part in it."""
    usual_size = int(torch.bincount(predicted)[predicted].median())
    count = max(1, min(NEIGHBOURS, int(NEIGHBOURS_OF_A_CLASS * usual_size)))
    sample = shuffled(len(unit))[:SAMPLE]
    differs = []
    for rows in (sample[part] for part in row_chunks(len(sample), len(unit) // 8 + 1)):
        nearest = (unit[rows] @ unit.T).masked_fill_(groups[rows, None] == groups, -2).topk(count).indices
        differs.append(predicted[nearest] != predicted[rows, None])
    return float(torch.cat(differs).double().mean())
