"""Each baseline against its published formulas, written out sample by sample."""

import math
from collections import defaultdict
from statistics import pvariance

import numpy as np
import pytest
import torch
from literal import (
    B,
    C,
    FixedMixer,
    N,
    assert_same,
    balance_term,
    blend,
    entropy,
    linear,
    lowest,
    mean,
    soft_ce,
    visits,
)

from noisyzoo import Batch, create_strategy
from noisyzoo.strategies.mixtures import clean_probability

ONE_HOT = torch.eye(C)


def make(name, num_samples=N, **options):
    return create_strategy(name, num_samples=num_samples, num_classes=C, noise_rate=0.35, **options)


def losses_of(logits, labels):
    return [soft_ce(z, ONE_HOT[y]) for z, y in zip(logits, labels, strict=True)]


def test_mixup():
    strategy, network, (_, images, labels, indices) = make("mixup"), linear(), next(visits(0, 1))
    strategy.mixer = FixedMixer()
    expected = mean(soft_ce(network(x), t) for x, t in zip(blend(images), blend(ONE_HOT[labels]), strict=True))
    assert_same(strategy.step(network, Batch([images], labels, indices)), expected, network.weight)


@pytest.mark.parametrize("percentile", [97.0, 100.0])
def test_forward_takes_its_matrix_from_anchors(percentile):
    strategy, everything = make("forward", 200, warmup=1, percentile=percentile), torch.randn(200, C)
    strategy.set_epoch(1)
    strategy.refit(everything, torch.zeros(200).long())
    probs = everything.softmax(1).numpy()
    limits = np.percentile(probs, percentile, axis=0, method="higher") + (percentile == 100)
    matrix = torch.from_numpy(probs[np.where(probs < limits, probs, 0).argmax(0)])
    _, logits, labels, indices = next(visits(0, 1))
    assert_same(strategy(logits, labels, indices), -(logits.softmax(1) @ matrix)[range(B), labels].log().mean(), logits)


def test_active_bias():
    strategy, past = make("active_bias", warmup=6), defaultdict(list)
    for epoch, logits, labels, indices in visits(0, 10):
        strategy.set_epoch(epoch)
        losses, weights = losses_of(logits, labels), [1] * B
        if epoch >= 6:
            variances = [(pvariance(past[i]), len(past[i])) for i in indices.tolist()]
            weights = [math.sqrt(v + v**2 / max(1, n - 1)) + 0.2 for v, n in variances]
        expected = mean(w / mean(weights) * loss for w, loss in zip(weights, losses, strict=True))
        assert_same(strategy(logits, labels, indices), expected, logits)
        for i, loss in zip(indices.tolist(), losses, strict=True):
            past[i].append(math.exp(-loss.item()))


def test_selfie_and_its_restart():
    strategy, past, refurbished = make("selfie", warmup=3, history=3, round_epochs=9), defaultdict(list), {}
    for epoch, logits, labels, indices in visits(0, 11):
        strategy.set_epoch(epoch)
        if epoch == 9:
            strategy.restart()
            assert strategy.clean_fraction.item() == pytest.approx(max(0.65, len(refurbished) / N))
        rows, samples = set(range(B)), indices.tolist()
        if 3 <= epoch < 9:
            refurbished |= {i: past[i][-1] for i in samples if len(set(past[i][-3:])) == 1}
            rows = {*lowest(losses_of(logits, labels), 7), *(k for k in rows if samples[k] in refurbished)}
        expected = mean(soft_ce(logits[k], ONE_HOT[refurbished.get(samples[k], labels[k])]) for k in rows)
        assert_same(strategy(logits, labels, indices), expected, logits)
        for i, z in zip(samples, logits, strict=True):
            past[i].append(int(z.argmax()))
    assert refurbished and strategy.restart_epochs(27) == (9, 18)


def test_coteaching_and_jocor():
    coteaching, jocor = make("coteaching", ramp=3), make("jocor", ramp=3)
    for epoch, logits, labels, indices in visits(0, 5, networks=(2,)):
        coteaching.set_epoch(epoch), jocor.set_epoch(epoch)
        kept, (first, second) = [8, 7, 6, 6, 6][epoch], (losses_of(each, labels) for each in logits)
        expected = mean(first[k] for k in lowest(second, kept)) + mean(second[k] for k in lowest(first, kept))
        assert_same(coteaching(logits, labels, indices), expected, logits)
        p, q = logits.softmax(2)
        divergences = (p * (p / q).log()).sum(1) + (q * (q / p).log()).sum(1)
        joint = [0.1 * (first[k] + second[k]) + 0.9 * divergences[k] for k in range(B)]
        assert_same(jocor(list(logits), labels, indices), mean(joint[k] for k in lowest(joint, kept)), logits)


def test_coteaching_averages_once():
    strategy, (_, logits, labels, indices) = make("coteaching", ramp=1), next(visits(0, 1, networks=(2,)))
    strategy.noise_rate = 0.4
    strategy.set_epoch(1)
    doubled = strategy(logits.repeat(1, 2, 1), labels.repeat(2), indices.repeat(2))
    torch.testing.assert_close(doubled, strategy(logits, labels, indices))


def two_clusters(count):
    """Logits for label 0, whose first 60% are confident and right and the rest wrong."""
    torch.manual_seed(0)
    right = torch.arange(count) < 0.6 * count
    return torch.randn(count, C) / 2 + 4 * ONE_HOT[(~right).long()], right


def test_m_correction():
    strategy, network = make("m_correction", 500, warmup=1, bootstrap_from=2, hard_from=4), linear()
    strategy.mixer, (everything, right) = FixedMixer(), two_clusters(500)
    for epoch, images, labels, indices in visits(0, 4):
        strategy.set_epoch(epoch)
        mixed, targets, extra = blend(images), blend(ONE_HOT[labels]), 0
        if epoch:
            strategy.refit(everything, torch.zeros(500).long())
            assert (
                (strategy.wrong_probability(everything, torch.zeros(500).long()) < 0.5) == right
            ).float().mean() > 0.97
            unmixed = network(images).detach()
            w = strategy.wrong_probability(unmixed, labels)
            mixed = [
                ((1 - w[k]) * images[k] + (1 - w[k - 1]) * images[k - 1]) / (2 - w[k] - w[k - 1]) for k in range(B)
            ]
        if epoch >= 2:
            temperature = [1, 0.5005][epoch - 2]
            t = [(1 - w[k]) * ONE_HOT[labels[k]] + w[k] * (unmixed[k] / temperature).softmax(0) for k in range(B)]
            targets = [(t[k] + t[k - 1]) / 2 for k in range(B)]
            extra = balance_term(network(torch.stack(mixed))) - math.log(C)
        expected = mean(soft_ce(network(x), t) for x, t in zip(mixed, targets, strict=True)) + extra
        assert_same(strategy.step(network, Batch([images], labels, indices)), expected, network.weight)


def test_dividemix():
    strategy, networks = make("dividemix", 100, warmup=0, ramp=2), [linear(0), linear(1)]
    (everything, right), labels = two_clusters(100), torch.zeros(100).long()
    strategy.mixer = FixedMixer()
    strategy.set_epoch(1)
    strategy.refit(torch.stack([everything, everything.flip(0)]), labels)
    batches = strategy.epoch_batches(6, torch.Generator().manual_seed(0))
    parts = batches.view(20, 2, 2, 3)
    for k, by_peer in enumerate([right.flip(0), right]):
        assert sorted(parts[:, k, 0].flatten().tolist()) == by_peer.nonzero()[:, 0].tolist()
        assert not by_peer[parts[:, k, 1]].any()

    strategy.clean.mul_(0.8)
    views, expected, unsupervised = torch.randn(2, 12, C), 0, 0
    for k, (own, peer) in enumerate([networks, networks[::-1]]):
        labelled, unlabelled, guesses = range(6 * k, 6 * k + 3), range(6 * k + 3, 6 * k + 6), {}
        for row in labelled:
            w = strategy.clean[k, batches[0, row]]
            guesses[row] = w * ONE_HOT[0] + (1 - w) * own(views[:, row]).softmax(1).mean(0)
        for row in unlabelled:
            guesses[row] = torch.cat([own(views[:, row]), peer(views[:, row])]).softmax(1).mean(0)
        order = [(view, row) for rows in (labelled, unlabelled) for view in (0, 1) for row in rows]
        targets = blend([(guesses[row] ** 2 / (guesses[row] ** 2).sum()).detach() for _, row in order])
        logits = own(torch.stack(blend([views[place] for place in order])))
        expected += mean(soft_ce(logits[j], targets[j]) for j in range(6)) + balance_term(logits)
        unsupervised += mean(((logits[j].softmax(0) - targets[j]) ** 2).mean() for j in range(6, 12))
    for step in range(2):
        actual = strategy.step(networks, Batch(list(views), labels[:12], batches[0]))
        ramped = 25 * (1 + step / 21) / 2 * unsupervised
        assert_same(actual, expected + ramped - 2 * math.log(C), networks[0].weight, networks[1].weight)


def test_dividemix_trains_on_batches_of_two_with_batch_norm():
    strategy, labels = make("dividemix", 8, warmup=0), torch.arange(8) % 2
    strategy.set_epoch(0)
    strategy.refit(torch.randn(2, 8, C), labels)
    indices = strategy.epoch_batches(2, torch.Generator())[0]
    batch = Batch(list(torch.randn(2, len(indices), C)), labels[indices], indices)
    assert strategy.step([torch.nn.BatchNorm1d(C) for _ in range(2)], batch).isfinite()


@pytest.mark.parametrize("clean", [[0.0] * 8, [1.0] * 8, [1.0] + [0.0] * 7, [0.0] + [1.0] * 7])
def test_dividemix_survives_a_lopsided_split(clean, recwarn):
    strategy, labels = make("dividemix", 8, warmup=0), torch.arange(8) % 2
    strategy.set_epoch(0)
    strategy.refit(torch.zeros(2, 8, C), labels)
    strategy.clean[:] = torch.tensor(clean)
    indices = strategy.epoch_batches(4, torch.Generator())[0]
    views = list(torch.randn(2, len(indices), C))
    assert strategy.step([linear(), linear()], Batch(views, labels[indices], indices)).isfinite()
    assert any("one side empty" in str(warning.message) for warning in recwarn) == (len(set(clean)) == 1)


def test_dividemix_refuses_an_ordinary_loader():
    strategy, labels = make("dividemix", 8, warmup=0), torch.arange(8) % 2
    strategy.set_epoch(0)
    strategy.refit(torch.zeros(2, 8, C), labels)
    with pytest.raises(ValueError, match="epoch_batches"):
        strategy.step([linear(), linear()], Batch(list(torch.randn(2, 8, C)), labels, torch.arange(8)))


def test_equal_losses_keep_every_sample():
    assert clean_probability(torch.ones(4)).tolist() == [1, 1, 1, 1]
    strategy = make("m_correction", 4, warmup=0)
    strategy.set_epoch(0)
    strategy.refit(torch.zeros(4, C), torch.arange(4))
    assert (strategy.wrong_probability(torch.zeros(4, C), torch.arange(4)) < 0.01).all()


def test_joint_optimization():
    strategy, past = make("joint_optimization", warmup=3, retrain_from=6, history=2), defaultdict(list)
    for epoch, logits, labels, indices in visits(0, 8):
        strategy.set_epoch(epoch)
        samples = indices.tolist()
        targets = [
            mean(past[i][-2:]) if epoch >= 3 and past[i] else ONE_HOT[y] for i, y in zip(samples, labels, strict=True)
        ]
        expected = mean(soft_ce(z, t) for z, t in zip(logits, targets, strict=True))
        if epoch < 6:
            expected += 1.2 * balance_term(logits) + 0.8 * mean(map(entropy, logits.softmax(1)))
            for i, p in zip(samples, logits.detach().softmax(1), strict=True):
                past[i].append(p)
        assert_same(strategy(logits, labels, indices), expected, logits)


def test_pencil_steps_its_labels_as_autograd_would():
    strategy, learnt = make("pencil", warmup=1, freeze_from=6, alpha=0.4, beta=0.1, label_lr=150.0), {}
    for epoch, logits, labels, indices in visits(0, 8):
        strategy.set_epoch(epoch)
        s = torch.stack([learnt.get(i, 10 * ONE_HOT[y]) for i, y in zip(indices.tolist(), labels, strict=True)])
        p, d = logits.softmax(1), s.requires_grad_().softmax(1)
        expected = (p * (p / d).log()).sum(1).mean() / C if epoch else mean(losses_of(logits, labels))
        if 1 <= epoch < 6:
            expected = expected + 0.4 * mean(losses_of(d, labels)) + 0.1 * mean(map(entropy, p)) / C
            stepped = s - 150 * torch.autograd.grad(expected, s, retain_graph=True)[0]
            learnt |= dict(zip(indices.tolist(), stepped.detach(), strict=True))
        assert_same(strategy(logits, labels, indices), expected, logits)


def test_elr():
    strategy, targets = make("elr"), torch.zeros(N, C)
    for _, logits, labels, indices in visits(0, 6):
        p = logits.softmax(1).clamp(1e-4, 1 - 1e-4)
        for i, row in zip(indices, p.detach(), strict=True):
            targets[i] = 0.7 * targets[i] + 0.3 * row / row.sum()
        penalty = mean((1 - targets[i].clone() @ row).log() for i, row in zip(indices, p, strict=True))
        assert_same(strategy(logits, labels, indices), mean(losses_of(logits, labels)) + 3 * penalty, logits)


def test_confident_elr_is_negative_and_finite_in_half_precision():
    strategy = create_strategy("elr", num_samples=1, num_classes=2, beta=0.0)
    loss = strategy(torch.tensor([[30.0, 0]]).half(), torch.tensor([0]), torch.tensor([0]))
    assert loss.item() == pytest.approx(3 * math.log(2e-4), rel=1e-3)


def test_sop_matches_dense_parameters_under_sgd():
    strategy = make("sop", lr_u=2.0, lr_v=1.0)
    assert strategy.u.std().item() == pytest.approx(1e-8, rel=0.6)
    u, v = (each.mul_(2e7).clone().requires_grad_() for each in (strategy.u, strategy.v))
    optimizer = torch.optim.SGD([{"params": [u], "lr": 2.0}, {"params": [v], "lr": 1.0}])
    for _, logits, labels, indices in visits(0, 4):
        terms = []
        for z, y, i in zip(logits, labels, indices, strict=True):
            plus, minus = (u[i] ** 2).clamp(max=1) * ONE_HOT[y], (v[i] ** 2).clamp(max=1) * (1 - ONE_HOT[y])
            q = (z.softmax(0) + plus - minus.detach()).clamp(min=1e-4)
            residual = ONE_HOT[z.argmax()] + plus - minus - ONE_HOT[y]
            terms.append(-(q / q.sum()).clamp(min=1e-4)[y].log() + residual @ residual)
        assert_same(strategy(logits, labels, indices), mean(terms), logits)
        optimizer.zero_grad(), mean(terms).backward(), optimizer.step()
        torch.testing.assert_close((strategy.u, strategy.v), (u.detach(), v.detach()))
