"""One contract for every registered loss, and each against its formula in plain Python."""

from math import exp, log

import pytest
import torch

from debategraph.losses import LABEL_LOSSES, CoralLayer, InfoNCELoss, OrdinalLogLoss, SSLCLLoss
from debategraph.losses.base import balanced_weights

C = 4


def softmax(row):
    return [exp(v) / sum(map(exp, row)) for v in row]


def mean_of(sample):
    return lambda rows, labels: sum(map(sample, rows, labels)) / len(rows)


def kappa(rows, labels):
    p, n = [softmax(row) for row in rows], len(rows)
    observed = sum(p[k][i] * (i - y) ** 2 for k, y in enumerate(labels) for i in range(C))
    expected = sum(
        labels.count(j) * sum(q[i] for q in p) / n * (i - j) ** 2
        for i in range(C)
        for j in range(C)
    )
    return log(observed / expected + 1e-7)


FORMULAS = {
    "ce": mean_of(lambda z, y: -log(softmax(z)[y])),
    "oll": mean_of(
        lambda z, y: -sum(log(1 - p) * abs(y - i) ** 1.5 for i, p in enumerate(softmax(z)))
    ),
    "soft": mean_of(
        lambda z, y: (
            -sum(
                t * log(softmax(z)[i])
                for i, t in enumerate(softmax([-3 * abs(y - i) for i in range(C)]))
            )
        )
    ),
    "emd": mean_of(lambda z, y: sum((sum(softmax(z)[: i + 1]) - (y <= i)) ** 2 for i in range(C))),
    "wkl": kappa,
    "coral": mean_of(lambda z, y: sum(log(1 + exp(-v if y > k else v)) for k, v in enumerate(z))),
}


@pytest.mark.parametrize("name", LABEL_LOSSES)
def test_matches_its_formula(name):
    loss, labels = LABEL_LOSSES[name](C), [0, 3, 1, 1, 2, 3]
    logits = 2 * torch.randn(6, loss.num_outputs, dtype=torch.double)
    assert loss(logits, torch.tensor(labels)).item() == pytest.approx(
        FORMULAS[name](logits.tolist(), labels), rel=1e-10
    )


@pytest.mark.parametrize("name", LABEL_LOSSES)
def test_balanced_weights_are_as_good_as_repeating_the_rare_classes(name):
    loss, labels = LABEL_LOSSES[name](C), torch.tensor([0, 1, 1, 1, 1, 3, 3])
    logits = torch.randn(7, loss.num_outputs)
    rows = torch.arange(7).repeat_interleave(4 // labels.bincount()[labels])
    weighted = loss(logits, labels, balanced_weights(labels, C))
    torch.testing.assert_close(weighted, loss(logits[rows], labels[rows]))


@pytest.fixture(params=[*LABEL_LOSSES, "sslcl", "sslcl in chunks"])
def loss(request):
    """As ``loss(x [n, C], labels)``."""
    if request.param in LABEL_LOSSES:
        module = LABEL_LOSSES[request.param](C)
        return lambda x, y: module(x[:, : module.num_outputs], y)
    classes = torch.randn(C, C)
    module = SSLCLLoss(chunk_size=2 if "chunks" in request.param else None)
    return lambda x, y: module([x.flip(1), x], classes, y)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("labels", [[0, 1, 2, 3, 3], [2] * 5, [0], [3], [-1, -100]])
@pytest.mark.parametrize("scale", [0, 1, 1e4])
def test_finite_everywhere(loss, dtype, labels, scale):
    x = (scale * torch.randn(len(labels), C).sign()).to(dtype).requires_grad_()
    with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
        value = loss(x, torch.tensor(labels))
    value.backward()
    assert value.dtype == torch.float32
    assert value.isfinite()
    assert x.grad.isfinite().all()


def test_unlabelled_rows_are_ignored(loss):
    x, labels = torch.randn(7, C, requires_grad=True), torch.tensor([0, -1, 3, 1, -100, 1, 2])
    value = loss(x, labels)
    value.backward()
    torch.testing.assert_close(value, loss(x[labels >= 0], labels[labels >= 0]))
    assert not x.grad[labels < 0].any()
    assert x.grad[labels >= 0].any()


def test_a_label_outside_the_classes_is_refused(loss):
    with pytest.raises(ValueError, match="label 4 is outside"):
        loss(torch.randn(1, C), torch.tensor([4]))


def test_oll_is_exact_where_the_softmax_saturates_and_takes_any_distances():
    assert OrdinalLogLoss(2)(torch.tensor([[0.0, 17]]), torch.tensor([1])).item() == pytest.approx(
        exp(-17), rel=1e-4
    )
    lopsided = OrdinalLogLoss(2, alpha=2, distances=[[0, 3], [1, 0]])
    assert lopsided(torch.tensor([[0.0, 1e4]]), torch.tensor([0])).item() == pytest.approx(9e4)


def test_coral_starts_with_equally_likely_classes():
    layer = CoralLayer(3, 5)
    torch.testing.assert_close(
        layer.probabilities(layer(torch.zeros(1, 3))), torch.full((1, 5), 0.2)
    )


@pytest.mark.parametrize("name", LABEL_LOSSES)
def test_a_fraction_is_no_label(name):
    loss = LABEL_LOSSES[name](3)
    logits = torch.randn(2, loss.num_outputs)
    assert loss(logits, torch.tensor([2.0, 0.0])) == loss(logits, torch.tensor([2, 0]))
    with pytest.raises(ValueError, match=r"one is 1\.5"):
        loss(logits, torch.tensor([1.5, 0.0]))


def test_infonce_of_no_rows_is_zero():
    assert InfoNCELoss()(torch.zeros(0, 4), torch.zeros(0, 4)) == 0
