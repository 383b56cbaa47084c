import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from timm.data.mixup import mixup_target

import noisyzoo
from noisyzoo import NoisyzooError

A = math.log(1e-4)
T = [[0.7, 0.2, 0.1, 0.0], [0.1, 0.6, 0.1, 0.2], [0.0, 0.3, 0.7, 0.0], [0.25, 0.25, 0.1, 0.4]]


def nce(p, y):
    return p[y].log() / p.log().sum()


def nfl(p, y):
    focal = (1 - p.detach()).sqrt() * p.log()
    return focal[y] / focal.sum()


def nnce(p, y):
    heights = p.clamp_min(1e-7).log() - math.log(1e-7)
    return 1 - heights[y] / heights.sum()


def agce(p, y, a, q):
    return ((a + 1) ** q - (a + p[y]) ** q) / q


def aul(p, y, a, q):
    return ((a - p[y]) ** q - (a - 1) ** q) / q


FORMULAS = {
    "ce": lambda p, y: -p[y].log(),
    "mae": lambda p, y: (p - torch.eye(4)[y]).abs().sum(),
    "gce": lambda p, y: (1 - p[y] ** 0.7) / 0.7,
    "rce": lambda p, y: -sum(p[k] * (0 if k == y else A) for k in range(4)),
    "sce": lambda p, y: -0.1 * p[y].log() - A * (1 - p[y]),
    "nce": nce,
    "nfl": nfl,
    "nce_rce": lambda p, y: nce(p, y) - A * (1 - p[y]),
    "nce_mae": lambda p, y: nce(p, y) + 1 - p[y],
    "nfl_rce": lambda p, y: nfl(p, y) - A * (1 - p[y]),
    "agce": lambda p, y: agce(p, y, 0.6, 0.6),
    "aul": lambda p, y: aul(p, y, 5.5, 3),
    "nce_agce": lambda p, y: nce(p, y) + 4 * agce(p, y, 6, 1.5),
    "nce_aul": lambda p, y: nce(p, y) + 4 * aul(p, y, 6.3, 1.5),
    "nnce": nnce,
    "anl_ce": lambda p, y: 5 * nce(p, y) + 5 * nnce(p, y),
    "bootstrap_soft": lambda p, y: -((0.95 * torch.eye(4).double()[y] + 0.05 * p) * p.log()).sum(),
    "bootstrap_hard": lambda p, y: -0.8 * p[y].log() - 0.2 * p[p.argmax()].log(),
    "forward": lambda p, y: -sum(p[i] * T[i][y] for i in range(4)).log(),
}


def make(name, **options):
    return noisyzoo.create_loss(name, **options, **({"T": T} if name == "forward" else {}))


def test_every_loss_has_a_formula_here():
    assert noisyzoo.list_losses() == sorted([*FORMULAS, "dmi"])


@pytest.mark.parametrize("name", FORMULAS)
@given(seed=st.integers(0, 10**6), spread=st.floats(0.1, 3))
def test_values_gradients_and_reductions(name, seed, spread):
    torch.manual_seed(seed)
    logits, labels = (spread * torch.randn(5, 4).double()).requires_grad_(), torch.randint(4, (5,))
    expected = torch.stack([FORMULAS[name](p, y) for p, y in zip(logits.softmax(1), labels.tolist(), strict=True)])
    torch.testing.assert_close(make(name, reduction="none")(logits, labels), expected)
    torch.testing.assert_close(make(name, reduction="sum")(logits, labels), expected.sum())
    gradients = [torch.autograd.grad(loss, logits) for loss in (make(name)(logits, labels), expected.mean())]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("name", noisyzoo.list_losses())
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_saturated_half_precision_logits_stay_finite(name, dtype):
    logits = torch.tensor([[30.0, 0, 0, 0], [300, 0, 0, -300]] * 2, dtype=dtype, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        loss = make(name)(logits, torch.tensor([1, 0, 2, 3]))
    loss.backward()
    assert loss.dtype == torch.float32 and loss.isfinite() and logits.grad.isfinite().all()


def test_dmi_is_the_log_determinant_and_survives_an_absent_class():
    torch.manual_seed(0)
    logits, labels = torch.randn(12, 3).double().requires_grad_(), torch.arange(12) % 3
    expected = -((torch.eye(3).double()[labels].T @ logits.softmax(1)).det().abs() + 0.001).log()
    actual = make("dmi")(logits, labels)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(torch.autograd.grad(actual, logits), torch.autograd.grad(expected, logits))
    absent = make("dmi")(logits, labels % 2)
    assert absent.item() == pytest.approx(-math.log(0.001)) and not torch.autograd.grad(absent, logits)[0].any()


def test_anl_adds_the_l1_norm_of_attached_weights():
    logits, labels, loss = torch.randn(3, 4), torch.tensor([0, 1, 2]), make("anl_ce", delta=0.5)
    with pytest.raises(NoisyzooError, match="attach"):
        loss(logits, labels)
    loss.attach([torch.tensor([1.0, -3.0])])
    torch.testing.assert_close(loss(logits, labels), make("anl_ce")(logits, labels) + 2)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("gcee", {}, "Did you mean 'gce'"),
        ("sce", {"alpah": 1}, "Did you mean 'alpha'"),
        ("gce", {"q": 0}, "q must be above 0"),
        ("gce", {"q": "high"}, "q must be a number"),
        ("ce", {"reduction": "avg"}, "one of 'mean'"),
        ("forward", {"T": [[1, 1], [0, 1]]}, "rows sum to 1"),
        ("forward", {}, "'T'"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(NoisyzooError, match=message):
        noisyzoo.create_loss(name, **options)


@pytest.mark.parametrize("name", FORMULAS)
def test_soft_labels_give_the_expected_loss(name):
    torch.manual_seed(0)
    logits, targets = torch.randn(5, 4).double().requires_grad_(), torch.randn(5, 4).double().softmax(1)
    rows = zip(logits.softmax(1), targets, strict=True)
    expected = torch.stack([sum(t[y] * FORMULAS[name](p, y) for y in range(4)) for p, t in rows])
    actual = make(name, reduction="none")(logits, targets)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), logits) for each in (actual, expected)))


def test_timms_mixup_with_a_users_loss_a_strategy_and_dmi():
    class Focal(noisyzoo.Loss):
        def per_sample(self, log_probs, labels):
            losses = torch.nn.functional.nll_loss(log_probs, labels, reduction="none")
            return (1 - (-losses).exp()) ** 2 * losses

    torch.manual_seed(0)
    logits, labels = torch.randn(8, 4), torch.tensor([0, 1, 2, 3, 3, 0, 1, 2])
    targets = mixup_target(labels, 4, lam=0.7)
    expected = 0.7 * Focal()(logits, labels) + 0.3 * Focal()(logits, labels.flip(0))
    torch.testing.assert_close(Focal()(logits, targets), expected)
    torch.testing.assert_close(
        make("dmi")(logits, targets), -((targets.T @ logits.softmax(1)).det().abs() + 0.001).log()
    )

    strategy, rows = noisyzoo.create_strategy("gce", num_samples=8, num_classes=4, warmup=1), torch.arange(8)
    for epoch, criterion in enumerate([torch.nn.functional.cross_entropy, make("gce")]):
        strategy.set_epoch(epoch)
        torch.testing.assert_close(strategy(logits, targets, rows), criterion(logits, targets))
        stepped = strategy.step(torch.nn.Identity(), noisyzoo.Batch([logits], targets, rows))
        torch.testing.assert_close(stepped, criterion(logits, targets))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0.9, 1.0], "one is 0.9"),
        ([math.nan, 1.0], "one is nan"),
        ([[0], [1]], r"class indices of shape \[2\]"),
        ([[1.0, 1, 0], [0, 1, 0]], "summing to 1"),
        ([[1.5, -0.5, 0], [0, 1, 0]], "none negative"),
    ],
)
def test_labels_that_are_neither_indices_nor_probabilities_are_refused(labels, message):
    with pytest.raises(NoisyzooError, match=message):
        make("gce")(torch.zeros(2, 3), torch.tensor(labels))


def test_whole_floats_and_integer_one_hots_are_class_indices():
    logits, labels = torch.randn(3, 4), torch.tensor([2, 0, 3])
    for spelling in (labels.float(), labels.byte(), torch.nn.functional.one_hot(labels)):
        torch.testing.assert_close(make("nce_rce")(logits, spelling), make("nce_rce")(logits, labels))
