"""What every strategy promises, whatever its mathematics."""

import copy
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.data import DataLoader, TensorDataset

import noisyzoo
from noisyzoo import Batch, NoisyzooError, create_strategy
from noisyzoo.strategies import method_options, state_bytes
from noisyzoo.strategies.selection import smallest

ALL = noisyzoo.list_strategies()
LATE = 1000


def ready(name, epoch=LATE, samples=12, classes=3):
    early = {"warmup": 1} if "warmup" in method_options(name) else {}
    strategy = create_strategy(name, num_samples=samples, num_classes=classes, noise_rate=0.3, **early)
    networks = [torch.nn.Linear(3, classes) for _ in range(strategy.num_networks)]
    strategy.attach_networks(networks)
    strategy.set_epoch(epoch)
    if strategy.needs_refit:
        strategy.refit(torch.randn(strategy.num_networks, samples, classes).squeeze(0), torch.arange(samples) % 2)
    strategy.epoch_batches(4, torch.Generator())
    return strategy, networks


def batch_of(strategy, indices, scale=1.0):
    indices = torch.tensor(indices)
    return Batch([scale * torch.randn(len(indices), 3) for _ in strategy.views], indices % 2, indices)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("epoch", [0, 1, LATE])
def test_no_other_samples_rows_change_and_nothing_in_eval_mode(name, epoch):
    strategy, networks = ready(name, epoch)
    before = copy.deepcopy(strategy.state_dict())
    strategy.eval().step(networks, batch_of(strategy, [7, 2, 4, 5]))
    torch.testing.assert_close(strategy.state_dict(), before, rtol=0, atol=0)
    strategy.train().step(networks, batch_of(strategy, [7, 2, 4, 5]))
    others = [0, 1, 3, 6, 8, 9, 10, 11]
    for key, value in strategy.state_dict().items():
        if value.shape[:1] == (12,):  # shared state may change: test_resume and test_distributed hold it to account
            assert torch.equal(value[others], before[key][others]), key


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("epoch", [0, 1, LATE])
def test_finite_under_autocast_with_huge_logits_an_absent_class_and_a_batch_of_one(name, epoch):
    strategy, networks = ready(name, epoch)
    for indices in ([0, 1, 2, 3], [0, 1, 2, 3], [5] * (4 if name == "dividemix" else 1)):
        with torch.autocast("cpu", torch.bfloat16):
            loss = strategy.step(networks, batch_of(strategy, indices, scale=500))
        loss.backward()
        assert loss.dtype == torch.float32 and loss.isfinite()
        assert all(network.weight.grad.isfinite().all() for network in networks)
    for value in strategy.state_dict().values():
        assert value.isfinite().all() and value.dtype not in (torch.bfloat16, torch.float16)


@pytest.mark.parametrize("name", ALL)
def test_state_dict_carries_everything(name):
    strategy, networks = ready(name, 1)
    strategy.step(networks, batch_of(strategy, [0, 1, 2, 3]))
    restored, batch, losses = ready(name, 0)[0], batch_of(strategy, [0, 1, 2, 3]), []
    restored.load_state_dict(strategy.state_dict())
    for each in (strategy, restored):
        torch.manual_seed(0)
        losses.append(each.step(networks, batch))
    assert losses[0] == losses[1]


@pytest.mark.parametrize("name", ALL)
def test_whole_float_labels_work_and_fractional_or_soft_ones_are_refused(name):
    strategy, networks = ready(name)
    batch, losses = batch_of(strategy.eval(), [0, 1, 2, 3]), []
    for labels in (batch.labels, batch.labels.double()):
        torch.manual_seed(0)
        losses.append(strategy.step(networks, Batch(batch.views, labels, batch.indices)))
    assert losses[0] == losses[1]
    logits = torch.zeros(strategy.num_networks, 4, 3).squeeze(0)
    for labels, message in [(batch.labels * 0.9, "one is 0.9"), (torch.eye(3)[batch.labels], r"soft labels.*\[4, 3\]")]:
        with pytest.raises(NoisyzooError, match=message):
            strategy.step(networks, Batch(batch.views, labels, batch.indices))
        with pytest.raises(NoisyzooError, match=message):
            strategy(logits, labels, batch.indices)


class Work(TorchDispatchMode):
    """Counts the elements that operations read or make, leaving out tables that are only indexed."""

    elements = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **(keywords or {}))
        indexing = function.__name__.startswith(("index.", "index_put_."))
        touched = arguments[1:] if indexing else (*arguments, result)
        if not function.is_view:
            self.elements += sum(each.numel() for each in touched if isinstance(each, torch.Tensor))
        return result


@pytest.mark.parametrize("name", ALL)
def test_a_step_does_the_same_work_for_any_number_of_samples(name):
    counts = []
    for samples in (12, 3000):
        strategy, networks = ready(name, 1, samples)
        with Work() as work:
            strategy.step(networks, batch_of(strategy, [0, 1, 2, 3])).backward()
        counts.append(work.elements)
        counts[-1] += sum(each.numel() for group in strategy.param_groups() for each in group["params"])
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize("name", ["foci", "complementary", "ce"])
def test_alone_in_a_users_own_loop(name):
    torch.manual_seed(0)
    truth = torch.arange(200) % 2
    features, labels = (
        torch.randn(200, 2) + 5 * truth[:, None] - 2.5,
        torch.where(torch.rand(200) < 0.2, 1 - truth, truth),
    )
    model = torch.nn.Linear(2, 2)
    optimizer = torch.optim.SGD(model.parameters(), 0.05)
    strategy = create_strategy(name, num_samples=200, num_classes=2, noise_rate=0.2, warmup=4).to("cpu")
    for epoch in range(8):
        strategy.set_epoch(epoch)
        for x, y, indices in DataLoader(noisyzoo.Indexed(TensorDataset(features, labels)), 33, shuffle=True):
            optimizer.zero_grad(), strategy(model(x), y, indices).backward(), optimizer.step()
    assert (model(features).argmax(1) == truth).float().mean() > 0.95


def test_misuse_is_explained():
    logits, labels = torch.zeros(2, 3), torch.tensor([0, 1])
    foci, elr, auto, mlnt = (
        create_strategy(n, num_samples=5, num_classes=3, noise_rate=0.1) for n in ("foci", "elr", "auto", "mlnt")
    )
    auto.set_epoch(LATE)
    for call, message in [
        (lambda: foci(logits, labels, labels), "set_epoch"),
        (lambda: elr(logits, labels), "Indexed"),
        (lambda: elr(logits, labels, torch.tensor([0, 5])), "between 0 and 4"),
        (lambda: elr(logits, labels, torch.tensor([-1, 0])), "between 0 and 4"),
        (lambda: elr(logits[:, :2], labels, labels), "shape"),
        (lambda: mlnt.step(torch.nn.Linear(3, 3), Batch([logits], labels, labels)), "attach_networks"),
        (lambda: auto(logits, labels, labels), "refit"),
        (lambda: create_strategy("foci", num_samples=5, num_classes=3), "needs noise_rate"),
        (lambda: create_strategy("foci", num_samples=5, num_classes=3, noise_rate=40), "below 1"),
        (lambda: create_strategy("focci", num_samples=5, num_classes=3), "Did you mean 'foci'"),
        (lambda: create_strategy("complementary_mixup", num_samples=5, num_classes=3, warmpu=1), "mean 'warmup'"),
    ]:
        with pytest.raises(NoisyzooError, match=message):
            call()


def test_sizes_of_state_are_known_before_allocating(monkeypatch):
    assert state_bytes("foci", 10**6, 14, {"noise_rate": 0.4, "history": 5}) < 64e6
    assert state_bytes("elr", 200_000, 9000, {}) == pytest.approx(7.2e9)
    monkeypatch.setattr("noisyzoo.strategies.LARGE_STATE_BYTES", 100)
    with pytest.warns(UserWarning, match="about to allocate"):
        create_strategy("elr", num_samples=100, num_classes=3)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=130), st.integers(1, 100), st.booleans())
def test_smallest_matches_sorting_with_exact_arithmetic(values, percent, up):
    count = max(1, (math.ceil if up else math.floor)(percent * len(values) / 100))
    expected = sorted(sorted(range(len(values)), key=values.__getitem__)[:count])
    assert smallest(torch.tensor(values).float(), percent / 100, up=up).nonzero()[:, 0].tolist() == expected


def test_per_class_selection_keeps_a_rare_hard_class():
    losses, labels = torch.arange(100.0), (torch.arange(100) >= 95).long()
    assert labels[smallest(losses, 0.8)].bincount(minlength=2).tolist() == [80, 0]
    assert labels[smallest(losses, 0.8, within=labels)].bincount().tolist() == [76, 4]
