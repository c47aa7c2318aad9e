import math

import pytest
import torch

from debategraph.losses.addressee import AddresseeLoss


def test_it_is_the_formula_and_an_empty_place_counts_for_nothing():
    similarity, bias = torch.randn(3, 4, requires_grad=True), torch.randn(3, 4)
    bias[2, :2] = -math.inf
    target, sign = torch.tensor([0, 1, 2, 0]), torch.tensor([-1, 0.5, 1, 0])
    expected = []
    for i in range(4):
        odds = [math.exp(bias[k, i] + sign[i] * similarity[k, i].item()) for k in range(3)]
        expected.append(-math.log(odds[target[i]] / sum(odds)))
    arguments = similarity, target, sign, bias
    assert AddresseeLoss("none")(*arguments).tolist() == pytest.approx(expected, abs=1e-5)
    assert AddresseeLoss("sum")(*arguments).item() == pytest.approx(sum(expected))
    loss = AddresseeLoss()(*arguments)
    assert loss.item() == pytest.approx(sum(expected) / 4)
    loss.backward()
    assert similarity.grad.isfinite().all()
    assert not similarity.grad[2, :2].any()


def test_no_replies_cost_nothing():
    assert AddresseeLoss()(torch.ones(3, 0), torch.ones(0, dtype=torch.long), torch.ones(0)) == 0


def test_an_unknown_reduction_is_refused():
    with pytest.raises(ValueError, match="average"):
        AddresseeLoss("average")
