"""The backbone: a pretrained text encoder that gives every token of a comment a state."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import AutoModel

from debategraph.devices import best_device, has_bf16
from debategraph.errors import DebateGraphError
from debategraph.nn.spans import end_to_end
from debategraph.nn.transfer import moved
from debategraph.storage.weights import fingerprint
from debategraph.text.hub import PretrainedFiles, save_pretrained
from debategraph.text.longformer import WIDE_POSITIONS, FastLongformer, widen
from debategraph.text.settings import BackboneSettings, parse_backbone
from debategraph.text.windows import Window, Windower, batches_by_length, batches_of_fixed_shapes

TOKEN_BUDGET = {"cpu": 1536, "cuda": 8192}
# The tokens in a batch of a fixed shape. It is small because the last batch of each shape is filled up.
FIXED_BUDGET = 512
LEAST_FILL = 0.88  # of a batch, by tokens that are not padding
OPENING_TOKENS = 4
Encode = Callable[[Sequence[Window]], Iterable[Tensor]]


@dataclass
class TokenStates:
    """The backbone's output for one comment.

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

    def cpu(self) -> "TokenStates":
        return TokenStates(self.states.cpu(), self.offsets, self.marker.cpu(), self.context.cpu())

    def summary(self) -> Tensor:
        """``[4 d]``: the means of the comment, of its opening and of its context, and the marker."""
        parts = (self.states, self.states[:OPENING_TOKENS], self.context)
        return torch.cat([part.sum(0) / max(len(part), 1) for part in parts] + [self.marker])


def join_tokens(
    tokens: Sequence[TokenStates], spans: Sequence[Sequence[tuple[int, int]]]
) -> Tensor:
    """``[k, 2]``: each comment's spans of characters, as ranges of all their tokens laid end to end."""
    ranges = map(TokenStates.token_spans, tokens, spans)
    return end_to_end(ranges, (len(part.states) for part in tokens)).to(tokens[0].states.device)


class Backbone(nn.Module):
    """A Hugging Face encoder with its tokenizer. A Longformer runs on the fast attention.

    Args:
        settings: the checkpoint, and how much of a reply's parent it reads.
        two_layers: a token's state is the last layer's followed by that of a layer two thirds up.
        revision: the hub's commit to load, if not the pinned or the latest one.
    """

    def __init__(
        self, settings: BackboneSettings, two_layers: bool = False, revision: str | None = None
    ) -> None:
        super().__init__()
        self.settings = settings.for_checkpoint()
        self.full_precision = False
        self.name, wide, depth = parse_backbone(settings.name)
        files = PretrainedFiles(self.name, revision)
        self.revision = files.revision
        if files.config.is_encoder_decoder:
            raise DebateGraphError(
                f"{self.name} has a decoder too; name a model that is an encoder"
            )
        if depth is not None:
            _keep_layers(files, depth)
        model, tokenizer = files.model(AutoModel), files.tokenizer()
        self.fingerprint = fingerprint(model.state_dict(), sorted(tokenizer.get_vocab().items()))
        if wide and model.config.model_type != "longformer":
            model = widen(model)
        self.widened = wide and _has_twin_projections(model)
        self.model = FastLongformer(model) if model.config.model_type == "longformer" else model
        self.config = model.config
        self.layers = [-1, 2 * self.config.num_hidden_layers // 3] if two_layers else [-1]
        self.windower = Windower(tokenizer, _longest_input(model))
        self.to(best_device()).eval()

    @property
    def dim(self) -> int:
        return int(self.config.hidden_size)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(
        self, pairs: Sequence[tuple[str, str | None]], encode: Encode | None = None
    ) -> list[TokenStates]:
        """Read each (comment, parent or None). ``encode`` replaces :meth:`encode` by a faster form."""
        return list(self.start(pairs, encode))

    def start(
        self, pairs: Sequence[tuple[str, str | None]], encode: Encode | None = None
    ) -> Iterator[TokenStates]:
        """Like ``forward``, but it returns before an ``encode`` that works in the background is done."""
        limit = self.settings.context_tokens
        pairs = [(text, parent if limit else None) for text, parent in pairs]
        texts = list(dict.fromkeys(text for pair in pairs for text in pair if text is not None))
        tokens = dict(zip(texts, self.windower.tokenize(texts), strict=True)) if texts else {}
        windows = []
        for text, parent in pairs:
            context = tokens[parent].ids[:limit] if parent else []
            windows.append(list(self.windower.windows(tokens[text].ids, context)))
        states = iter((encode or self.encode)([window for group in windows for window in group]))
        return (
            _joined(group, [next(states) for _ in group], tokens[text].offsets)
            for (text, _), group in zip(pairs, windows, strict=True)
        )

    def encode(self, windows: Sequence[Window]) -> list[Tensor]:
        """The hidden states of each window, batched by token budget in length order.

        In bf16 and without gradients, a window's states do not depend on the others at all.
        """
        device, states = self.device, dict[int, Tensor]()
        bf16 = not self.full_precision and has_bf16(device)
        batches: Iterable[tuple[list[int], tuple[int, int] | None]]
        if bf16 and not torch.is_grad_enabled():
            sizes = [(len(window.ids), len(window.markers)) for window in windows]
            batches = batches_of_fixed_shapes(sizes, FIXED_BUDGET, self.windower.limit)
        else:
            lengths, budget = [len(window.ids) for window in windows], TOKEN_BUDGET[device.type]
            batches = ((b, None) for b in batches_by_length(lengths, budget, LEAST_FILL))
        for batch, shape in batches:
            inputs = self.collate([windows[i] for i in batch], shape)
            with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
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
        return moved(inputs, self.device)

    def save_pretrained(self, folder: Path) -> None:
        """Write a Hugging Face checkpoint, which loads by the folder's name alone."""
        model = self.model.model if isinstance(self.model, FastLongformer) else self.model
        weights = {name: tensor.clone() for name, tensor in model.state_dict().items()}
        save_pretrained(model, folder, state_dict=weights)  # shared ones, too, each by its name
        self.windower.tokenizer.save_pretrained(folder)


def _joined(windows: list[Window], states: list[Tensor], offsets: NDArray[np.int64]) -> TokenStates:
    """A comment's states, each from the window that sees its token best."""
    parts = [hidden[window.own] for hidden, window in zip(states, windows, strict=True)]
    joined = torch.cat(parts) if len(parts) > 1 else parts[0]
    return TokenStates(joined, offsets, marker=states[0][0], context=states[0][windows[0].context])


def _keep_layers(files: PretrainedFiles, depth: int) -> None:
    config = files.config
    if not 1 <= depth <= config.num_hidden_layers:
        raise DebateGraphError(f"{files.name} has layers 1 to {config.num_hidden_layers}")
    config.num_hidden_layers = depth
    if isinstance(getattr(config, "attention_window", None), list):
        config.attention_window = config.attention_window[:depth]


def _longest_input(model: nn.Module) -> int:
    """RoBERTa and Longformer count positions from after their padding index."""
    positions = getattr(model.config, "max_position_embeddings", -1)
    positions = positions if positions > 0 else WIDE_POSITIONS  # XLNet's -1 means no limit
    padding = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    return min(positions if padding is None else positions - padding - 1, WIDE_POSITIONS)


def _has_twin_projections(model: nn.Module) -> bool:
    """True of a Longformer that was widened, until its global projections are trained apart."""
    weights = model.state_dict()
    return all(
        v.equal(weights[k.replace("_global", "")]) for k, v in weights.items() if "_global" in k
    )
