"""Longformer (Beltagy et al. 2020) on scaled dot-product attention, and widening into one."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import LongformerConfig, LongformerModel, PreTrainedModel
from transformers.models.longformer.modeling_longformer import LongformerSelfAttention

from debategraph.errors import DebateGraphError

WIDE_POSITIONS = 4096
WIDE_WINDOW = 512
WIDENABLE = ("bert", "roberta", "xlm-roberta", "camembert")
_SHARED_CONFIG = (
    "vocab_size hidden_size num_hidden_layers num_attention_heads intermediate_size hidden_act "
    "hidden_dropout_prob attention_probs_dropout_prob type_vocab_size layer_norm_eps pad_token_id"
)


def widen(model: PreTrainedModel) -> LongformerModel:
    """Repeat a BERT's or RoBERTa's position table, and copy its projections for global tokens."""
    kind = model.config.model_type
    if kind not in WIDENABLE:
        raise DebateGraphError(f"only BERT and RoBERTa widen, not {kind}; leave out 'longformer:'")
    offset = model.config.pad_token_id + 1  # Longformer counts positions from here, as RoBERTa does
    config = LongformerConfig(
        **{name: getattr(model.config, name) for name in _SHARED_CONFIG.split()},
        max_position_embeddings=WIDE_POSITIONS + offset,
        attention_window=[WIDE_WINDOW] * model.config.num_hidden_layers,
    )
    weights = {k: v for k, v in model.state_dict().items() if not k.startswith("pooler.")}
    table = weights["embeddings.position_embeddings.weight"][0 if kind == "bert" else offset :]
    weights["embeddings.position_embeddings.weight"] = table[
        (torch.arange(WIDE_POSITIONS + offset) - offset) % len(table)
    ]
    for name in [name for name in weights if ".attention.self." in name]:
        projection, _, parameter = name.rpartition(".")
        weights[f"{projection}_global.{parameter}"] = weights[name].clone()
    with torch.device("meta"):
        wide = LongformerModel(config, add_pooling_layer=False)
    wide.load_state_dict(weights, assign=True)
    return wide.eval()


class FastLongformer(nn.Module):
    """The function of ``transformers.LongformerModel``, on its weights, without its padding.

    A token attends to those within half a window of it and to the global tokens; a global token
    attends to all, through projections of its own.
    """

    def __init__(self, model: LongformerModel) -> None:
        super().__init__()
        self.model = model

    def share_projections(self) -> None:
        """Let global tokens use the others' projections, so that training keeps the two alike."""
        for layer in self.model.encoder.layer:
            attention = layer.attention.self
            attention.query_global = attention.query
            attention.key_global = attention.key
            attention.value_global = attention.value

    @property
    def shares_projections(self) -> bool:
        first = self.model.encoder.layer[0].attention.self
        return first.query_global is first.query

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        global_attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
    ) -> list[Tensor]:
        """The embeddings, then each layer's states ``[batch, tokens, hidden]``; arbitrary at padding."""
        real = attention_mask.bool()
        is_global = global_attention_mask.bool() & real
        # Each row's global positions, padded with local ones that `filled` rules out.
        most, is_padded = torch.stack([is_global.sum(1).max(), ~real.all()]).tolist()
        places = is_global.byte().argsort(dim=1, descending=True, stable=True)[:, :most]
        filled = is_global.gather(1, places)
        rows = torch.arange(len(real), device=real.device)[:, None]

        hidden = self.model.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        states = [hidden]
        for layer in self.model.encoder.layer:
            attention = layer.attention.self
            mixed = _local_attention(attention, hidden, real, is_global, places, is_padded)
            in_reach = hidden.shape[1] <= attention.one_sided_attn_window_size + 1
            if places.numel() and not (in_reach and self.shares_projections):
                everywhere = _global_attention(attention, hidden, hidden[rows, places], real)
                chosen = torch.where(filled[..., None], everywhere, mixed[rows, places])
                mixed = mixed.index_put((rows, places), chosen)
            hidden = layer.attention.output(mixed, hidden)
            hidden = layer.output(layer.intermediate(hidden), hidden)
            states.append(hidden)
        return states


def _local_attention(
    layer: LongformerSelfAttention,
    hidden: Tensor,
    real: Tensor,
    is_global: Tensor,
    places: Tensor,
    is_padded: bool,
) -> Tensor:
    length, reach = hidden.shape[1], layer.one_sided_attn_window_size
    dropout = layer.dropout if layer.training else 0.0
    query, key, value = (
        project(hidden).unflatten(-1, (layer.num_heads, -1)).transpose(1, 2)
        for project in (layer.query, layer.key, layer.value)
    )
    if length <= reach + 1:  # every token is within reach of every other
        mask = real[:, None, None] if is_padded else None
        mixed = scaled_dot_product_attention(query, key, value, mask, dropout)
        return mixed.transpose(1, 2).flatten(2)

    index = places[:, None, :, None].expand(-1, key.shape[1], -1, key.shape[3])
    global_key, global_value = key.gather(2, index), value.gather(2, index)
    filled, local = is_global.gather(1, places), real & ~is_global
    position, blocks = torch.arange(length, device=hidden.device), []
    for start in range(0, length, reach):
        here, near = slice(start, start + reach), slice(max(start - reach, 0), start + 2 * reach)
        band = ((position[here, None] - position[near]).abs() <= reach) & local[:, None, near]
        mask = torch.cat([filled[:, None].expand(-1, band.shape[1], -1), band], dim=2)
        keys = torch.cat([global_key, key[:, :, near]], dim=2)
        values = torch.cat([global_value, value[:, :, near]], dim=2)
        mixed = scaled_dot_product_attention(
            query[:, :, here], keys, values, mask[:, None], dropout
        )
        blocks.append(mixed.transpose(1, 2))
    return torch.cat(blocks, dim=1).flatten(2)


def _global_attention(
    layer: LongformerSelfAttention, hidden: Tensor, sources: Tensor, real: Tensor
) -> Tensor:
    """Attention of the few global tokens, without projecting keys or values for the many others.

    ``q·(Wx) = (Wᵀq)·x`` and ``Σ p (Wx) = W (Σ p x)``; the key bias cancels in the softmax.
    """
    heads = (layer.num_heads, layer.head_dim)
    query = layer.query_global(sources).unflatten(-1, heads) / layer.head_dim**0.5
    query = torch.einsum("bghd,hde->bghe", query, layer.key_global.weight.unflatten(0, heads))
    scores = torch.einsum("bghe,bte->bght", query, hidden)
    weights = scores.masked_fill(~real[:, None, None], -torch.inf).softmax(-1)
    pooled = torch.einsum("bght,bte->bghe", weights, hidden)
    values = torch.einsum("bghe,hde->bghd", pooled, layer.value_global.weight.unflatten(0, heads))
    return values.flatten(2) + layer.value_global.bias.to(values.dtype)
