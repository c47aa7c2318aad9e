"""The text encoder: one pass a comment, read by everything downstream."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import AutoModel

from debategraph.errors import DebateGraphError
from debategraph.storage.weights import fingerprint
from debategraph.text.hub import Checkpoint, best_device, reduced_precision, save_pretrained
from debategraph.text.longformer import WIDE_POSITIONS, FastLongformer, widen
from debategraph.text.settings import BackboneSettings
from debategraph.text.windows import Window, Windower, batches_by_length, batches_of_fixed_shapes

TOKEN_BUDGET = {"cpu": 1536, "cuda": 8192}
LEAST_FILL = 0.88  # of a batch, by tokens that are not padding
OPENING_TOKENS = 4
Encode = Callable[[Sequence[Window]], list[Tensor]]


@dataclass
class Reading:
    """What the backbone made of one comment.

    Attributes:
        states, offsets: its tokens' states ``[n, d]`` and character offsets ``[n, 2]``.
        marker: the state of the window's first token ``[d]``.
        context: the states of the parent's first tokens, as read beside it ``[m, d]``.
    """

    states: Tensor
    offsets: NDArray[np.int64]
    marker: Tensor
    context: Tensor

    def token_spans(self, spans: Sequence[tuple[int, int]]) -> Tensor:
        """The half-open ranges ``[k, 2]`` of the tokens that overlap each span of characters."""
        starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
        first = self.offsets[:, 1].searchsorted(starts, side="right")
        last = self.offsets[:, 0].searchsorted(ends, side="left")
        return torch.from_numpy(np.stack([first, np.maximum(first, last)], axis=1))

    def summary(self) -> Tensor:
        """``[4 d]``: the means of the comment, of its opening and of its context, and the marker."""
        parts = (self.states, self.states[:OPENING_TOKENS], self.context)
        return torch.cat([part.sum(0) / max(len(part), 1) for part in parts] + [self.marker])


class Backbone(nn.Module):
    """A Hugging Face encoder with its tokenizer. A Longformer runs on the fast attention.

    If ``tapped``, a token's state is the last layer's followed by that of a layer two thirds up.
    """

    def __init__(self, settings: BackboneSettings, tapped: bool = False) -> None:
        super().__init__()
        self.settings, self.full_precision = settings.for_checkpoint(), False
        parts = re.fullmatch(r"(longformer:)?(.*?)(?:@(\d+))?", self.settings.name, re.DOTALL)
        wide, name, depth = parts.groups()  # type: ignore[union-attr]
        checkpoint = Checkpoint(name)
        self.name, config = name, checkpoint.config
        if depth:
            if not 1 <= int(depth) <= config.num_hidden_layers:
                raise DebateGraphError(f"{name} has layers 1 to {config.num_hidden_layers}")
            config.num_hidden_layers = int(depth)
            if isinstance(getattr(config, "attention_window", None), list):
                config.attention_window = config.attention_window[: int(depth)]
        model, tokenizer = checkpoint.model(AutoModel), checkpoint.tokenizer()
        self.fingerprint = fingerprint(model.state_dict(), sorted(tokenizer.get_vocab().items()))
        if wide and config.model_type != "longformer":
            model = widen(model)
        self.widened = bool(wide) and _has_twin_projections(model)
        limit = getattr(model.config, "max_position_embeddings", WIDE_POSITIONS)
        if (
            skipped := getattr(getattr(model, "embeddings", None), "padding_idx", None)
        ) is not None:
            limit -= skipped + 1
        self.model = FastLongformer(model) if model.config.model_type == "longformer" else model
        self.config = model.config
        self.layers = [-1, 2 * config.num_hidden_layers // 3] if tapped else [-1]
        self.windower = Windower(tokenizer, min(limit, WIDE_POSITIONS))
        self.to(best_device()).eval()

    @property
    def dim(self) -> int:
        return int(self.config.hidden_size)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(
        self, pairs: Sequence[tuple[str, str | None]], encode: Encode | None = None
    ) -> list[Reading]:
        """Read each (comment, parent or None), with gradients, on the model's device."""
        limit = self.settings.context_tokens
        pairs = [(own, parent if limit else None) for own, parent in pairs]
        texts = list(dict.fromkeys(text for pair in pairs for text in pair if text is not None))
        tokens = dict(zip(texts, self.windower.tokenize(texts), strict=True)) if texts else {}
        groups = [
            list(
                self.windower.windows(tokens[own].ids, tokens[parent].ids[:limit] if parent else [])
            )
            for own, parent in pairs
        ]
        states = iter((encode or self.encode)([window for group in groups for window in group]))
        readings = []
        for (own, _), group in zip(pairs, groups, strict=True):
            hidden = [next(states) for _ in group]
            pieces = [h[window.own] for h, window in zip(hidden, group, strict=True)]
            joined = torch.cat(pieces) if len(pieces) > 1 else pieces[0]
            context = hidden[0][group[0].context]
            readings.append(Reading(joined, tokens[own].offsets, hidden[0][0], context))
        return readings

    def read(self, pairs: Sequence[tuple[str, str | None]]) -> list[Reading]:
        """The frozen pass: no gradients, and the states on the CPU."""
        with torch.no_grad():
            readings = self(pairs)
        return [
            Reading(r.states.cpu(), r.offsets, r.marker.cpu(), r.context.cpu()) for r in readings
        ]

    def encode(self, windows: Sequence[Window]) -> list[Tensor]:
        """The hidden states of each window, batched by token budget in length order."""
        device, states = self.device, dict[int, Tensor]()
        lengths, budget = [len(window.ids) for window in windows], TOKEN_BUDGET[device.type]
        rounded = reduced_precision(device, not self.full_precision)
        if device.type == "cuda" and not torch.is_grad_enabled():
            batches = batches_of_fixed_shapes(lengths, budget, self.windower.limit)
        else:
            batches = ((b, None) for b in batches_by_length(lengths, budget, LEAST_FILL))
        for batch, shape in batches:
            inputs = self.collate([windows[i] for i in batch], shape)
            with rounded:
                if isinstance(self.model, FastLongformer):
                    layers = self.model(**inputs)
                else:
                    layers = self.model(**inputs, output_hidden_states=True).hidden_states
            hidden = torch.cat([layers[number] for number in self.layers], dim=2)
            states.update(zip(batch, hidden.float(), strict=False))
        return [states[i][: len(window.ids)] for i, window in enumerate(windows)]

    def collate(
        self, windows: Sequence[Window], shape: tuple[int, int] | None = None
    ) -> dict[str, Tensor]:
        """The model's keyword arguments for one batch, padded to ``shape`` or its longest window."""
        rows, length = shape or (len(windows), max(len(window.ids) for window in windows))
        windows = [*windows, *[windows[0]] * (rows - len(windows))]
        pad = self.windower.tokenizer.pad_token_id or 0
        ids = torch.tensor([w.ids + [pad] * (length - len(w.ids)) for w in windows])
        real, is_global, segment = (torch.zeros_like(ids) for _ in range(3))
        for row, window in enumerate(windows):
            real[row, : len(window.ids)] = 1
            is_global[row, window.markers] = 1
            segment[row, window.context.start : len(window.ids)] = 1
        inputs = {"input_ids": ids, "attention_mask": real}
        if isinstance(self.model, FastLongformer):
            inputs["global_attention_mask"] = is_global
        if getattr(self.config, "type_vocab_size", 1) > 1:
            inputs["token_type_ids"] = segment
        return {name: tensor.to(self.device) for name, tensor in inputs.items()}

    def save_pretrained(self, folder: Path) -> None:
        """Write a Hugging Face checkpoint, which loads by the folder's name alone."""
        model = self.model.model if isinstance(self.model, FastLongformer) else self.model
        weights = {name: tensor.clone() for name, tensor in model.state_dict().items()}
        save_pretrained(model, folder, state_dict=weights)  # shared ones, too, each by its name
        self.windower.tokenizer.save_pretrained(folder)


def _has_twin_projections(model: nn.Module) -> bool:
    """True of a Longformer that was widened, until its global projections are trained apart."""
    weights = model.state_dict()
    return all(
        v.equal(weights[k.replace("_global", "")]) for k, v in weights.items() if "_global" in k
    )
