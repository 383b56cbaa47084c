"""LCCN, MLNT, MentorNet and D2L against their published formulas, written out sample by sample."""

import copy
import math
from statistics import pstdev

import pytest
import torch
from literal import B, C, N, assert_same, kl, mean, soft_ce, two_layers, visits

from benchmarks.parity.departures import Ours, long_trial
from benchmarks.parity.harness import our_side
from noisyzoo import Batch, create_strategy
from noisyzoo.recipes import get_recipe
from noisyzoo.strategies import lccn
from noisyzoo.strategies.d2l import local_dimensions

ONE_HOT = torch.eye(C)


def make(name, **options):
    return create_strategy(name, num_samples=N, num_classes=C, **options)


def mean_ce(logits, labels):
    return mean(soft_ce(z, ONE_HOT[y]) for z, y in zip(logits, labels, strict=True))


def test_lccn_draws_from_the_posterior_and_moves_its_counts(monkeypatch):
    strategy, draws, draw = make("lccn", warmup=1, fixed_epochs=2), [], lccn.draw
    monkeypatch.setattr(lccn, "draw", lambda logits: draws.append((logits.softmax(1), draw(logits))) or draws[-1][1])
    label_of = {i: y for _, _, ys, rows in visits(0, 6) for i, y in zip(rows.tolist(), ys.tolist(), strict=True)}
    everything = torch.randn(N, C)
    latent = everything.argmax(1)
    for epoch, logits, labels, indices in visits(0, 6):
        strategy.set_epoch(epoch)
        if strategy.needs_refit:
            strategy.refit(everything, torch.tensor([label_of[i] for i in range(N)]))
        actual = strategy(logits, labels, indices)
        if epoch == 0:
            assert_same(actual, mean_ce(logits, labels), logits)
            continue
        beliefs = everything.softmax(1) if epoch < 3 else ONE_HOT[latent]
        matrix = sum(beliefs[i].outer(ONE_HOT[label_of[i]]) for i in range(N)) + (epoch >= 3)
        joint = logits.detach().softmax(1) * (matrix / matrix.sum(1, keepdim=True))[:, labels].T
        posterior, latent[indices] = draws[-1]
        torch.testing.assert_close(posterior, joint / joint.sum(1, keepdim=True))
        assert_same(actual, mean_ce(logits, latent[indices]), logits)


def test_draws_follow_the_softmax():
    torch.manual_seed(0)
    probs = torch.tensor([0.6, 0.3, 0.1, 0.0])
    frequencies = lccn.draw(probs.log().expand(20_000, C)).bincount(minlength=C) / 20_000
    torch.testing.assert_close(frequencies, probs, rtol=0, atol=0.01)


@pytest.mark.parametrize("second_order", [False, True])
def test_mlnt(second_order):
    strategy, network = make("mlnt", warmup=1, ramp=2, trials=3, neighbours=2, second_order=second_order), two_layers()
    strategy.attach_networks(network)
    teacher, synthetic, relabel = copy.deepcopy(network), [], strategy.relabel
    strategy.relabel = lambda *arguments: synthetic.append(relabel(*arguments)) or synthetic[-1]
    for epoch, images, labels, indices in visits(0, 5):
        strategy.set_epoch(epoch)
        decay, weights = [0, 0, 0.99, 0.999, 0.999][epoch], list(network.parameters())
        for live, averaged in zip(weights, teacher.parameters(), strict=True):
            live.data += 0.2 * torch.randn(live.shape)
            averaged.data = decay * averaged.data + (1 - decay) * live.data
        if epoch == 0:
            reference = copy.deepcopy(network[0])
        synthetic.clear()
        actual, expected = strategy.step(network, Batch([images], labels, indices)), mean_ce(network(images), labels)
        assert len(synthetic) == (3 if epoch else 0)
        for trial in synthetic:
            changed = (trial != labels).nonzero()[:, 0]
            assert len(changed) <= B // 2
            for row in changed:
                assert trial[row] in labels[(reference(images) - reference(images[row])).norm(dim=1).argsort()[1:3]]
            slopes = torch.autograd.grad(mean_ce(network(images), trial), weights, create_graph=second_order)
            w1, b1, w2, b2 = (weight - 0.2 * slope for weight, slope in zip(weights, slopes, strict=True))
            disagreement = mean(kl(teacher(x), w2 @ (w1 @ x + b1) + b2) for x in images)
            expected += 0.4 * math.exp(-5 * (1 - min(1, (epoch - 1 + B / N) / 2)) ** 2) * disagreement / 3
        assert_same(actual, expected, *weights)


def test_mlnt_relabels_half_of_a_batch_and_its_trials_leave_batch_norm_alone():
    strategy, network = make("mlnt", warmup=1), torch.nn.Sequential(torch.nn.BatchNorm1d(C), torch.nn.Linear(C, C))
    assert (strategy.relabel(torch.arange(B), torch.arange(B).roll(1)[:, None]) != torch.arange(B)).sum() == B // 2
    strategy.attach_networks(network), strategy.set_epoch(1)
    _, images, labels, indices = next(visits(0, 1))
    strategy.step(network, Batch([images], labels, indices))
    torch.testing.assert_close(network[0].running_mean, 0.1 * images.mean(0))


def test_mentornet_weights_each_loss_by_its_mentor():
    strategy, moving = make("mentornet", warmup=2, soft_from=5, dropout=0.2), 0
    for epoch, logits, labels, indices in visits(0, 7):
        strategy.set_epoch(epoch)
        losses = [soft_ce(z, ONE_HOT[y]) for z, y in zip(logits, labels, strict=True)]
        moving = (moving + torch.stack(losses).quantile(0.75, interpolation="nearest").item()) / 2
        torch.manual_seed(epoch)
        survives, expected = torch.rand(B) >= (0.5 if epoch < 2 else 0.2), 0
        for loss, survivor in zip(losses, survives, strict=True):
            weight = strategy.mentor(torch.tensor([[loss.item(), loss.item() - moving]])).sigmoid()[0]
            expected += survivor * (1 if epoch < 2 else weight) * loss
        torch.manual_seed(epoch)
        assert_same(strategy(logits, labels, indices), expected / B, logits)


@pytest.mark.parametrize(("epoch", "rule"), [(18, lambda excess: excess <= 0), (90, lambda excess: 1 - excess)])
def test_the_predefined_mentor_learns_the_published_rule(epoch, rule):
    strategy = make("mentornet", curriculum="predefined")
    strategy.set_epoch(epoch)
    features = torch.cartesian_prod(torch.tensor([0.01, 1, 4, 25]), torch.tensor([-9, -2, -0.3, 0.3, 0.6, 2, 9]))
    expected = rule(features[:, 1]).float().clamp(0, 1)
    torch.testing.assert_close(strategy.mentor(features).sigmoid(), expected, rtol=0, atol=0.1)


@pytest.mark.parametrize("wrong", [0.1, 0.6])
def test_the_data_driven_mentor_keeps_the_right_labels_whatever_their_share(wrong):
    torch.manual_seed(0)
    strategy, rows = (
        create_strategy("mentornet", num_samples=400, num_classes=C, warmup=1, curriculum="data_driven"),
        torch.arange(400),
    )
    truth, right = rows % C, torch.rand(400) > wrong
    for epoch in range(2):
        strategy.set_epoch(epoch)
        for batch in rows.split(50):
            strategy(5 * ONE_HOT[truth[batch]] + torch.randn(50, C), (truth + ~right)[batch] % C, batch)
    assert (strategy.selected == right).float().mean() > 0.98


@pytest.mark.parametrize("pace", [1.0, 2.5])
def test_d2l_turns_once_the_dimension_jumps(pace):
    strategy, network, measured, shares = (
        make("d2l", warmup=4, horizon=12, pace=pace, window=3, neighbours=4),
        two_layers(),
        [],
        [],
    )
    turned = False
    for epoch, images, labels, indices in visits(0, 12):
        images = images * torch.tensor([1, 1, 1, 1] if epoch in (6, 7) else [1, 0, 0, 0])
        strategy.set_epoch(epoch)
        turned |= epoch >= 4 and measured[-1] > mean(measured[-4:-1]) + 2 * pstdev(measured[-4:-1])
        shares.append(math.exp(-pace * epoch / 12 * measured[-1] / min(measured)) if turned else 1)
        targets = shares[-1] * ONE_HOT[labels] + (1 - shares[-1]) * ONE_HOT[network(images).argmax(1)]
        expected = mean(soft_ce(network(x), t) for x, t in zip(images, targets, strict=True))
        assert_same(strategy.step(network, Batch([images], labels, indices)), expected, network[0].weight)
        features = network[0](images).detach()
        radii = [sorted(float((one - other).norm()) for other in features)[1:5] for one in features]
        measured.append(mean(-4 / sum(math.log(r / each[-1]) for r in each) for each in radii))
        assert strategy.metrics()["dimension"] == pytest.approx(measured[-1], rel=1e-3)
    assert shares[:4] == [1] * 4 and shares[-1] < 0.5


def test_d2l_and_mentornet_beat_cross_entropy_where_it_memorises():
    def accuracy(method, **options):
        with our_side():
            torch.manual_seed(0)
            return Ours(method, get_recipe(f"{method}_digits", options).options, 40, long_trial(0, 40))()["accuracy"][0]

    assert (
        min(accuracy("d2l", warmup=3, pace=5.0), accuracy("mentornet", curriculum="data_driven")) > accuracy("ce") + 8
    )


def test_the_dimension_of_a_plane_in_a_wide_space_is_two():
    torch.manual_seed(0)
    assert local_dimensions(torch.rand(1000, 2) @ torch.randn(2, 50), 20).mean() == pytest.approx(2, abs=0.25)
