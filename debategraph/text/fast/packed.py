"""A widened Longformer's layers for training on a CPU: all windows end to end, with no padding.

The matrix products are in bf16 where the processor has it. Attention stays in float32, in which
a CPU's backward pass is several times faster.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers.models.longformer.modeling_longformer import LongformerSelfAttention

from debategraph.text.backbone import Backbone
from debategraph.text.windows import LONGEST_DENSE, Window

_ROWS = 128  # oneDNN compiles a kernel for every shape, so the rows are a multiple of this


def has_fast_bf16() -> bool:
    """Whether the processor has bf16 instructions. Emulating them is ten times slower than float32."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def encode_packed(backbone: Backbone, windows: Sequence[Window]) -> list[Tensor]:
    """What ``Backbone.encode`` gives, which still reads the windows that this does not suit."""
    if not backbone.widened or backbone.device.type != "cpu":
        return backbone.encode(windows)
    short = iter(_states(backbone, [w for w in windows if len(w.ids) <= LONGEST_DENSE]))
    long = iter(backbone.encode([w for w in windows if len(w.ids) > LONGEST_DENSE]))
    return [next(short if len(w.ids) <= LONGEST_DENSE else long) for w in windows]


def _states(backbone: Backbone, windows: Sequence[Window]) -> Sequence[Tensor]:
    if not windows:
        return []
    model, lengths = backbone.model.model, [len(window.ids) for window in windows]
    inputs, spare = [backbone.collate([window]) for window in windows], -sum(lengths) % _ROWS
    embedded = [model.embeddings(x["input_ids"], x.get("token_type_ids"))[0] for x in inputs]
    states = [pad(torch.cat(embedded), (0, 0, 0, spare))]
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
