import pytest
import torch
from transformers import LongformerConfig, LongformerModel, RobertaConfig, RobertaModel

from debategraph.text.longformer import FastLongformer, widen

SHAPE = {"vocab_size": 50, "hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 32}
SHAPE |= {"num_hidden_layers": 2, "initializer_range": 0.3}


@pytest.fixture(scope="module")
def stock():
    torch.manual_seed(0)
    config = LongformerConfig(**SHAPE, attention_window=[512, 512], max_position_embeddings=4098)
    model = LongformerModel(config).eval()
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.1)
    return model


@pytest.mark.parametrize("length", [1, 257, 258, 513, 4096])
@pytest.mark.parametrize("padded", [False, True])
@torch.no_grad()
def test_equals_the_stock_model(stock, length, padded):
    attention = stock.encoder.layer[0].attention.self
    assert not torch.allclose(attention.key.weight, attention.key_global.weight)
    real = torch.ones(3, length, dtype=torch.long)
    is_global = torch.zeros(3, length, dtype=torch.long)
    if padded:
        real[1, length // 3 + 1 :] = real[2, length // 2 + 1 :] = 0
    is_global[0, [0, length - 1]] = is_global[1, 0] = 1  # two, one and no global tokens
    ids = torch.randint(3, 50, (3, length)).masked_fill(real == 0, 1)
    expected = stock(ids, real, is_global).last_hidden_state
    actual = FastLongformer(stock)(ids, real, is_global)[-1]
    assert (expected - actual)[real == 1].abs().max() < 1e-4


@torch.no_grad()
def test_a_widened_roberta_reads_short_text_as_before():
    model = RobertaModel(RobertaConfig(**SHAPE, max_position_embeddings=66)).eval()
    ids, wide = torch.randint(3, 50, (2, 60)), widen(model)
    actual = FastLongformer(wide)(ids, torch.ones_like(ids), (torch.arange(60) == 0).expand(2, -1))[
        -1
    ]
    torch.testing.assert_close(actual, model(ids).last_hidden_state, atol=1e-4, rtol=0)
    table = wide.embeddings.position_embeddings.weight
    assert len(table) == 4098
    assert torch.equal(table[2:66], table[66:130])


@torch.no_grad()
def test_runs_under_bf16(stock):
    ids, is_global = torch.randint(3, 50, (2, 300)), (torch.arange(300) == 0).expand(2, -1)
    exact = FastLongformer(stock)(ids, torch.ones_like(ids), is_global)[-1]
    with torch.autocast("cpu", torch.bfloat16):
        rough = FastLongformer(stock)(ids, torch.ones_like(ids), is_global)[-1]
    assert torch.cosine_similarity(exact, rough.float(), dim=2).min() > 0.99
