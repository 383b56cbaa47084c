import math
from collections import Counter, defaultdict
from statistics import pstdev, pvariance

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from literal import B, C, FixedMixer, N, assert_same, blend, frequency_entropy, linear, lowest, mean, visits

from noisyzoo import Batch, NoisyzooError, create_strategy

Q, WARMUP = 4, 3


def literal_weights(memory, epoch, logits, labels, indices, weighting="both", threshold=0.1, standardize="batch"):
    probs = logits.detach().double().softmax(1)
    records = []
    for p, y, i in zip(probs, labels.tolist(), indices.tolist(), strict=True):
        memory[i].append((float(p[y]), int(p.argmax())))
        records.append(list(zip(*memory[i][-Q:], strict=True)))
    if epoch < WARMUP:
        return [1.0] * B
    low_loss, raw, kept = lowest([-math.log(confidences[-1]) for confidences, _ in records], 7), [], []
    for row, ((confidences, classes), y) in enumerate(zip(records, labels.tolist(), strict=True)):
        if frequency_entropy(classes) / math.log(Q) > threshold:
            kept += [row] * (row in low_loss)
        else:
            kept += [row] * (Counter(classes).most_common(1)[0][0] == y)
        p, variance = confidences[-1], pvariance(confidences)
        raw.append({"both": math.sqrt(p * variance), "equal": 1, "loss": p, "uncertainty": variance}[weighting])
    among = raw if standardize == "batch" else [raw[row] for row in kept]
    centre, spread = mean(among), pstdev(among) or 1
    weights = [1 / (1 + math.exp((centre - raw[row]) / spread)) if row in kept else 0 for row in range(B)]
    return [weight / mean(weights) for weight in weights]


def make(**options):
    return create_strategy("foci", num_samples=N, num_classes=C, noise_rate=0.35, warmup=WARMUP, history=Q, **options)


@given(
    seed=st.integers(0, 10**6),
    weighting=st.sampled_from(["both", "equal", "loss", "uncertainty"]),
    threshold=st.sampled_from([0.1, 0.45]),
    standardize=st.sampled_from(["batch", "kept"]),
)
def test_matches_a_literal_reading(seed, weighting, threshold, standardize):
    strategy, memory = make(weighting=weighting, threshold=threshold, standardize=standardize), defaultdict(list)
    for epoch, logits, labels, indices in visits(seed, 10):
        strategy.set_epoch(epoch)
        weights = literal_weights(memory, epoch, logits, labels, indices, weighting, threshold, standardize)
        expected = mean(-w * z.log_softmax(0)[y] for w, z, y in zip(weights, logits, labels, strict=True))
        assert_same(strategy(logits, labels, indices), expected, logits)
        assert strategy.selected[indices].tolist() == [weight > 0 for weight in weights]


def test_mixup_weights_each_label_term_by_its_own_sample():
    strategy, memory, network = make(mixup_alpha=1.0), defaultdict(list), linear()
    strategy.mixer = FixedMixer()
    for epoch, images, labels, indices in visits(1, 8):
        strategy.set_epoch(epoch)
        w = literal_weights(memory, epoch, network(images), labels, indices)
        log_p = network(torch.stack(blend(images))).log_softmax(1)
        expected = mean(-0.7 * w[k] * log_p[k, labels[k]] - 0.3 * w[k - 1] * log_p[k, labels[k - 1]] for k in range(B))
        assert_same(strategy.step(network, Batch([images], labels, indices)), expected, network.weight)
    with pytest.raises(NoisyzooError, match="needs the images"):
        strategy(images, labels, indices)


def test_eval_scoring_sees_no_dropout():
    strategy, network = make(scoring="eval"), torch.nn.Dropout(0.5)
    _, images, labels, indices = next(visits(0, 1))
    strategy.set_epoch(0)
    strategy.step(network, Batch([images], labels, indices))
    torch.testing.assert_close(strategy.confidences.records[indices, 0], images.softmax(1)[range(B), labels])
    assert network.training


@pytest.mark.parametrize(("dissenting", "screened"), [(1, True), (2, False)])
def test_one_dissent_in_fifteen_still_counts_as_consistent(dissenting, screened):
    strategy = create_strategy("foci", num_samples=1, num_classes=2, noise_rate=0.0, warmup=0)
    strategy.set_epoch(0)
    for predicted in [0] * dissenting + [1] * (15 - dissenting):
        strategy(torch.eye(2)[[predicted]], torch.tensor([0]), torch.tensor([0]))
    assert strategy.selected.item() != screened


def test_a_batch_with_nothing_kept_has_zero_loss_and_gradient():
    strategy, logits = make(), torch.eye(C)[[0, 0]].requires_grad_()
    strategy.set_epoch(WARMUP)
    loss = strategy(logits, torch.tensor([1, 2]), torch.tensor([0, 1]))
    assert loss == 0 and not torch.autograd.grad(loss, logits)[0].any()


def test_four_groups_by_loss_and_uncertainty():
    strategy = create_strategy("foci", num_samples=4, num_classes=2, noise_rate=0.5, history=2)
    strategy.set_epoch(0)
    for confidences in ([0.9, 0.2, 0.1, 0.9], [0.9, 0.8, 0.1, 0.2]):
        p = torch.tensor(confidences)
        strategy(torch.stack([p, 1 - p], 1).log(), torch.zeros(4).long(), torch.arange(4))
    assert strategy.diagnostic(torch.zeros(4)).values.tolist() == [0, 1, 2, 3]
