"""A widened Longformer's layers in 8-bit integers on ONNX Runtime: twice as fast on a CPU.

Activations are scaled to each call's own range, so every window is a call of its own, and no
comment's states depend on another's. The cores share the windows, not the matrices.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor
from transformers import LongformerModel

from debategraph.text.backbone import Backbone
from debategraph.text.onnx_graph import OnnxGraph, joined
from debategraph.text.windows import LONGEST_DENSE, Window


class QuantisedEncoder:
    """Computes what ``Backbone.encode`` does for one window, for a frozen backbone on a CPU."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        model = backbone.model.model
        self.embeddings = model.embeddings
        self.reach = model.encoder.layer[0].attention.self.one_sided_attn_window_size
        # Attention has a faster kernel where there is no mask, as in a window within its reach.
        self.unmasked, self.masked = _sessions(model, backbone.layers)

    @staticmethod
    def suits(backbone: Backbone) -> bool:
        """Whether this backbone has a quantised form."""
        plain = backbone.widened and backbone.config.hidden_act == "gelu"
        return plain and backbone.device.type == "cpu"

    def __call__(self, window: Window) -> Tensor:
        """The states ``[tokens, size]`` of a window. Many threads may call this at once."""
        if len(window.ids) > LONGEST_DENSE:
            return self.backbone.encode([window])[0]
        inputs = {"x": self._embedded(window)[None]}
        if len(window.ids) <= self.reach + 1:
            [states] = self.unmasked.run(None, inputs)
        else:
            mask = window.attention_bias(self.reach)[None, None]
            [states] = self.masked.run(None, inputs | {"mask": mask})
        return torch.from_numpy(states[0])

    def _embedded(self, window: Window) -> np.ndarray:
        tables, position = self.embeddings, np.arange(len(window.ids))
        segment = np.zeros_like(position)
        if tables.token_type_embeddings.num_embeddings > 1:
            segment[window.context.start :] = 1
        return (
            tables.word_embeddings.weight.numpy()[window.ids]
            + tables.position_embeddings.weight.numpy()[position + tables.padding_idx + 1]
            + tables.token_type_embeddings.weight.numpy()[segment]
        )


def _sessions(model: LongformerModel, kept: Sequence[int]) -> tuple[Any, Any]:
    """From summed embeddings ``x`` to the states of the ``kept`` layers: without and with a ``mask``."""
    graph = OnnxGraph()
    states = [graph.norm("x", model.embeddings.LayerNorm)]
    for layer in model.encoder.layer:
        x, attention, output = states[-1], layer.attention.self, layer.attention.output
        packed = graph.linear(x, *joined(attention.query, attention.key, attention.value))
        parts = graph.node("Split", packed, outputs=3, axis=2, num_outputs=3)
        mixed = graph.node(
            "com.microsoft.MultiHeadAttention",
            *(f"{parts}.{i}" for i in range(3)),
            num_heads=attention.num_heads,
        )
        x = graph.node("Add", graph.linear(mixed, *joined(output.dense)), x)
        x = graph.norm(x, output.LayerNorm)
        wide = graph.node("com.microsoft.Gelu", graph.linear(x, *joined(layer.intermediate.dense)))
        x = graph.node("Add", graph.linear(wide, *joined(layer.output.dense)), x)
        states.append(graph.norm(x, layer.output.LayerNorm))
    last = graph.node("Concat", *(states[number] for number in kept), axis=2)
    unmasked = graph.session({"x": TensorProto.FLOAT}, last)
    for node in graph.nodes:
        if node.op_type == "MultiHeadAttention":
            node.input.extend(["", "", "mask"])
    return unmasked, graph.session(dict.fromkeys(("x", "mask"), TensorProto.FLOAT), last)
