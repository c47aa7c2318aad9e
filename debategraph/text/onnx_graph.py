"""Put an ONNX graph together node by node, and run it on ONNX Runtime."""

import os
from collections.abc import Mapping
from typing import Any

import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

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
