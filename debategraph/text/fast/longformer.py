"""A widened Longformer's layers in 8-bit integers on ONNX Runtime: twice as fast on a CPU.

Activations are scaled to each call's own range, so every window is a call of its own, and no
comment's states depend on another's. The cores share the windows, not the matrices.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import cache, partial
from operator import call
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import LongformerModel

from debategraph.text.backbone import Backbone
from debategraph.text.windows import LONGEST_DENSE, Window

_LEVELS = 63  # seven bits: without VNNI, a CPU's sums of two 8-bit products overflow


class OnnxGraph:
    """A value in the graph is known by its name. A tensor that is given as an input is a constant."""

    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []
        self.constants: dict[str, np.ndarray] = {}

    def node(self, kind: str, *inputs: str | Tensor, outputs: int = 1, **attributes: object) -> str:
        """Adds a node, and returns its output's name; with a number after it if there are several."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        name, (domain, _, kind) = f"n{len(self.nodes)}", kind.rpartition(".")
        made = [name] if outputs == 1 else [f"{name}.{i}" for i in range(outputs)]
        self.nodes.append(dict(attributes, op_type=kind, inputs=names, outputs=made, domain=domain))
        return name

    def linear(self, x: str, weight: Tensor, bias: Tensor | str = "") -> str:
        """A linear layer in 8-bit integers. ``x`` is scaled to its own range at every call."""
        scale = weight.abs().amax(1).clamp(min=1e-8) / _LEVELS
        integers = (weight.T / scale).round().to(torch.int8)
        return self.node("com.microsoft.DynamicQuantizeMatMul", x, integers, scale, "", bias)

    def norm(self, x: str, layer: nn.LayerNorm) -> str:
        return self.node("LayerNormalization", x, layer.weight, layer.bias, epsilon=layer.eps)

    def session(self, inputs: Mapping[str, str], output: str) -> Any:
        """A session on one thread, which many may call at once. ``inputs`` have NumPy's types."""
        # Unless this is set before it loads, ONNX Runtime stores a device id and reports its use.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from onnx import helper, numpy_helper  # slow to import, and of no use on a GPU

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # it would plan the memory anew for every length
        ends = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), None
            )
            for name, kind in (*inputs.items(), (output, "float32"))
        ]
        nodes = [helper.make_node(**node) for node in self.nodes]
        constants = [numpy_helper.from_array(x, name) for name, x in self.constants.items()]
        graph = helper.make_graph(nodes, "layers", ends[:-1], ends[-1:], constants)
        operators = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=8)
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )

    def _constant(self, tensor: Tensor) -> str:
        name = f"c{len(self.constants)}"
        self.constants[name] = tensor.detach().contiguous().numpy()
        return name


def joined(*layers: nn.Linear) -> tuple[Tensor, Tensor]:
    """The weight and the bias of one layer that gives the outputs of all these, side by side."""
    weight = torch.cat([layer.weight for layer in layers])
    return weight, torch.cat([layer.bias for layer in layers])


class QuantisedEncoder:
    """Computes what ``Backbone.encode`` does, for a frozen backbone on a CPU."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        model = backbone.model.model
        self.embeddings = model.embeddings
        self.reach = model.encoder.layer[0].attention.self.one_sided_attn_window_size
        self._session = cache(partial(_session, model, backbone.layers))

    @staticmethod
    def suits(backbone: Backbone) -> bool:
        """Whether this backbone has a quantised form."""
        plain = backbone.widened and backbone.config.hidden_act == "gelu"
        return plain and backbone.device.type == "cpu"

    def __call__(self, windows: Sequence[Window], workers: Executor) -> Iterator[Tensor]:
        """The states ``[tokens, size]`` of each window. The ``workers`` begin at once."""
        outputs = workers.map(call, map(self._job, windows))
        return (torch.as_tensor(states).flatten(0, -2) for [states] in outputs)

    def _job(self, window: Window) -> Callable[[], list]:
        """The inputs are made beforehand: after each NumPy call, a worker would wait for the GIL."""
        if len(window.ids) > LONGEST_DENSE:
            return partial(self.backbone.encode, [window])
        inputs = {"x": self._embedded(window)[None]}
        # Attention has a faster kernel where there is no mask, as in a window within its reach.
        if len(window.ids) > self.reach + 1:
            inputs["mask"] = window.attention_bias(self.reach)[None, None]
        return partial(self._session("mask" in inputs).run, None, inputs)

    def _embedded(self, window: Window) -> np.ndarray:
        tables, first = self.embeddings, self.embeddings.padding_idx + 1
        segments = tables.token_type_embeddings.weight.numpy()[:2]  # RoBERTa has only one
        x = tables.word_embeddings.weight.numpy()[window.ids]
        x += tables.position_embeddings.weight.numpy()[first : first + len(x)]
        x[: window.context.start] += segments[0]
        x[window.context.start :] += segments[-1]
        return x


def _session(model: LongformerModel, kept: Sequence[int], masked: bool) -> Any:
    """From summed embeddings ``x``, and a ``mask`` if ``masked``, to the ``kept`` layers' states."""
    graph = OnnxGraph()
    states = [graph.norm("x", model.embeddings.LayerNorm)]
    for layer in model.encoder.layer:
        x, attention, output = states[-1], layer.attention.self, layer.attention.output
        packed = graph.linear(x, *joined(attention.query, attention.key, attention.value))
        parts = graph.node("Split", packed, outputs=3, axis=2, num_outputs=3)
        mixed = graph.node(
            "com.microsoft.MultiHeadAttention",
            *(f"{parts}.{i}" for i in range(3)),
            *(["", "", "mask"] if masked else []),
            num_heads=attention.num_heads,
        )
        x = graph.node("Add", graph.linear(mixed, *joined(output.dense)), x)
        x = graph.norm(x, output.LayerNorm)
        wide = graph.node("com.microsoft.Gelu", graph.linear(x, *joined(layer.intermediate.dense)))
        x = graph.node("Add", graph.linear(wide, *joined(layer.output.dense)), x)
        states.append(graph.norm(x, layer.output.LayerNorm))
    last = graph.node("Concat", *(states[number] for number in kept), axis=2)
    return graph.session(dict.fromkeys(("x", "mask") if masked else ("x",), "float32"), last)
