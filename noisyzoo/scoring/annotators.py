"""A consensus of several annotators and the image, after Dawid and Skene (1979).

Each annotator has confusions P(vote | true class) of their own. These start from the crowd's pattern of errors at
the annotator's own error rate, so that a few votes are enough. The image gives the prior of the true class.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from noisyzoo.scoring.class_table import ClassTable, row_chunks

ITERATIONS, CANDIDATES = 30, 16
IMAGINED_VOTES = 5  # at the crowd's reliability, for each annotator
LEAST_PRIOR = 1e-3


@dataclass(frozen=True)
class Consensus:
    posterior: ClassTable
    reliability: Tensor  # for each annotator, the expected share of their votes that are right


def find_consensus(prior: ClassTable, votes: Tensor, known: Tensor) -> Consensus:
    """`prior` comes from the images alone. `votes` is [V, 3]: sample, annotator and class. `known` is the class of
    each sample where it is certain, and else -1.
    """
    samples, annotators, voted = votes.T
    num_classes, prior = prior.num_classes, _with_voted_classes(prior, samples, voted, known)
    start = (prior.values + LEAST_PRIOR / num_classes).log()
    start = start.masked_fill((known[:, None] >= 0) & (prior.classes != known[:, None]), -torch.inf)
    true, voted, who = prior.classes[samples], voted[:, None], annotators[:, None].expand(-1, start.shape[1])
    right, cast = true == voted, torch.bincount(annotators).float()
    # Only the confusions that some vote could be are counted, never a whole matrix for each annotator.
    keys = (
        true * num_classes + voted,
        true,
        (who * num_classes + true) * num_classes + voted,
        who * num_classes + true,
    )
    pair, of_class, own_pair, own_class = (key.unique(return_inverse=True)[1] for key in keys)

    def totals(cells: Tensor, weights: Tensor) -> Tensor:
        return torch.bincount(cells.flatten(), weights.flatten())[cells]

    posterior = start.index_add(0, samples, right.float()).softmax(1)
    for _ in range(ITERATIONS):
        belief = posterior[samples]
        hits, errors = torch.bincount(annotators, (belief * right).sum(1)), belief * ~right
        reliability = (hits + IMAGINED_VOTES * hits.sum() / cast.sum()) / (cast + IMAGINED_VOTES)
        # A vote is left out of the counts that judge it, or every rare confusion would explain itself.
        pattern = (totals(pair, errors) - errors + 1) / (totals(of_class, errors) - errors + num_classes - 1)
        expected = torch.where(right, reliability[who], (1 - reliability[who]) * pattern)
        seen, chances = totals(own_pair, belief) - belief, totals(own_class, belief) - belief
        likelihood = (seen.clamp_min(0) + num_classes * expected) / (chances + num_classes)
        posterior = start.index_add(0, samples, likelihood.clamp_min(1e-9).log()).softmax(1)
    return Consensus(ClassTable(prior.classes, posterior, num_classes), reliability)


def _with_voted_classes(prior: ClassTable, samples: Tensor, voted: Tensor, known: Tensor) -> ClassTable:
    """The likeliest classes of each sample, the known one and those with votes first."""
    if prior.values.shape[1] == prior.num_classes <= CANDIDATES:
        return prior
    order, parts = samples.argsort(stable=True), []
    samples, voted = samples[order], voted[order]
    for rows in row_chunks(len(prior), prior.num_classes):
        values = prior.dense(rows)
        first, last = torch.searchsorted(samples, torch.tensor([rows.start, rows.stop])).tolist()
        merit = values.index_put((samples[first:last] - rows.start, voted[first:last]), torch.tensor(2.0))
        merit += 3 * (torch.arange(prior.num_classes) == known[rows, None])
        classes = merit.topk(min(CANDIDATES, prior.num_classes)).indices
        parts.append((classes, values.gather(1, classes)))
    classes, values = (torch.cat(each) for each in zip(*parts, strict=True))
    return ClassTable(classes, values, prior.num_classes)
