"""Lay a comment and its parent out as the token windows that a backbone reads."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from transformers import PreTrainedTokenizerFast

MAX_OVERLAP = 128
LONGEST_DENSE = 1024  # tokens; beyond this, banded attention is faster than a mask over all pairs


@dataclass(frozen=True)
class Tokens:
    """Token ids ``[n]`` with their half-open character offsets ``[n, 2]``."""

    ids: list[int]
    offsets: NDArray[np.int64]


@dataclass(frozen=True)
class Window:
    """``[POST1] comment [POST2] parent``. ``own`` and ``context`` are positions in ``ids``.

    Where windows overlap, ``own`` covers the tokens that this window sees best.
    """

    ids: list[int]
    markers: list[int]
    own: slice
    context: slice

    def attention_bias(self, reach: int) -> NDArray[np.float32]:
        """``[n, n]`` to add to the scores: a token sees those within ``reach``, and the markers."""
        place = np.arange(len(self.ids))
        bias = np.zeros((len(place), len(place)), np.float32)
        if len(place) > reach + 1:
            bias[np.abs(place[:, None] - place) > reach] = -1e4
            bias[self.markers] = bias[:, self.markers] = 0
        return bias


class Windower:
    """Tokenises text and frames it in the special tokens of one vocabulary."""

    def __init__(self, tokenizer: PreTrainedTokenizerFast, limit: int) -> None:
        self.tokenizer, self.limit = tokenizer, limit
        pair = tokenizer("a", "a")
        ids, segments = pair["input_ids"], pair.sequence_ids()
        first, second = segments.index(0), segments.index(1)
        self.opening = ids[:first]
        self.middle = ids[first + segments.count(0) : second]
        self.closing = ids[second + segments.count(1) :]
        added = tokenizer.get_added_vocab()
        if "[POST1]" in added and "[POST2]" in added:
            self.opening, self.middle = [added["[POST1]"]], [added["[POST2]"]]

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        """Layout is not a token, and a ``[SEP]`` that someone typed is only text."""
        texts = [re.sub(r"\s", " ", text) for text in texts]
        encoded = self.tokenizer(
            texts,
            add_special_tokens=False,
            split_special_tokens=True,
            return_offsets_mapping=True,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        )
        return list(map(_without_blanks, texts, encoded["input_ids"], encoded["offset_mapping"]))

    def windows(self, own: list[int], context: list[int]) -> Iterator[Window]:
        """One window, or overlapping ones whose ``own`` parts together cover a long comment."""
        context = context[: self.limit // 2]
        tail = (self.middle + context if context else []) + self.closing
        lead = len(self.opening)
        room = self.limit - lead - len(tail)
        margin = min(MAX_OVERLAP, room // 4) // 2
        for start in range(0, max(len(own) - 2 * margin, 1), room - 2 * margin):
            part = own[start : start + room]
            first = lead + (margin if start else 0)
            last = lead + len(part) - (margin if start + room < len(own) else 0)
            after = lead + len(part) + len(self.middle)
            yield Window(
                ids=self.opening + part + tail,
                markers=[0, after - 1] if context else [0],
                own=slice(first, last),
                context=slice(after, after + len(context)),
            )


def _without_blanks(text: str, ids: list[int], spans: list[tuple[int, int]]) -> Tokens:
    """A token that is blank is dropped, and one that begins with a space begins after it."""
    kept = [
        (token, start + (text[start] == " "), end)
        for token, (start, end) in zip(ids, spans, strict=True)
        if text[start:end].strip()
    ]
    columns = np.fromiter(chain.from_iterable(kept), np.int64).reshape(-1, 3)
    return Tokens(columns[:, 0].tolist(), np.asfortranarray(columns[:, 1:]))


def batches_by_length(
    lengths: Sequence[int], token_budget: int, least_fill: float = 0.0
) -> Iterator[list[int]]:
    """Indices, longest first, in batches of at most ``token_budget`` tokens with their padding.

    A batch also ends before padding would leave less than ``least_fill`` of it real.
    """
    batch: list[int] = []
    real = 0
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        padded = (len(batch) + 1) * max(lengths[batch[0]], 1) if batch else 0
        if padded > token_budget or real + lengths[index] < least_fill * padded:
            yield batch
            batch, real = [], 0
        batch.append(index)
        real += lengths[index]
    if batch:
        yield batch


def batches_of_fixed_shapes(
    sizes: Sequence[tuple[int, int]], token_budget: int, limit: int = sys.maxsize
) -> Iterator[tuple[list[int], tuple[int, int]]]:
    """Indices with the shape to pad them to, which follows from each one's own length alone.

    A GPU picks its kernels by shape, and in bf16 they round differently. ``sizes`` are each window's
    tokens and markers. The latter shape a Longformer's global attention, so a batch shares them too.
    """
    shapes: dict[tuple[int, int], list[int]] = {}
    for index, (length, markers) in enumerate(sizes):
        step = max(32, 1 << max(length.bit_length() - 2, 0))
        shapes.setdefault((min((length // step + 1) * step, limit), markers), []).append(index)
    for (length, _), indices in shapes.items():
        rows = max(token_budget // length, 1)
        for start in range(0, len(indices), rows):
            yield indices[start : start + rows], (rows, length)
