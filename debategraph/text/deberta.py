"""A DeBERTa's layers without the waste of the stock ones, for training and for reading in floats.

DeBERTa's attention adds two terms for the distance between a query and a key. The stock layers
project and score all 512 distances for every text; these use only those that its length allows.
"""

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import DebertaV2Model
from transformers.models.deberta_v2.modeling_deberta_v2 import (
    DisentangledSelfAttention,
    make_log_bucket_position,
)


def distance_rows(model: DebertaV2Model, length: int) -> Tensor:
    """``[length, length]``: the row of the table of distances for each query and key."""
    encoder, position = model.encoder, torch.arange(length)
    buckets = make_log_bucket_position(
        position[:, None] - position, encoder.position_buckets, encoder.max_relative_positions
    )
    return (buckets.long() + encoder.position_buckets).clamp(0, 2 * encoder.position_buckets - 1)


def attention_scale(model: DebertaV2Model) -> float:
    """What a score is multiplied by. It is a sum of three dot products."""
    return (3 * model.config.hidden_size / model.config.num_attention_heads) ** -0.5


def first_token_states(model: DebertaV2Model, ids: Tensor, real: Tensor) -> Tensor:
    """The last layer's state of each text's first token, as the stock model gives it in eval mode.

    Args:
        ids, real: ``[texts, tokens]``, the token ids, and False where they are padding.

    Returns:
        ``[texts, size]``.
    """
    rows = distance_rows(model, ids.shape[1]).to(ids.device)
    distances = model.encoder.get_rel_embedding()[rows.min() : rows.max() + 1]
    padding = torch.where(real, 0.0, -torch.inf)[:, None, None]
    x = model.embeddings.LayerNorm(model.embeddings.word_embeddings(ids))
    for layer in model.encoder.layer:
        queries = x[:, :1] if layer is model.encoder.layer[-1] else x
        mixed = _attend(
            layer.attention.self,
            queries,
            x,
            distances,
            (rows - rows.min())[: queries.shape[1]],
            padding,
            attention_scale(model),
        )
        output = layer.attention.output
        x = output.LayerNorm(output.dense(mixed) + queries)
        x = layer.output.LayerNorm(layer.output.dense(layer.intermediate(x)) + x)
    return x[:, 0]


def _attend(
    attention: DisentangledSelfAttention,
    queries: Tensor,
    x: Tensor,
    distances: Tensor,
    rows: Tensor,
    padding: Tensor,
    scale: float,
) -> Tensor:
    """``[texts, queries, size]``. ``rows``, ``[queries, tokens]``, point into ``distances``."""

    def by_head(states: Tensor) -> Tensor:
        return states.unflatten(-1, (attention.num_attention_heads, -1)).transpose(-2, -3)

    query, key = by_head(attention.query_proj(queries)), by_head(attention.key_proj(x))
    rows = rows.expand(*query.shape[:2], -1, -1)
    query_to_distance = query @ by_head(attention.key_proj(distances)).mT
    key_to_distance = key @ by_head(attention.query_proj(distances)).mT
    bias = query_to_distance.gather(3, rows) + key_to_distance.gather(3, rows.mT).mT
    mixed = F.scaled_dot_product_attention(
        query, key, by_head(attention.value_proj(x)), bias * scale + padding, scale=scale
    )
    return mixed.transpose(1, 2).flatten(2)
