"""A widened Longformer's layers in 8-bit integers on ONNX Runtime: twice as fast on a CPU.

Activations are scaled to each call's own range, so every window is a call of its own, and no
comment's states depend on another's. The cores share the windows, not the matrices.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from transformers import LongformerModel

from debategraph.text.backbone import Backbone
from debategraph.text.windows import LONGEST_DENSE, Window

_LEVELS = 63  # seven bits: without VNNI, a CPU's sums of two 8-bit products overflow


class QuantisedEncoder:
    """Takes the place of ``Backbone.encode`` for a frozen backbone on a CPU."""

    def __init__(self, backbone: Backbone) -> None:
        # Unless this is set before it loads, ONNX Runtime stores a device id and reports its use.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        self.backbone, model = backbone, backbone.model.model
        self.embeddings = model.embeddings
        self.reach = model.encoder.layer[0].attention.self.one_sided_attn_window_size
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        onnxruntime.disable_telemetry_events()
        self.session = onnxruntime.InferenceSession(
            _graph(model, backbone.layers), options, ["CPUExecutionProvider"]
        )

    @staticmethod
    def suits(backbone: Backbone) -> bool:
        plain = backbone.widened and backbone.config.hidden_act == "gelu"
        return plain and backbone.device.type == "cpu"

    def __call__(self, windows: Sequence[Window]) -> list[Tensor]:
        order = sorted(range(len(windows)), key=lambda i: -len(windows[i].ids))
        short = [i for i in order if len(windows[i].ids) <= LONGEST_DENSE]
        states = {
            i: self.backbone.encode([windows[i]])[0] for i in order[: len(order) - len(short)]
        }
        # Masked attention weights underflow to denormal numbers, on which some CPUs crawl.
        flush = partial(torch.set_flush_denormal, True)
        with ThreadPoolExecutor(torch.get_num_threads(), initializer=flush) as pool:
            done = pool.map(self._run, (windows[i] for i in short))
            states.update(zip(short, map(torch.from_numpy, done), strict=True))
        return [states[i] for i in range(len(windows))]

    def _run(self, window: Window) -> np.ndarray:
        tables, place = self.embeddings, np.arange(len(window.ids))
        segment = (place >= window.context.start) * (
            tables.token_type_embeddings.num_embeddings > 1
        )
        x = (
            tables.word_embeddings.weight.numpy()[window.ids]
            + tables.position_embeddings.weight.numpy()[place + tables.padding_idx + 1]
            + tables.token_type_embeddings.weight.numpy()[segment.astype(int)]
        )
        mask = window.attention_bias(self.reach)
        return self.session.run(None, {"x": x[None], "mask": mask[None, None]})[0][0]


class _Graph:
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

    def linear(self, x: str, *layers: nn.Linear) -> str:
        weight, bias = (torch.cat([getattr(one, p) for one in layers]) for p in ("weight", "bias"))
        scale = weight.abs().amax(1).clamp(min=1e-8) / _LEVELS
        integers = (weight.T / scale).round().to(torch.int8)
        return self.node("com.microsoft.DynamicQuantizeMatMul", x, integers, scale, "", bias)

    def norm(self, x: str, layer: nn.LayerNorm) -> str:
        return self.node("LayerNormalization", x, layer.weight, layer.bias, epsilon=layer.eps)

    def _constant(self, tensor: Tensor) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(tensor.detach().contiguous().numpy(), name))
        return name


def _graph(model: LongformerModel, kept: Sequence[int]) -> bytes:
    """From summed embeddings ``x`` and an additive ``mask`` to the states of the ``kept`` layers."""
    graph = _Graph()
    states = [graph.norm("x", model.embeddings.LayerNorm)]
    for layer in model.encoder.layer:
        x, own, output = states[-1], layer.attention.self, layer.attention.output
        packed = graph.linear(x, own.query, own.key, own.value)
        parts = graph.node("Split", packed, outputs=3, axis=2, num_outputs=3)
        mixed = graph.node(
            "com.microsoft.MultiHeadAttention",
            *(f"{parts}.{i}" for i in range(3)),
            *("", "", "mask"),
            num_heads=own.num_heads,
        )
        x = graph.norm(graph.node("Add", graph.linear(mixed, output.dense), x), output.LayerNorm)
        wide = graph.node("com.microsoft.Gelu", graph.linear(x, layer.intermediate.dense))
        x = graph.node("Add", graph.linear(wide, layer.output.dense), x)
        states.append(graph.norm(x, layer.output.LayerNorm))
    last = graph.node("Concat", *(states[number] for number in kept), axis=2)
    ends = [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in ("x", "mask", last)]
    sets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
    whole = helper.make_graph(graph.nodes, "reader", ends[:2], ends[2:], graph.constants)
    return helper.make_model(whole, opset_imports=sets, ir_version=8).SerializeToString()
