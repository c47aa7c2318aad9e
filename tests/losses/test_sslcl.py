import json
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.sslcl import direct, reference_error
from debategraph.losses import SSLCLLoss

REFERENCE = Path(__file__).parents[3] / "shared/reference/sslcl.json"


@given(st.integers(2, 12), st.integers(2, 5), st.sampled_from([1, 4]))
def test_equals_the_direct_version(size, classes, count):
    inputs = [
        torch.randn(n, 6, dtype=torch.double, requires_grad=True)
        for n in [size] * count + [classes]
    ]
    labels = torch.randint(classes, (size,))
    ours, theirs = (f(inputs[:-1], inputs[-1], labels) for f in (SSLCLLoss(), direct))
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs), torch.autograd.grad(theirs, inputs)
    )


@pytest.mark.skipif(not REFERENCE.exists(), reason="the original's recorded outputs are not here")
def test_equals_the_original():
    assert max(map(reference_error, json.loads(REFERENCE.read_text()))) < 1e-5


def test_chunks_keep_the_gradient_alive_on_a_large_batch():
    x = torch.randn(1024, 256, requires_grad=True)
    classes = torch.randn(4, 256)
    labels = torch.arange(1024) % 7 % 4

    def pull(size, chunk_size=None):
        loss = SSLCLLoss(chunk_size=chunk_size)(x[:size], classes, labels[:size])
        return torch.autograd.grad(loss, x)[0].norm(dim=1).sum()

    assert pull(1024) < pull(16) / 20
    assert pull(1024, 16) > pull(16) / 2


def test_one_class_is_well_defined():
    x = torch.randn(3, 4, requires_grad=True)
    loss = SSLCLLoss(positive_focus=0.5, negative_focus=0)(
        x, torch.randn(1, 4), torch.zeros(3, dtype=torch.long)
    )
    assert loss == 0
    assert torch.autograd.grad(loss, x)[0].isfinite().all()
