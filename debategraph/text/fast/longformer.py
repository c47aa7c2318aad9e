"""A widened Longformer's layers in 8-bit integers on ONNX Runtime: twice as fast on a CPU.

Activations are scaled to each call's own range, so every window is a call of its own, and no
comment's states depend on another's. The cores share the windows, not the matrices.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from transformers import LongformerModel

from debategraph.text.backbone import Backbone
from debategraph.text.windows import LONGEST_DENSE, Window

_LEVELS = 63  # seven bits: without VNNI, a CPU's sums of two 8-bit products overflow


class OnnxGraph:
    """A value in the graph is known by its name. A tensor that is given as an input is a constant."""

    def __init__(self) -> None:
        self.nodes: list = []
        self.constants: list = []

    def node(self, kind: str, *inputs: str | Tensor, outputs: int = 1, **attributes: object) -> str:
        """Adds a node, and returns its output's name; with a number after it if there are several."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        name, (domain, _, kind) = f"n{len(self.nodes)}", kind.rpartition(".")
        made = [name] if outputs == 1 else [f"{name}.{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(kind, names, made, domain=domain, **attributes))
        return name

    def linear(self, x: str, weight: Tensor, bias: Tensor | str = "") -> str:
        """A linear layer in 8-bit integers. ``x`` is scaled to its own range at every call."""
        scale = weight.abs().amax(1).clamp(min=1e-8) / _LEVELS
        integers = (weight.T / scale).round().to(torch.int8)
        return self.node("com.microsoft.DynamicQuantizeMatMul", x, integers, scale, "", bias)

    def norm(self, x: str, layer: nn.LayerNorm) -> str:
        return self.node("LayerNormalization", x, layer.weight, layer.bias, epsilon=layer.eps)

    def session(self, inputs: Mapping[str, int], output: str) -> Any:
        """A session on one thread, which many may call at once. ``inputs`` have ONNX's types."""
        # Unless this is set before it loads, ONNX Runtime stores a device id and reports its use.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        ends = [
            helper.make_tensor_value_info(name, kind, None)
            for name, kind in (*inputs.items(), (output, TensorProto.FLOAT))
        ]
        graph = helper.make_graph(self.nodes, "layers", ends[:-1], ends[-1:], self.constants)
        operators = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=8)
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )

    def _constant(self, tensor: Tensor) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(tensor.detach().contiguous().numpy(), name))
        return name


def joined(*layers: nn.Linear) -> tuple[Tensor, Tensor]:
    """The weight and the bias of one layer that gives the outputs of all these, side by side."""
    weight = torch.cat([layer.weight for layer in layers])
    return weight, torch.cat([layer.bias for layer in layers])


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
