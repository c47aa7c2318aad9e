"""A DeBERTa's layers without the waste of the stock ones: in floats, and in 8-bit integers.

DeBERTa's attention adds two terms for the distance between a query and a key. The stock layers
project and score all 512 distances for every text; these use only those that its length allows.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from transformers import DebertaV2Model, PreTrainedConfig
from transformers.models.deberta_v2.modeling_deberta_v2 import (
    DisentangledSelfAttention,
    make_log_bucket_position,
)

from debategraph.text.fast.longformer import OnnxGraph, channel_peaks

_V3 = {
    "model_type": "deberta-v2",
    "hidden_act": "gelu",
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
}


def has_fast_form(config: PreTrainedConfig) -> bool:
    """Whether a model has the architecture of DeBERTa v3, which is the one that is computed here."""
    own = config.to_dict()
    return (
        all(own.get(name) == value for name, value in _V3.items())
        and set(own["pos_att_type"] or ()) == {"c2p", "p2c"}
        and own.get("position_buckets", 0) > 0
        and own.get("embedding_size", own["hidden_size"]) == own["hidden_size"]
        and not (own["type_vocab_size"] or own.get("conv_kernel_size"))
        and own["num_hidden_layers"] > 1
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
    rows = distance_rows(model, max(lengths))
    distances = model.encoder.get_rel_embedding()[rows.min() : rows.max() + 1]
    reaches = _reaches(rows - rows.min(), lengths, model.device)
    outputs = []
    for layer in model.encoder.layer[lowest:]:
        attention, output = layer.attention.self, layer.attention.output
        mixed = _attend(attention, x, distances, reaches, attention_scale(model))
        x = output.LayerNorm(output.dense(mixed) + x)
        x = layer.output.LayerNorm(layer.output.dense(layer.intermediate(x)) + x)
        outputs.append(x)
    return list(torch.cat([outputs[layer] for layer in layers], dim=1).split(lengths))


def _reaches(rows: Tensor, lengths: list[int], device: torch.device) -> list[tuple[slice, Tensor]]:
    """For each text: the distances that it can have, and ``[tokens, tokens]`` rows among those."""
    # The rows grow with the distance. They are read on the CPU, so that no layer waits for a GPU.
    ends = [(int(rows[0, length - 1]), int(rows[length - 1, 0])) for length in lengths]
    rows = rows.to(device)
    return [(slice(a, b + 1), rows[:n, :n] - a) for n, (a, b) in zip(lengths, ends, strict=True)]


def _attend(
    attention: DisentangledSelfAttention,
    x: Tensor,
    distances: Tensor,
    reaches: list[tuple[slice, Tensor]],
    scale: float,
) -> Tensor:
    """``[tokens, size]`` for texts laid end to end. ``reaches`` point into ``distances``."""
    lengths = [len(rows) for _, rows in reaches]

    def by_head(states: Tensor) -> Tensor:
        return states.float().unflatten(1, (attention.num_attention_heads, -1)).transpose(0, 1)

    projections = attention.query_proj, attention.key_proj, attention.value_proj
    queries, keys, values = (by_head(project(x)).split(lengths, dim=1) for project in projections)
    distance_queries = by_head(attention.query_proj(distances))
    distance_keys = by_head(attention.key_proj(distances))
    mixed = []
    for (reach, rows), query, key, value in zip(reaches, queries, keys, values, strict=True):
        used = rows.expand(len(query), -1, -1)
        with torch.autocast("cpu", enabled=False):  # in bf16 each length would compile its kernels
            from_query = (query @ distance_keys[:, reach].mT).gather(2, used)
            from_key = (key @ distance_queries[:, reach].mT).gather(2, used.mT).mT
            mixed.append(((query @ key.mT + from_query + from_key) * scale).softmax(2) @ value)
    return torch.cat(mixed, dim=1).transpose(0, 1).flatten(1)


class QuantisedDeberta:
    """Computes ``token_states`` for one text, for a frozen model on a CPU.

    Args:
        model: is left as it is.
        sample: the token ids of any ordinary text, which shows the channels that grow large.
        layers: those whose outputs are wanted.
    """

    @torch.no_grad()
    def __init__(
        self, model: DebertaV2Model, sample: Sequence[int], layers: Sequence[int] = (-1,)
    ) -> None:
        self.model = model
        graph = _Layers(model, channel_peaks(model, lambda: token_states(model, [sample])))
        inputs = dict.fromkeys(("first", "end", "query_rows", "key_rows"), "int64")
        self.session = graph.session({"x": "float32"} | inputs, graph.states(layers))

    def __call__(self, ids: Sequence[int]) -> Tensor:
        """``[tokens, len(layers) * size]``. Many threads may call this at once."""
        rows = distance_rows(self.model, len(ids)).numpy()
        first, end = rows.min(), rows.max() + 1
        by_head = np.tile(rows - first, (self.model.config.num_attention_heads, 1, 1))
        inputs = {
            "x": self.model.embeddings.word_embeddings.weight.detach().numpy()[list(ids)],
            "first": np.array([first]),
            "end": np.array([end]),
            "query_rows": by_head,
            "key_rows": by_head.swapaxes(1, 2).copy(),
        }
        [states] = self.session.run(None, inputs)
        return torch.from_numpy(states)


class _Layers(OnnxGraph):
    """The graph from word embeddings ``x``, ``[tokens, size]``, as ``token_states`` computes it."""

    def __init__(self, model: DebertaV2Model, peaks: dict[nn.Module, Tensor]) -> None:
        super().__init__(peaks)
        self.model, self.heads = model, model.config.num_attention_heads

    def states(self, layers: Sequence[int]) -> str:
        x, outputs = self.norm("x", self.model.embeddings.LayerNorm), []
        stack = self.model.encoder.layer
        for layer in stack[: len(stack) + max(layers) + 1]:
            x = self.after_attention(x, self._attend(x, layer.attention.self), layer)
            outputs.append(x)
        return self.node("Concat", *(outputs[len(stack) + layer] for layer in layers), axis=1)

    def _attend(self, x: str, attention: DisentangledSelfAttention) -> str:
        packed = self.dense(x, attention.query_proj, attention.key_proj, attention.value_proj)
        packed = self.node("Reshape", packed, torch.tensor([0, 3 * self.heads, -1]))
        packed = self.node("Transpose", packed, perm=[1, 0, 2])
        parts = self.node("Split", packed, outputs=3, num_outputs=3)
        query, key, value = (f"{parts}.{i}" for i in range(3))  # [heads, tokens, head size]

        scores = self.node("MatMul", query, self.node("Transpose", key, perm=[0, 2, 1]))
        from_query = self._to_distances(query, attention.key_proj, "query_rows")
        from_key = self._to_distances(key, attention.query_proj, "key_rows")
        from_key = self.node("Transpose", from_key, perm=[0, 2, 1])
        scores = self.node("Sum", scores, from_query, from_key)
        scores = self.node("Mul", scores, torch.tensor(attention_scale(self.model)))
        mixed = self.node("MatMul", self.node("Softmax", scores), value)
        mixed = self.node("Transpose", mixed, perm=[1, 0, 2])
        return self.node("Reshape", mixed, torch.tensor([0, -1]))

    def _to_distances(self, states: str, projection: nn.Linear, rows: str) -> str:
        """``[heads, tokens, tokens]``: each state's product with its distance to every token."""
        table = projection(self.model.encoder.get_rel_embedding())
        table = table.unflatten(1, (self.heads, -1)).permute(1, 2, 0)
        reachable = self.node("Slice", table, "first", "end", torch.tensor([2]))
        return self.node("GatherElements", self.node("MatMul", states, reachable), rows, axis=2)
