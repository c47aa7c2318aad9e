import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.sslcl import direct
from debategraph.losses import SSLCLLoss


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


def correlations(x, y):
    """Soft-HGR of each sample with its assigned label, one pair of samples at a time."""
    (n, d), x, y = x.shape, x - x.mean(0), y - y.mean(0)

    def covariance(z, i, j):
        return (z[i] - z[i].mean()) @ (z[j] - z[j].mean()) / (d - 1)

    return [
        x[i] @ y[i] / (n - 1) - sum(covariance(x, i, j) * covariance(y, i, j) for j in range(n)) / 2
        for i in range(n)
    ]


def looped(views, classes, labels, positive_focus, negative_focus, power, label_weight):
    views = [view / view.norm(dim=1, keepdim=True) for view in views]
    classes, count = classes / classes.norm(dim=1, keepdim=True), len(views)

    def negative_term(probabilities):
        return -sum((1 - p).log() * p**negative_focus for p in probabilities) / len(probabilities)

    scores = [correlations(view, classes[labels]) for view in views]
    for k in range(1, len(classes)):
        scores.append(correlations(views[-1], classes[[0 if y == k else k for y in labels]]))
    weights, loss = [1] if count == 1 else [1 / 3, 2 / 3, 2 / 3, 1], 0
    for i, label in enumerate(labels):
        p = torch.stack([score[i] for score in scores]).softmax(0)
        true = -sum(v * p[k].log() * (1 - p[k]) ** positive_focus for k, v in enumerate(weights))
        rarity = max(map(labels.count, labels)) / labels.count(label)
        loss += rarity**power * (true / count + negative_term(p[count:])) / len(labels)
    for k, own in enumerate(classes):
        products = [own.new_zeros(()), *(own @ other for j, other in enumerate(classes) if j != k)]
        loss += label_weight * negative_term(torch.stack(products).softmax(0)[1:]) / len(classes)
    return loss


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("options", [(2, 0.5, 1, 1), (0.7, 2, 0.5, 0.3), (0, 0, 0, 2)])
def test_equals_the_looped_formula(count, options):
    labels = [2, 0, 2, 1, 2, 0]  # unbalanced, and without class 3
    inputs = [torch.randn(n, 5, dtype=torch.double, requires_grad=True) for n in [6] * count + [4]]
    ours = SSLCLLoss(*options)(inputs[:-1], inputs[-1], torch.tensor(labels))
    expected = looped(inputs[:-1], inputs[-1], labels, *options)
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, inputs) for loss in (ours, expected)))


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
