import pytest
import torch
from transformers import DebertaV2Config, DebertaV2Model

from debategraph.text.deberta import first_token_states
from debategraph.text.quantised_deberta import QuantisedDeberta
from tests.helpers import TINY_DEBERTA


@pytest.fixture
def model():
    return DebertaV2Model(DebertaV2Config(**TINY_DEBERTA)).eval()


@pytest.mark.parametrize("length", [3, 9, 70])  # the last is beyond the table of distances
def test_first_tokens_are_those_of_the_stock_model(model, length):
    ids = torch.randint(1, 100, (3, length))
    real = torch.arange(length) < torch.tensor([[length], [2], [length // 2 + 1]])
    stock = model(ids, attention_mask=real.long()).last_hidden_state[:, 0]
    torch.testing.assert_close(first_token_states(model, ids, real), stock, atol=1e-4, rtol=0)


@torch.no_grad()
def test_eight_bits_survive_a_channel_that_is_far_larger_than_the_rest(model):
    for layer in model.encoder.layer:
        layer.intermediate.dense.bias[0] = 500
        layer.output.dense.weight[:, 0] /= 500
    quantised = QuantisedDeberta(model, [5, 6, 7, 8])
    for length in (4, 30, 70):
        ids = torch.randint(1, 100, (1, length))
        [exact] = first_token_states(model, ids, ids > 0)
        assert torch.cosine_similarity(quantised(ids[0].tolist()), exact, dim=0) > 0.998
