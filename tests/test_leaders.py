"""ProMix, DISC, ELR+, SOP+ and CORES² against their published formulas, written out sample by sample."""

import copy
import math
from collections import Counter, defaultdict

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from literal import B, C, FixedMixer, N, assert_same, blend, kl, mean, partners_among, soft_ce, two_layers, visits

from noisyzoo import Batch, NoisyzooError, create_strategy
from noisyzoo.strategies.mixing import Mix, Mixer, PatchMixer

ONE_HOT = torch.eye(C)


def make(name, networks, **options):
    strategy = create_strategy(name, num_samples=N, num_classes=C, **options)
    strategy.mixer = FixedMixer()
    strategy.attach_networks(networks)
    return strategy


def with_strong_view(images):
    return [images.detach(), images.detach() + torch.randn(images.shape)]


@pytest.mark.parametrize("refine", [False, True])
def test_elr_plus(refine):
    networks = [two_layers(0), two_layers(1)]
    strategy, teachers = make("elr_plus", networks, ramp=3, refine=refine), copy.deepcopy(networks)
    targets = torch.zeros(2, N, C)
    for epoch, images, labels, indices in visits(0, 5):
        strategy.set_epoch(epoch)
        g, expected = math.exp(-5 * (1 - min((epoch + B / N) / 3, 1)) ** 2), 0
        for network, teacher in zip(networks, teachers, strict=True):
            for live, averaged in zip(network.parameters(), teacher.parameters(), strict=True):
                live.data += 0.2 * torch.randn(live.shape)
                averaged.data = 0.997 * g * averaged.data + (1 - 0.997 * g) * live.data
        for k, network in enumerate(networks):
            targets[k, indices] = 0.7 * targets[k, indices] + 0.3 * teachers[1 - k](images).softmax(1).detach()
            for x, e, t in zip(blend(images), blend(ONE_HOT[labels]), blend(targets[k, indices]), strict=True):
                pull = 3 * (1 - t @ network(x).softmax(0).clamp(1e-4, 1 - 1e-4)).log()
                expected += (
                    soft_ce(network(x), e * t / (e @ t)) + g * pull if refine else soft_ce(network(x), e) + pull
                ) / B
        actual = strategy.step(networks, Batch([images], labels, indices))
        assert_same(actual, expected, networks[0][0].weight, networks[1][0].weight)


def test_sop_plus():
    network = two_layers()
    strategy = make("sop_plus", network, lr_u=2.0, lr_v=3.0)
    u, v = (each.uniform_(0.1, 0.6).clone().requires_grad_() for each in (strategy.u, strategy.v))
    for _, images, labels, indices in visits(0, 3):
        weak, strong = views = with_strong_view(images)
        noisy, expected = [], 0
        for z, z_strong, y, i in zip(network(weak), network(strong), labels, indices, strict=True):
            added, removed = (u[i] ** 2).clamp_max(1) * ONE_HOT[y], (v[i] ** 2).clamp_max(1) * (1 - ONE_HOT[y])
            q = (z.softmax(0) + added - removed.detach()).clamp_min(1e-4)
            noisy.append((q / q.sum()).clamp_min(1e-4))
            residual = ONE_HOT[z.argmax()] + added - removed - ONE_HOT[y]
            expected += (-noisy[-1][y].log() + (residual**2).sum() + 0.9 * kl(z, z_strong)) / B
        expected -= 0.1 * mean(noisy).log().sum() / C
        assert_same(strategy.step(network, Batch(views, labels, indices)), expected, network[0].weight)
        of_u, of_v = torch.autograd.grad(expected, [u, v])
        u.data, v.data = u.data - 2 * of_u, v.data - 3 * of_v
        torch.testing.assert_close((strategy.u, strategy.v), (u.data, v.data), rtol=1e-3, atol=1e-5)
    with pytest.raises(NoisyzooError, match="needs the images"):
        strategy(images, labels, indices)


def test_disc_sorts_after_each_epoch():
    network, seen = two_layers(), Counter()
    strategy = make("disc", network, warmup=2, threshold_decay=0.8, margin=0.2, hard_weight=0.5)
    thresholds, kinds = defaultdict(lambda: torch.full((2,), 1 / N)), {}
    for epoch, images, labels, indices in visits(0, 8):
        strategy.set_epoch(epoch)
        views, expected = with_strong_view(images), 0
        roles = {row: kinds[i] for row, i in enumerate(indices.tolist()) if kinds.get(i)}
        for view in views:
            if epoch < 2:
                expected += mean(soft_ce(network(x), ONE_HOT[y]) for x, y in zip(view, labels, strict=True))
                continue
            for row, partner in partners_among(roles).items():
                (kind, y), p = roles[row], network(view[row]).softmax(0)
                expected += {"clean": -p[y].log(), "hard": 0.5 * (1 - p[y] ** 0.7) / 0.7, "corrected": 0}[kind] / B
                target = 0.7 * ONE_HOT[y] + 0.3 * ONE_HOT[roles[partner][1]]
                expected += soft_ce(network(0.7 * view[row] + 0.3 * view[partner]), target) / len(roles)
                seen[kind] += 1
        assert_same(strategy.step(network, Batch(views, labels, indices)), expected, network[0].weight)

        for row, (i, y) in enumerate(zip(indices.tolist(), labels, strict=True)):
            probs = torch.stack([network(view[row]).softmax(0).detach() for view in views])
            if passed := int((probs[:, y] > thresholds[i]).sum()):
                kinds[i] = ("clean" if passed == 2 else "hard", y)
            else:
                confident = probs.mean(0).max() > min(thresholds[i].mean() + 0.2, 0.99)
                kinds[i] = ("corrected", probs.mean(0).argmax()) if confident else None
            thresholds[i] = 0.8 * thresholds[i] + 0.2 * probs.amax(1)
    assert len(seen) == 3 and None in kinds.values()


def test_cores_sieves_and_then_retrains_on_its_split():
    network, kept = two_layers(), {}
    strategy = make("cores", network, warmup=1, ramp=4, sieve_from=3, retrain_from=7)
    assert strategy.restart_epochs(9) == (7,)
    for epoch, images, labels, indices in visits(0, 9):
        strategy.set_epoch(epoch)
        views, samples = with_strong_view(images), indices.tolist()
        weak, strong = map(network, views)
        if epoch < 7:
            losses, beta = -(weak.softmax(1) + 1e-8).log(), 2 * min(1, max(0, (epoch - 1) / 3))
            prior = mean(ONE_HOT[y] for y in kept.values() if y is not None) if kept else torch.zeros(C)
            for i, y, ell in zip(samples, labels.tolist(), losses, strict=True):
                kept[i] = y if epoch < 3 or ell[y] <= ell.mean() else None
            rows = [row for row in range(B) if kept[samples[row]] is not None]
            expected = mean(losses[row, labels[row]] - beta * prior @ losses[row] for row in rows) / (1 + beta)
        else:
            rejected = [row for row in range(B) if kept[samples[row]] is None]
            expected = mean(soft_ce(strong[row], ONE_HOT[labels[row]]) for row in range(B) if row not in rejected)
            expected += 0.4 * mean(kl(weak[row], strong[row]) for row in rejected)
        assert_same(strategy.step(network, Batch(views, labels, indices)), expected, network[0].weight)


class FixedPatchMixer(torch.nn.Module):
    """Takes the last entry of each row from its partner."""

    def forward(self, rows, mask):
        mix = Mix(torch.tensor(0.75), torch.arange(B).roll(1)).within(mask)
        return torch.cat([rows[:, :3], rows[mix.partners, 3:]], 1), mix


def test_promix():
    networks, reasons = [two_layers(0), two_layers(1)], Counter()
    options = {"warmup": 1, "ramp": 4, "rest_until": 3, "relabel_from": 2, "threshold": 0.45, "prior_decay": 0.7}
    strategy = make("promix", networks, base_fraction=0.25, **options)
    strategy.patch_mixer, priors, heads = FixedPatchMixer(), torch.full((2, 2, C), 1 / C), strategy.auxiliary_heads
    label_of = {i: y for _, _, ys, rows in visits(0, 6) for i, y in zip(rows.tolist(), ys.tolist(), strict=True)}
    everything = torch.randn(2, N, C)

    def auxiliary(k, x):
        return heads[k](networks[k][0](x))

    def smallest_of_its_class(k, i):
        rivals = [j for j in range(N) if label_of[j] == label_of[i]]
        return i == max(rivals, key=lambda j: everything[k, j].softmax(0)[label_of[i]])  # ⌈0.25 × 14 / 4⌉ is 1

    for epoch, images, labels, indices in visits(0, 6):
        strategy.set_epoch(epoch)
        if strategy.needs_refit:
            strategy.refit(everything, torch.tensor([label_of[i] for i in range(N)]))
        weak, strong = views = with_strong_view(images)
        probs, gamma, expected = [each(weak).softmax(1).detach() for each in networks], min(epoch / 4, 1), 0
        for k, network in enumerate(networks):
            both = [network, lambda x, k=k: auxiliary(k, x)]
            if epoch == 0:
                expected += mean(soft_ce(network(x), ONE_HOT[y]) for x, y in zip(weak, labels, strict=True))
                continue
            shift, rest_shift = 0.8 * priors[k].log()
            chosen = {
                row: y
                for row, (i, y) in enumerate(zip(indices.tolist(), labels, strict=True))
                if smallest_of_its_class(k, i) or probs[k][row, y] > 0.45
            }
            for row in sorted(set(range(B)) - set(chosen), key=lambda row: -sum(p[row].max() for p in probs)):
                agreed = probs[0][row].argmax() == probs[1][row].argmax() and min(p[row].max() for p in probs) > 0.45
                if epoch >= 2 and agreed:
                    reasons["relabelled" if len(chosen) < 9 else "too many"] += 1
                    chosen |= {row: (network(weak[row]) - shift).argmax()} if len(chosen) < 9 else {}
            for row, partner in partners_among(chosen).items():
                own, other = ONE_HOT[chosen[row]], ONE_HOT[chosen[partner]]
                terms = [
                    (1, weak[row], own),
                    (gamma, strong[row], own),
                    (gamma, 0.7 * weak[row] + 0.3 * weak[partner], 0.7 * own + 0.3 * other),
                    (gamma, torch.cat([weak[row, :3], weak[partner, 3:]]), 0.75 * own + 0.25 * other),
                ]
                expected += sum(w * soft_ce(head(x) + shift, t) for head in both for w, x, t in terms) / len(chosen)
            rest = [row for row in range(B) if row not in chosen]
            for row in rest if epoch < 3 else ():
                squared = (network(weak[row]).detach() - rest_shift).softmax(0) ** 2
                first, second = (soft_ce(auxiliary(k, x[row]) + rest_shift, squared / squared.sum()) for x in views)
                expected += 0.1 * epoch / 3 * (first + gamma * second) / len(rest)
            for group, rows in enumerate([chosen, rest]):
                priors[k, group] = 0.7 * priors[k, group] + 0.3 * mean(probs[k][row] for row in rows)
        weights = [each[0].weight for each in networks] + [head.weight for head in heads if epoch]
        assert_same(strategy.step(networks, Batch(views, labels, indices)), expected, *weights)
    assert len(reasons) == 2 and len(strategy.param_groups()[0]["params"]) == 4


@given(st.lists(st.booleans(), min_size=1, max_size=40))
def test_masked_mixing_is_a_permutation_that_keeps_the_two_sides_apart(mask):
    partners = Mixer(1.0)(len(mask)).within(torch.tensor(mask)).partners.tolist()
    assert sorted(partners) == list(range(len(mask))) and [mask[row] for row in partners] == mask


@pytest.mark.parametrize("shape", [(3, 32, 31), (50,)])
def test_patches_weight_the_labels_by_their_area_and_are_smooth_in_images(shape):
    torch.manual_seed(0)
    values, areas = torch.arange(6.0), []
    for _ in range(30):
        pasted, mix = PatchMixer()(values.view(6, *[1] * len(shape)).expand(6, *shape), torch.ones(6).bool())
        one_pixel = 5 / math.prod(shape[-2:])
        torch.testing.assert_close(pasted.flatten(1).mean(1), mix(values), rtol=0, atol=one_pixel)
        assert len(shape) == 1 or (pasted.diff(dim=-1) != 0).float().mean() < 0.12
        areas.append(mix.weight)
    assert min(areas) < 0.2 and max(areas) > 0.8
