"""A DeBERTa's layers in 8-bit integers on ONNX Runtime. Every text is a call of its own.

A few of its channels and tokens are a hundred times larger than the rest, and one scale for all
would round the rest away. So those channels stay in floats, and each token has a scale of its own.
"""

from collections.abc import Sequence

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor, nn
from transformers import DebertaV2Model
from transformers.models.deberta_v2.modeling_deberta_v2 import DisentangledSelfAttention

from debategraph.text.deberta import attention_scale, distance_rows, token_states
from debategraph.text.onnx_graph import OnnxGraph, joined

FLOAT_CHANNELS = 16  # of each linear layer's input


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
        graph = _Layers(model, _channel_peaks(model, sample))
        inputs = dict.fromkeys(("first", "end", "query_rows", "key_rows"), TensorProto.INT64)
        self.session = graph.session({"x": TensorProto.FLOAT} | inputs, graph.states(layers))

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


def _channel_peaks(model: DebertaV2Model, sample: Sequence[int]) -> dict[nn.Module, Tensor]:
    """For each linear layer, the largest magnitude of each input channel as it reads the sample."""
    peaks = {}

    def note(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        peaks[layer] = inputs[0].flatten(0, -2).abs().amax(0)

    linear = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(note) for layer in linear]
    token_states(model, [sample])
    for hook in hooks:
        hook.remove()
    return peaks


class _Layers(OnnxGraph):
    """The graph from word embeddings ``x``, ``[tokens, size]``, as ``deberta.py`` computes it."""

    def __init__(self, model: DebertaV2Model, peaks: dict[nn.Module, Tensor]) -> None:
        super().__init__()
        self.model, self.peaks = model, peaks
        self.heads = model.config.num_attention_heads

    def states(self, layers: Sequence[int]) -> str:
        x, outputs = self.norm("x", self.model.embeddings.LayerNorm), []
        stack = self.model.encoder.layer
        for layer in stack[: len(stack) + max(layers) + 1]:
            mixed = self._attend(x, layer.attention.self)
            output = layer.attention.output
            x = self.norm(self.node("Add", self._dense(mixed, output.dense), x), output.LayerNorm)
            wide = self.node("com.microsoft.Gelu", self._dense(x, layer.intermediate.dense))
            x = self.node("Add", self._dense(wide, layer.output.dense), x)
            x = self.norm(x, layer.output.LayerNorm)
            outputs.append(x)
        return self.node("Concat", *(outputs[len(stack) + layer] for layer in layers), axis=1)

    def _attend(self, x: str, attention: DisentangledSelfAttention) -> str:
        packed = self._dense(x, attention.query_proj, attention.key_proj, attention.value_proj)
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

    def _dense(self, x: str, *layers: nn.Linear) -> str:
        weight, bias = joined(*layers)
        harm = self.peaks[layers[-1]] * weight.abs().amax(0).sqrt()
        large = harm.topk(FLOAT_CHANNELS).indices
        in_floats = self.node("Gemm", self.node("Gather", x, large, axis=1), weight.T[large], bias)

        is_small = torch.ones_like(harm).index_fill(0, large, 0)
        small = self.node("Mul", x, is_small)
        peak = self.node("ReduceMax", self.node("Abs", small), torch.tensor([-1]))
        in_integers = self.linear(self.node("Div", small, peak), weight * is_small)
        return self.node("Add", self.node("Mul", in_integers, peak), in_floats)
