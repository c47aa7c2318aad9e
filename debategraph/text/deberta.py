"""A DeBERTa's layers without the waste of the stock ones, for training and for reading in floats.

DeBERTa's attention adds two terms for the distance between a query and a key. The stock layers
project and score all 512 distances for every text; these use only those that its length allows.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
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


def token_states(
    model: DebertaV2Model, texts: Sequence[Sequence[int]], layers: Sequence[int] = (-1,)
) -> list[Tensor]:
    """The states that the stock model gives in eval mode, with no padding to compute.

    Args:
        texts: the token ids of each.
        layers: those whose outputs are wanted, counted back from the last, which is -1.

    Returns:
        For each text ``[tokens, len(layers) * size]``.
    """
    ids = torch.tensor([token for text in texts for token in text], device=model.device)
    x = model.embeddings.LayerNorm(model.embeddings.word_embeddings(ids))
    return upper_states(model, x.split(list(map(len, texts))), 0, layers)


def upper_states(
    model: DebertaV2Model, texts: Sequence[Tensor], lowest: int, layers: Sequence[int]
) -> list[Tensor]:
    """The same, from each text's states ``[tokens, size]`` as they enter the layer ``lowest``."""
    x, lengths = torch.cat(list(texts)), list(map(len, texts))
    rows = distance_rows(model, max(lengths)).to(model.device)
    distances = model.encoder.get_rel_embedding()[rows.min() : rows.max() + 1]
    outputs = []
    for layer in model.encoder.layer[lowest:]:
        attention, output = layer.attention.self, layer.attention.output
        mixed = _attend(attention, x, lengths, distances, rows - rows.min(), attention_scale(model))
        x = output.LayerNorm(output.dense(mixed) + x)
        x = layer.output.LayerNorm(layer.output.dense(layer.intermediate(x)) + x)
        outputs.append(x)
    return list(torch.cat([outputs[layer] for layer in layers], dim=1).split(lengths))


def _attend(
    attention: DisentangledSelfAttention,
    x: Tensor,
    lengths: list[int],
    distances: Tensor,
    rows: Tensor,
    scale: float,
) -> Tensor:
    """``[tokens, size]`` for texts laid end to end. ``rows`` point into ``distances``."""

    def by_head(states: Tensor) -> Tensor:
        return states.unflatten(1, (attention.num_attention_heads, -1)).transpose(0, 1)

    projections = attention.query_proj, attention.key_proj, attention.value_proj
    queries, keys, values = (by_head(project(x)).split(lengths, dim=1) for project in projections)
    distance_queries = by_head(attention.query_proj(distances))
    distance_keys = by_head(attention.key_proj(distances))
    mixed = []
    for length, query, key, value in zip(lengths, queries, keys, values, strict=True):
        used = rows[:length, :length]
        reach = slice(int(used.min()), int(used.max()) + 1)
        used = (used - reach.start).expand(len(query), -1, -1)
        from_query = (query @ distance_keys[:, reach].mT).gather(2, used)
        from_key = (key @ distance_queries[:, reach].mT).gather(2, used.mT).mT
        mixed.append(((query @ key.mT + from_query + from_key) * scale).softmax(2) @ value)
    return torch.cat(mixed, dim=1).transpose(0, 1).flatten(1)
