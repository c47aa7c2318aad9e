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

from debategraph.devices import best_device
from debategraph.mining.settings import DIRECTION_FOLDER, DIRECTIONS
from debategraph.storage.weights import fingerprint
from debategraph.text.large_model import BASE, LargeModel
from debategraph.text.settings import Precision
from debategraph.text.windows import Window, Windower

WINDOW_TOKENS = 160  # the longest that the adapter was trained on


@dataclass
class Directions:
    """What the model says of some pairs of a text and a proposition.

    Attributes:
        probabilities: ``[pairs, 3]``, of pro, neither and con.
        states: ``[pairs, size]``, the mean state of the proposition's tokens, which have seen the
            text. A head learns more from these than from what the model's own classifier reads.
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
        self.fingerprint = fingerprint({}, (self.large.fingerprint, "the proposition's states"))
        self.size = int(self.large.model.config.hidden_size)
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
        read = self.large.read([window.ids for of_text in windows for window in of_text])
        probabilities = torch.zeros(len(distinct), len(DIRECTIONS), device=self.large.model.device)
        states = probabilities.new_zeros(len(distinct), self.size)
        for row, of_text in enumerate(windows):
            outputs = [(next(read), window.context) for window in of_text]
            pooled = self.large.model.pooler(torch.stack([x[:1] for x, _ in outputs]))
            of_proposition = torch.stack([x[at].sum(0) / max(len(x[at]), 1) for x, at in outputs])
            by_window = self.large.model.classifier(pooled).softmax(1)
            weights = 1.001 - by_window[:, DIRECTIONS.index("neither")]
            probabilities[row] = weights @ by_window / weights.sum()
            states[row] = weights @ of_proposition / weights.sum()
            advance(1)
        advance(len(pairs) - len(distinct))
        row_of = {pair: row for row, pair in enumerate(distinct)}
        rows = [row_of[pair] for pair in pairs]
        return Directions(probabilities.cpu()[rows], states.cpu()[rows])

    def windows(self, text: str, proposition: str) -> list[Window]:
        """The windows that cover the text, each with the proposition after it as its ``context``."""
        tokens, context = self.windower.tokenize([text, proposition])
        return list(self.windower.windows(tokens.ids, context.ids))


def direction_model(precision: Precision = "fast") -> DirectionModel:
    """The bundled model, loaded once for ``search``, ``claims``, ``positions`` and ``build``."""
    return _loaded(precision, best_device())


@cache
def _loaded(precision: Precision, device: torch.device) -> DirectionModel:
    """The ``device`` is a part of the key, since the user may choose another between two calls."""
    return DirectionModel(precision)
