import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import noisyzoo


@pytest.mark.parametrize("name", sorted({*noisyzoo.list_losses()} - {"forward"}))
@given(st.lists(st.booleans(), min_size=4, max_size=4), st.sampled_from(["mean", "sum"]))
def test_an_ignored_label_is_as_if_its_sample_were_absent(name, kept, reduction):
    logits = torch.randn(7, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    labels, kept, loss = (
        torch.arange(7) % 3,
        torch.tensor([True] * 3 + kept),
        noisyzoo.create_loss(name, reduction=reduction),
    )
    found, expected = loss(logits, labels.masked_fill(~kept, -100)), loss(logits[kept], labels[kept])
    torch.testing.assert_close(*((each, *torch.autograd.grad(each, logits)) for each in (found, expected)))


@pytest.mark.parametrize("label", [-1, 3])
def test_any_other_label_out_of_range_is_named(label):
    with pytest.raises(noisyzoo.NoisyzooError, match=f"between 0 and 2.*one is {label}"):
        noisyzoo.create_loss("gce")(torch.zeros(2, 3), torch.tensor([0, label]))
