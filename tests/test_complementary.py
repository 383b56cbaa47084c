import math
from collections import defaultdict

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from literal import B, C, FixedMixer, N, assert_same, blend, entropy, linear, lowest, mean, soft_ce, visits

from noisyzoo import Batch, create_strategy

WARMUP, ONE_HOT = 4, torch.eye(C)
ROBUST = {
    "mae": lambda p, y: (p - ONE_HOT[y]).abs().sum(),
    "nce_rce": lambda p, y: 10 * p[y].log() / p.log().sum() - 0.1 * math.log(1e-4) * (1 - p[y]),
    "gce": lambda p, y: (1 - p[y] ** 0.7) / 0.7,
    None: lambda p, y: 0,
}


def earlier_means(memory, epoch, probs, indices, window=None):
    means = []
    for p, i in zip(probs.detach(), indices.tolist(), strict=True):
        means.append(mean(memory[i][-(window or 99) :] or [p]))
        if window or epoch >= WARMUP // 2:
            memory[i].append(p)
    return means


def warmup_loss(probs, labels, penalty=False):
    return mean(
        (2 - 2 * p[y]) * max(p[y].item(), 1e-4) ** (-1 / 3) - penalty * entropy(p)
        for p, y in zip(probs, labels, strict=True)
    )


@given(
    seed=st.integers(0, 10**6),
    robust=st.sampled_from(list(ROBUST)),
    window=st.sampled_from([None, 2]),
    penalty=st.booleans(),
    hard=st.sampled_from([4, 10]),
)
def test_matches_a_literal_reading(seed, robust, window, penalty, hard):
    options = {"robust_loss": robust, "window": window, "confidence_penalty": penalty, "hard_fraction": hard / B}
    strategy = create_strategy(
        "complementary", num_samples=N, num_classes=C, warmup=WARMUP, easy_fraction=0.6, alpha=0.5, **options
    )
    memory = defaultdict(list)
    for epoch, logits, labels, indices in visits(seed, 9):
        strategy.set_epoch(epoch)
        probs = logits.softmax(1)
        means = earlier_means(memory, epoch, probs, indices, window)
        if epoch < WARMUP:
            expected = warmup_loss(probs, labels, penalty)
        else:
            order = lowest([entropy(p) for p in means], B)
            expected = mean(-probs[k, means[k].argmax()].log() for k in order[:6])
            expected = expected + 0.5 * mean(ROBUST[robust](probs[k], labels[k]) for k in order[-hard:])
        assert_same(strategy(logits, labels, indices), expected, logits)


@pytest.mark.parametrize("mix_robust", [False, True])
def test_mixup_variant_matches_a_literal_reading(mix_robust):
    strategy = create_strategy(
        "complementary_mixup", num_samples=N, num_classes=C, warmup=WARMUP, easy_fraction=0.7, mix_robust=mix_robust
    )
    strategy.mixer, network, memory = FixedMixer(), linear(), defaultdict(list)
    for epoch, first, labels, indices in visits(3, 8):
        strategy.set_epoch(epoch)
        second, probs = first + torch.randn(B, C), network(first).softmax(1)
        means = earlier_means(memory, epoch, probs, indices)
        if epoch < WARMUP:
            expected = warmup_loss(probs, labels)
        else:
            easy = sorted(lowest([entropy(p) for p in means], 7))
            images, targets = (
                blend([*first[easy], *second[easy]]),
                blend([ONE_HOT[means[k].argmax()] for k in easy] * 2),
            )
            expected = mean(soft_ce(network(x), t) for x, t in zip(images, targets, strict=True))
            images, targets = [*first, *second], [*ONE_HOT[labels]] * 2
            if mix_robust:
                images, targets = blend(images), blend(targets)
            expected += mean((network(x).softmax(0) - t).abs().sum() for x, t in zip(images, targets, strict=True))
        assert_same(strategy.step(network, Batch([first, second], labels, indices)), expected, network.weight)
    with pytest.warns(UserWarning, match="cannot be mixed"):
        strategy(first, labels, indices)


@pytest.mark.parametrize(("fraction", "size", "count"), [(0.9, 100, 91), (0.6, 100, 60), (0.9, 128, 116), (1.0, 8, 8)])
def test_the_easy_set_is_rounded_as_in_the_authors_code(fraction, size, count):
    strategy = create_strategy("complementary", num_samples=size, num_classes=C, warmup=0, easy_fraction=fraction)
    strategy.set_epoch(0)
    logits = torch.randn(size, C)
    strategy(logits, logits.argmax(1), torch.arange(size))
    assert strategy.selected.sum() == count


def test_another_robust_loss_is_blended_over_the_two_mixed_labels():
    strategy = create_strategy("complementary_mixup", num_samples=N, num_classes=C, robust_loss="gce")
    _, logits, labels, _ = next(visits(0, 1))
    actual = strategy.mixed_loss(strategy.robust_loss, logits.log_softmax(1), labels, FixedMixer()(B)).mean()
    rows = enumerate(logits.softmax(1))
    expected = mean(0.7 * ROBUST["gce"](p, labels[k]) + 0.3 * ROBUST["gce"](p, labels[k - 1]) for k, p in rows)
    assert_same(actual, expected, logits)
