"""A widened Longformer's layers on a CPU: in 8-bit integers for reading, and packed for training.

On ONNX Runtime, activations are scaled to each call's own range. So every window is a call of its
own, and no comment's states depend on another's. The cores share the windows, not the matrices.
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
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import LongformerModel
from transformers.models.longformer.modeling_longformer import LongformerSelfAttention

from debategraph.text.backbone import Backbone
from debategraph.text.windows import LONGEST_DENSE, Window

_LEVELS = 63  # seven bits: without VNNI, a CPU's sums of two 8-bit products overflow
_ROWS = 128  # oneDNN compiles a kernel for every shape, so the rows are a multiple of this
FLOAT_CHANNELS = 16  # of each linear layer's input
# Any ordinary text shows which channels grow large.
SAMPLE = (
    "Well, I don't think that's true: the city spent 40 million on it last year, and nobody I "
    "know rides them. Why should we pay more?",
    "Buses should be free.",
)


class OnnxGraph:
    """A value in the graph is known by its name. A tensor that is given as an input is a constant.

    In some models a few channels and tokens are a hundred times larger than the rest, and one scale
    for all would round the rest away. Given the model's :func:`channel_peaks`, those channels stay
    in floats, and each token has a scale of its own.
    """

    def __init__(self, peaks: Mapping[nn.Module, Tensor] | None = None) -> None:
        self.peaks = peaks
        self.nodes: list[dict[str, Any]] = []
        self.constants: dict[str, np.ndarray] = {}

    def node(self, kind: str, *inputs: str | Tensor, outputs: int = 1, **attributes: object) -> str:
        """Adds a node, and returns its output's name; with a number after it if there are several."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        name, (domain, _, kind) = f"n{len(self.nodes)}", kind.rpartition(".")
        made = [name] if outputs == 1 else [f"{name}.{i}" for i in range(outputs)]
        self.nodes.append(dict(attributes, op_type=kind, inputs=names, outputs=made, domain=domain))
        return name

    def dense(self, x: str, *layers: nn.Linear) -> str:
        """The outputs of these layers side by side, for ``x`` of ``[tokens, size]``."""
        weight = torch.cat([layer.weight for layer in layers])
        bias = torch.cat([layer.bias for layer in layers])
        if not self.peaks:
            return self._in_integers(x, weight, bias)
        harm = self.peaks[layers[-1]] * weight.abs().amax(0).sqrt()
        large = harm.topk(min(FLOAT_CHANNELS, len(harm) // 2)).indices
        in_floats = self.node("Gemm", self.node("Gather", x, large, axis=1), weight.T[large], bias)

        is_small = torch.ones_like(harm).index_fill(0, large, 0)
        small = self.node("Mul", x, is_small)
        peak = self.node("ReduceMax", self.node("Abs", small), torch.tensor([-1]))
        in_integers = self._in_integers(self.node("Div", small, peak), weight * is_small)
        return self.node("Add", self.node("Mul", in_integers, peak), in_floats)

    def after_attention(self, x: str, mixed: str, layer: Any) -> str:
        """The rest of a BERT's ``layer``, from its input and what attention has made of that."""
        output = layer.attention.output
        x = self.norm(self.node("Add", self.dense(mixed, output.dense), x), output.LayerNorm)
        wide = self.node("com.microsoft.Gelu", self.dense(x, layer.intermediate.dense))
        x = self.node("Add", self.dense(wide, layer.output.dense), x)
        return self.norm(x, layer.output.LayerNorm)

    def norm(self, x: str, layer: nn.LayerNorm) -> str:
        return self.node("LayerNormalization", x, layer.weight, layer.bias, epsilon=layer.eps)

    def session(self, inputs: Mapping[str, str], output: str) -> Any:
        """A session on one thread, which many may call at once. ``inputs`` have NumPy's types."""
        # Unless this is set before it loads, ONNX Runtime stores a device id and reports its use.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from onnx import TensorProto, helper, numpy_helper  # slow to import, and of no use on a GPU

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
        # The matrices go in beside the model, since protobuf would copy each of them four times.
        matrices = {name: x for name, x in self.constants.items() if x.ndim > 1}
        values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, matrices.values()))
        options.add_external_initializers(list(matrices), values)
        constants = [
            TensorProto(
                name=name,
                dims=x.shape,
                data_type=helper.np_dtype_to_tensor_dtype(x.dtype),
                data_location=TensorProto.EXTERNAL,
                external_data=[{"key": "location", "value": name}],
            )
            if name in matrices
            else numpy_helper.from_array(x, name)
            for name, x in self.constants.items()
        ]
        graph = helper.make_graph(nodes, "layers", ends[:-1], ends[-1:], constants)
        operators = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=11)
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )

    def _in_integers(self, x: str, weight: Tensor, bias: Tensor | str = "") -> str:
        """``x`` is scaled to its own range at every call."""
        scale = weight.abs().amax(1).clamp(min=1e-8) / _LEVELS
        integers = (weight / scale[:, None]).round_().to(torch.int8).T
        return self.node("com.microsoft.DynamicQuantizeMatMul", x, integers, scale, "", bias)

    def _constant(self, tensor: Tensor) -> str:
        name = f"c{len(self.constants)}"
        self.constants[name] = tensor.detach().contiguous().numpy()
        return name


def channel_peaks(model: nn.Module, read: Callable[[], object]) -> dict[nn.Module, Tensor]:
    """For each linear layer, the largest magnitude of each input channel during ``read``."""
    peaks = {}

    def note(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        peaks[layer] = inputs[0].flatten(0, -2).abs().amax(0)

    linear = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(note) for layer in linear]
    read()
    for hook in hooks:
        hook.remove()
    return peaks


class QuantisedEncoder:
    """Computes what ``Backbone.encode`` does, for a frozen backbone on a CPU.

    With ``outliers``, its largest channels stay in floats, which takes a third more time.
    """

    def __init__(self, backbone: Backbone, outliers: bool = False) -> None:
        self.backbone = backbone
        model = backbone.model.model
        self.embeddings = model.embeddings
        self.reach = model.encoder.layer[0].attention.self.one_sided_attn_window_size
        peaks = channel_peaks(model, lambda: backbone([SAMPLE])) if outliers else None
        graph, output = _layers(model, backbone.layers, peaks)
        self._session = cache(partial(graph.session, {"x": "float32", "mask": "float32"}, output))

    @staticmethod
    def suits(backbone: Backbone) -> bool:
        """Whether this backbone has a quantised form."""
        plain = backbone.widened and backbone.config.hidden_act == "gelu"
        return plain and backbone.device.type == "cpu"

    def __call__(self, windows: Sequence[Window], workers: Executor) -> Iterator[Tensor]:
        """The states ``[tokens, size]`` of each window. The ``workers`` begin at once."""
        outputs = workers.map(call, map(self._job, windows))
        return (torch.as_tensor(states) for [states] in outputs)

    def _job(self, window: Window) -> Callable[[], list]:
        """The inputs are made beforehand: after each NumPy call, a worker would wait for the GIL."""
        if len(window.ids) > LONGEST_DENSE:
            return partial(self.backbone.encode, [window])
        inputs = {"x": self._embedded(window), "mask": window.attention_bias(self.reach)}
        return partial(self._session().run, None, inputs)

    def _embedded(self, window: Window) -> np.ndarray:
        tables, first = self.embeddings, self.embeddings.padding_idx + 1
        segments = tables.token_type_embeddings.weight.numpy()[:2]  # RoBERTa has only one
        x = tables.word_embeddings.weight.numpy()[window.ids]
        x += tables.position_embeddings.weight.numpy()[first : first + len(x)]
        x[: window.context.start] += segments[0]
        x[window.context.start :] += segments[-1]
        return x


def _layers(
    model: LongformerModel, kept: Sequence[int], peaks: dict | None
) -> tuple[OnnxGraph, str]:
    """The graph, and its output: the states of the ``kept`` layers.

    It takes the summed embeddings ``x``, and a ``mask`` to add to the scores of attention.
    """
    graph, batch = OnnxGraph(peaks), torch.tensor([0])  # only attention has that axis
    states = [graph.norm("x", model.embeddings.LayerNorm)]
    for layer in model.encoder.layer:
        x, attention = states[-1], layer.attention.self
        packed = graph.dense(x, attention.query, attention.key, attention.value)
        packed = graph.node("Unsqueeze", packed, batch)
        parts = graph.node("Split", packed, outputs=3, axis=2, num_outputs=3)
        query, key, value = (f"{parts}.{i}" for i in range(3))
        heads = {"q_num_heads": attention.num_heads, "kv_num_heads": attention.num_heads}
        mixed = graph.node("Attention", query, key, value, "mask", **heads)
        states.append(graph.after_attention(x, graph.node("Squeeze", mixed, batch), layer))
    return graph, graph.node("Concat", *(states[number] for number in kept), axis=1)


def has_fast_bf16() -> bool:
    """Whether the processor has bf16 instructions. Emulating them is ten times slower than float32."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def encode_packed(backbone: Backbone, windows: Sequence[Window]) -> list[Tensor]:
    """What ``Backbone.encode`` gives, from the windows laid end to end, where that suits them.

    The matrix products are in bf16 where the processor has it. Attention stays in float32, in which
    a CPU's backward pass is several times faster.
    """
    if not backbone.widened or backbone.device.type != "cpu":
        return backbone.encode(windows)
    short = iter(_packed_states(backbone, [w for w in windows if len(w.ids) <= LONGEST_DENSE]))
    long = iter(backbone.encode([w for w in windows if len(w.ids) > LONGEST_DENSE]))
    return [next(short if len(w.ids) <= LONGEST_DENSE else long) for w in windows]


def _packed_states(backbone: Backbone, windows: Sequence[Window]) -> Sequence[Tensor]:
    if not windows:
        return []
    model, lengths = backbone.model.model, [len(window.ids) for window in windows]
    inputs, spare = backbone.collate(windows), -sum(lengths) % _ROWS
    # In one call, since the backward pass of each makes a gradient for the whole vocabulary.
    embedded = model.embeddings(inputs["input_ids"], inputs.get("token_type_ids"))
    states = [pad(embedded[inputs["attention_mask"].bool()], (0, 0, 0, spare))]
    with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bf16()):
        for layer in model.encoder.layer:
            attention, x = layer.attention.self, states[-1]
            projections = attention.query, attention.key, attention.value
            parts = [project(x).float().split([*lengths, spare]) for project in projections]
            mixed = [_attention(attention, *each) for each in zip(windows, *parts, strict=False)]
            x = layer.attention.output(pad(torch.cat(mixed), (0, 0, 0, spare)), x)
            states.append(layer.output(layer.intermediate(x), x))
    tapped = torch.cat([states[number] for number in backbone.layers], dim=1)
    return tapped.float().split([*lengths, spare])[:-1]


@torch.autocast("cpu", enabled=False)
def _attention(layer: LongformerSelfAttention, window: Window, *parts: Tensor) -> Tensor:
    query, key, value = (x.unflatten(1, (layer.num_heads, -1)).transpose(0, 1)[None] for x in parts)
    mask = torch.from_numpy(window.attention_bias(layer.one_sided_attn_window_size))
    return scaled_dot_product_attention(query, key, value, mask)[0].transpose(0, 1).flatten(1)
