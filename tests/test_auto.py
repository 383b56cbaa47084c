import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from noisyzoo import Batch, create_strategy
from noisyzoo.strategies.mixing import Mix


def refitted(logits, labels, **options):
    strategy = create_strategy("auto", num_samples=len(labels), num_classes=logits.shape[1], warmup=1, **options)
    strategy.set_epoch(1)
    strategy.refit(logits, labels)
    return strategy


def literal_targets(logits, labels):
    """The method's page, read line by line."""
    count, classes = logits.shape
    squared = [np.exp(row) ** 2 / (np.exp(row) ** 2).sum() for row in logits]
    shares = [(labels.count(c) + 1) / (sum(p[c] for p in squared) + 1) for c in range(classes)]
    priors = posteriors = [p * shares / (p * shares).sum() for p in squared]
    for _ in range(10):
        matrix = np.full((classes, classes), 1 / classes)
        for posterior, label in zip(posteriors, labels, strict=True):
            matrix[:, label] += posterior
        matrix /= matrix.sum(1, keepdims=True)
        posteriors = [p * matrix[:, y] / (p @ matrix[:, y]) for p, y in zip(priors, labels, strict=True)]
    by_confidence = sorted(zip(priors, labels, strict=True), key=lambda pair: -pair[0].max())
    lifts = [(p.argmax() == y) - 1 / classes for p, y in by_confidence]
    reliability = np.mean(lifts) / max(np.mean(lifts[: count // 4]), 1e-6)
    trust = min(1, max(0, (reliability - 0.5) / 0.2))
    return np.array(posteriors), trust * np.array(posteriors) + (1 - trust) * np.eye(classes)[labels]


@given(seed=st.integers(0, 10**6), skill=st.floats(0, 3))
def test_matches_a_literal_reading(seed, skill):
    torch.manual_seed(seed)
    labels = torch.randint(4, (40,))
    teacher = torch.randn(40, 4) + skill * torch.eye(4)[labels] * torch.rand(40, 1)
    posteriors, targets = literal_targets(teacher.double().numpy(), labels.tolist())
    strategy, indices = refitted(teacher, labels), torch.randperm(40)[:8]

    logits = torch.randn(8, 4, requires_grad=True)
    loss = strategy(logits, labels[indices], indices)
    loss.backward()
    probs = logits.detach().softmax(1).numpy()
    assert loss.item() == pytest.approx(-(targets[indices] * np.log(probs)).sum() / 8, abs=1e-4)
    assert logits.grad.numpy() == pytest.approx((probs - targets[indices]) / 8, abs=1e-4)
    assert strategy.label_scores(labels)[1].numpy() == pytest.approx(1 - posteriors[range(40), labels], abs=1e-4)


def test_warm_up_mixes_images_and_given_labels_alike():
    strategy = create_strategy("auto", num_samples=2, num_classes=3)
    strategy.set_epoch(0)
    strategy.mixer.forward = lambda rows: Mix(torch.tensor(0.75), torch.tensor([1, 0]))
    images = torch.tensor([[4.0, 0, 0], [0, 0, 4]])
    loss = strategy.step(torch.nn.Identity(), Batch([images], torch.tensor([0, 2]), torch.arange(2)))
    assert loss.item() == pytest.approx(np.log(np.exp([3, 0, 1]).sum()) - 0.75 * 3 - 0.25 * 1)


@pytest.mark.parametrize("rate", [0.0, 0.2, 0.4])
def test_a_good_network_finds_the_flipped_labels(rate):
    torch.manual_seed(0)
    truth, flipped = torch.randint(5, (2000,)), torch.rand(2000) < rate
    labels = (truth + flipped) % 5
    strategy = refitted(6 * torch.eye(5)[truth] + torch.randn(2000, 5), labels)
    suggested, scores = strategy.label_scores(labels)
    assert strategy.metrics() == pytest.approx({"estimated_noise": flipped.float().mean().item(), "trust": 1}, abs=0.01)
    assert ((scores > 0.5) != flipped).sum() < 10 and (suggested != truth).sum() < 10


def test_a_network_that_is_right_only_where_it_is_sure_changes_no_label():
    torch.manual_seed(0)
    labels, logits = torch.randint(5, (2000,)), torch.randn(2000, 5)
    logits[:500] = 9 * torch.eye(5)[labels[:500]]
    everyone = torch.arange(2000)
    assert torch.equal(refitted(logits, labels).targets(labels, everyone), torch.eye(5)[labels])
    assert not torch.equal(refitted(logits, labels, cautious=False).targets(labels, everyone), torch.eye(5)[labels])
