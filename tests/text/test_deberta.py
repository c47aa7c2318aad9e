import pytest
import torch
from transformers import DebertaV2Config, DebertaV2Model

from debategraph.text.fast.deberta import QuantisedDeberta, token_states, upper_states
from debategraph.text.large_model import LargeModel
from tests.helpers import TINY_DEBERTA


@pytest.fixture
def model():
    return DebertaV2Model(DebertaV2Config(**TINY_DEBERTA)).eval()


@pytest.mark.parametrize("length", [3, 9, 70])  # the last is beyond the table of distances
def test_states_are_those_of_the_stock_model(model, length):
    texts = [torch.randint(1, 100, (size,)).tolist() for size in (length, 2, length // 2 + 1)]
    for ids, states in zip(texts, token_states(model, texts, (-1, -2)), strict=True):
        *_, lower, last = model(torch.tensor([ids]), output_hidden_states=True).hidden_states
        torch.testing.assert_close(states, torch.cat([last[0], lower[0]], 1), atol=1e-4, rtol=0)
        [resumed] = upper_states(model, lower, len(model.encoder.layer) - 1, [-1])
        torch.testing.assert_close(resumed, last[0], atol=1e-4, rtol=0)


@torch.no_grad()
def test_eight_bits_survive_a_channel_that_is_far_larger_than_the_rest(model):
    for layer in model.encoder.layer:
        layer.intermediate.dense.bias[0] = 500
        layer.output.dense.weight[:, 0] /= 500
    quantised = QuantisedDeberta(model, [5, 6, 7, 8], (-1, -2))
    for length in (4, 30, 70):
        ids = torch.randint(1, 100, (length,)).tolist()
        [exact] = token_states(model, [ids], (-1, -2))
        assert torch.cosine_similarity(quantised(ids), exact).min() > 0.998


@torch.no_grad()
def test_a_gpus_batches_give_each_window_its_own_states_in_few_calls(tiny_deberta):
    large, shapes = LargeModel("full", tiny_deberta, None, (-1, -3)), []
    deberta = large.model.deberta
    deberta.encoder.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape[:2]))
    windows = [torch.randint(5, 100, (size,)).tolist() for size in [40, *range(2, 30), 50]]
    together = large._in_batches(windows)
    assert shapes == [(32, 64), (64, 32)]
    for states, exact in zip(together, token_states(deberta, windows, (-1, -3)), strict=True):
        torch.testing.assert_close(states, exact, atol=1e-4, rtol=0)
    large._in_batches(windows[-1:])
    assert shapes[2:] == shapes[:1]
