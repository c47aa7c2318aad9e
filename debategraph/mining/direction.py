"""The direction model: is a text for a proposition, against it, or neither?

It is a DeBERTa that was trained for natural language inference, with a LoRA adapter that was
trained on debates. It reads ``[CLS] text [SEP] proposition [SEP]``.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from debategraph.mining.settings import DIRECTION_FOLDER, DIRECTIONS
from debategraph.text.large_model import BASE, LargeModel
from debategraph.text.settings import Precision
from debategraph.text.windows import Windower

WINDOW_TOKENS = 160  # the longest that the adapter was trained on


@dataclass
class Directions:
    """What the model says of some pairs of a text and a proposition.

    Attributes:
        probabilities: ``[pairs, 3]``, of pro, neither and con.
        states: ``[pairs, size]``, what its classifier reads.
    """

    probabilities: Tensor
    states: Tensor


class DirectionModel:
    """No pair's result depends on another's.

    Args:
        precision: ``fast`` is 8-bit integers on a CPU and bf16 on a GPU; ``full`` is float32.
        base, adapter: the checkpoint, and the folder of the adapter to merge into it, if any.
    """

    def __init__(
        self,
        precision: Precision = "fast",
        base: str = BASE,
        adapter: Path | None = DIRECTION_FOLDER,
    ) -> None:
        self.large = LargeModel(precision, base, adapter)
        self.fingerprint = self.large.fingerprint
        self.size = int(self.large.model.config.pooler_hidden_size)
        self.windower = Windower(self.large.tokenizer, WINDOW_TOKENS)

    @torch.no_grad()
    def __call__(
        self, pairs: Sequence[tuple[str, str]], advance: Callable[[int], object] = lambda _: None
    ) -> Directions:
        """Read each (text, proposition), and call ``advance(1)`` after each.

        A long text is read in windows, which count by how likely each is to take a side.
        """
        distinct = list(dict.fromkeys(pairs))
        windows = [self.windows(text, proposition) for text, proposition in distinct]
        read = self.large.read([ids for own in windows for ids in own])
        probabilities = torch.zeros(len(distinct), len(DIRECTIONS))
        states = torch.zeros(len(distinct), self.size)
        for row, own in enumerate(windows):
            pooled = self.large.model.pooler(torch.stack([next(read)[:1] for _ in own]))
            by_window = self.large.model.classifier(pooled).softmax(1)
            weights = 1.001 - by_window[:, DIRECTIONS.index("neither")]
            probabilities[row] = weights @ by_window / weights.sum()
            states[row] = weights @ pooled / weights.sum()
            advance(1)
        advance(len(pairs) - len(distinct))
        row_of = {pair: row for row, pair in enumerate(distinct)}
        rows = [row_of[pair] for pair in pairs]
        return Directions(probabilities[rows], states[rows])

    def windows(self, text: str, proposition: str) -> list[list[int]]:
        """The token ids of each window of the text, with the proposition after it."""
        own, context = self.windower.tokenize([text, proposition])
        return [window.ids for window in self.windower.windows(own.ids, context.ids)]


@cache
def direction_model(precision: Precision = "fast") -> DirectionModel:
    """The bundled model, loaded once for ``search``, ``claims``, ``positions`` and ``build``."""
    return DirectionModel(precision)
