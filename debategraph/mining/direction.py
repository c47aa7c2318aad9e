"""The direction model: is a text for a proposition, against it, or neither?

It is a DeBERTa that was trained for natural language inference, with a LoRA adapter that was
trained on debates. It reads ``[CLS] text [SEP] proposition [SEP]``.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from debategraph.mining.settings import DIRECTION_FOLDER, DIRECTIONS
from debategraph.storage.weights import fingerprint, load_tensors
from debategraph.text.deberta import first_token_states
from debategraph.text.frozen import worker_threads
from debategraph.text.hub import PretrainedFiles, best_device, reduced_precision
from debategraph.text.quantised_deberta import QuantisedDeberta
from debategraph.text.settings import Precision
from debategraph.text.windows import Windower, batches_of_fixed_shapes

BASE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
WINDOW_TOKENS = 160  # the longest that the adapter was trained on
GPU_BATCH_TOKENS = 4096
_SAMPLE = (
    "Well, I don't think that's true: the city spent 40 million on it last year, and nobody I "
    "know rides them. Why should we pay more?",
    "Buses should be free.",
)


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
        files = PretrainedFiles(base)
        model, tokenizer = files.model(AutoModelForSequenceClassification), files.tokenizer()
        weights = {}
        if adapter:
            from peft import PeftModel  # slow to import

            weights = load_tensors(adapter / "adapter_model.safetensors")
            model = PeftModel.from_pretrained(model, adapter).merge_and_unload()
        self.fingerprint = fingerprint(weights, (base, files.revision))
        self.model = model.requires_grad_(False).eval().to(best_device())
        self.size = int(model.config.pooler_hidden_size)
        self.precision = precision
        self.windower = Windower(tokenizer, WINDOW_TOKENS)
        self.quantised = None
        if precision == "fast" and model.device.type == "cpu":
            self.quantised = QuantisedDeberta(model.deberta, tokenizer(*_SAMPLE)["input_ids"])

    @torch.no_grad()
    def __call__(
        self, pairs: Sequence[tuple[str, str]], advance: Callable[[int], object] = lambda _: None
    ) -> Directions:
        """Read each (text, proposition), and call ``advance(1)`` after each.

        A long text is read in windows, which count by how likely each is to take a side.
        """
        distinct = list(dict.fromkeys(pairs))
        windows = [self.windows(text, proposition) for text, proposition in distinct]
        first_tokens = self._first_tokens([ids for own in windows for ids in own])
        probabilities = torch.zeros(len(distinct), len(DIRECTIONS))
        states = torch.zeros(len(distinct), self.size)
        for row, own in enumerate(windows):
            pooled = self.model.pooler(torch.stack([next(first_tokens) for _ in own])[:, None])
            by_window = self.model.classifier(pooled).softmax(1)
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

    def _first_tokens(self, windows: list[list[int]]) -> Iterator[Tensor]:
        """The last layer's state of each window's first token, ``[size]``."""
        if self.quantised:
            with worker_threads() as workers:
                yield from workers.map(self.quantised, windows)
        elif self.model.device.type == "cpu":
            for ids in windows:
                yield self._in_floats([ids], (1, len(ids)))[0]
        else:
            states: dict[int, Tensor] = {}
            lengths = list(map(len, windows))
            for batch, shape in batches_of_fixed_shapes(lengths, GPU_BATCH_TOKENS, WINDOW_TOKENS):
                read = self._in_floats([windows[i] for i in batch], shape)
                states.update(zip(batch, read, strict=False))
            yield from (states[i] for i in range(len(windows)))

    def _in_floats(self, windows: list[list[int]], shape: tuple[int, int]) -> Tensor:
        """``[rows, size]`` for windows that are padded to ``shape``, (rows, tokens)."""
        ids, lengths = torch.zeros(shape, dtype=torch.long), torch.ones(shape[0], 1)
        for row, window in enumerate(windows):
            ids[row, : len(window)] = torch.tensor(window)
            lengths[row] = len(window)
        device, real = self.model.device, torch.arange(shape[1]) < lengths
        with reduced_precision(device, self.precision == "fast"):
            return first_token_states(self.model.deberta, ids.to(device), real.to(device)).float()


@cache
def direction_model(precision: Precision = "fast") -> DirectionModel:
    """The bundled model, loaded once for ``search``, ``claims``, ``positions`` and ``build``."""
    return DirectionModel(precision)
