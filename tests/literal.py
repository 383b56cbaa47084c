"""Tools for checking a strategy against a slow, literal reading of its method."""

import math
from collections import Counter

import torch

from noisyzoo.strategies.mixing import Mix

N, C, B = 14, 4, 10


def visits(seed, epochs, networks=()):
    """One batch an epoch, which skips some samples. Each sample leans to one class, which is not always its label."""
    generator = torch.Generator().manual_seed(seed)
    leaning, labels = torch.randint(C, (2, N), generator=generator)
    labels[: N // 2] = leaning[: N // 2]
    for epoch in range(epochs):
        indices = torch.randperm(N, generator=generator)[:B]
        logits = torch.randn(*networks, B, C, generator=generator) + 2 * torch.eye(C)[leaning[indices]]
        yield epoch, logits.requires_grad_(), labels[indices], indices


def assert_same(actual, expected, *inputs):
    expected = expected.float()
    torch.testing.assert_close(actual, expected, rtol=2e-4, atol=2e-5)
    gradients = [torch.autograd.grad(loss, inputs, retain_graph=True) for loss in (actual, expected)]
    torch.testing.assert_close(*gradients, rtol=2e-3, atol=2e-5)


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def lowest(values, count):
    return sorted(range(len(values)), key=lambda row: float(torch.as_tensor(values[row]).detach()))[:count]


def entropy(probs):
    return -(probs * probs.log()).sum()


def frequency_entropy(classes):
    return -sum(count / len(classes) * math.log(count / len(classes)) for count in Counter(classes).values())


def soft_ce(logits, target):
    return -(target * logits.log_softmax(0)).sum()


def balance_term(logits):
    return -logits.softmax(1).mean(0).log().sum() / C


class FixedMixer(torch.nn.Module):
    """Blends each row with the one before it, at 0.7 to 0.3."""

    def forward(self, rows):
        return Mix(torch.tensor(0.7), torch.arange(rows).roll(1))


def blend(rows):
    return [0.7 * rows[k] + 0.3 * rows[k - 1] for k in range(len(rows))]


def linear(seed=0):
    torch.manual_seed(seed)
    return torch.nn.Linear(C, C)


def partners_among(rows):
    """Whom `FixedMixer` gives each of these rows of a batch, when they may only mix with each other."""
    return dict(zip(sorted(rows), [row for row in [B - 1, *range(B - 1)] if row in rows], strict=True))


def kl(target_logits, logits):
    target = target_logits.detach().softmax(0)
    return (target * (target / logits.softmax(0)).log()).sum()


def two_layers(seed=0):
    """On the rows of `visits`, it mostly predicts their largest entry."""
    torch.manual_seed(seed)
    network = torch.nn.Sequential(torch.nn.Linear(C, C), torch.nn.Linear(C, C))
    for layer in network:
        layer.weight.data = torch.eye(C) + 0.3 * layer.weight.data
    return network
