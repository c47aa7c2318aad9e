"""The candidate links of one comment, and what can be said of each without learning."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from debategraph._stored.rules import quoted_targets, words
from debategraph.nn.spans import span_means
from debategraph.text.backbone import OPENING_TOKENS, TokenStates
from debategraph.text.turns import Turn

# These bounds keep the candidates linear in a comment's length.
MAX_DISTANCE = 16
MAX_PARENT_ADUS = 128
_DISTANCES = (-4, -3, -2, -1, 1, 2)
PAIR_SIZE = 2 * 8 + len(_DISTANCES) + 19


@dataclass
class Arguments:
    """A comment's ADUs as the link model reads them.

    Attributes:
        x: each one's mean token state and the mean of its opening, ``[m, 2 d]``.
        whole: the same of the whole comment, ``[2 d]``.
        tokens: their token spans, ``[m, 2]``.
    """

    x: Tensor
    whole: Tensor
    tokens: Tensor


@dataclass
class Pairs:
    """``source`` numbers the comment's ADUs; ``target`` its own if ``inner``, else its parent's."""

    source: Tensor
    target: Tensor
    inner: Tensor
    surface: Tensor


def read_arguments(turn: Turn, reading: TokenStates) -> Arguments:
    tokens = reading.token_spans([(adu.start, adu.end) for adu in turn.comment.adus])
    spans = torch.cat([tokens, torch.tensor([[0, len(reading.states)]])])
    openings = torch.stack([spans[:, 0], spans[:, 1].minimum(spans[:, 0] + OPENING_TOKENS)], dim=1)
    x = torch.cat([span_means(reading.states, spans), span_means(reading.states, openings)], dim=1)
    return Arguments(x[:-1], x[-1].clone(), tokens)


def candidate_pairs(
    turn: Turn, own: Arguments, parent: Arguments | None, context: Tensor | None
) -> Pairs:
    """Each ADU with its neighbours, its comment's first ADU, and its parent's ADUs.

    ``context`` holds the parent's tokens as read in this comment's window: the one-window form.
    """
    count, dim = len(own.x), len(own.whole) // 2
    x, described, bags = own.x[:, :dim], _describe(turn), _bags(turn)
    quoted: dict[int, int] = {}
    if turn.parent is not None and parent is not None:
        theirs = parent.x[:MAX_PARENT_ADUS, :dim].clone()
        if context is not None:
            seen = parent.tokens[:MAX_PARENT_ADUS, 1] <= len(context)
            theirs[seen] = span_means(context, parent.tokens[:MAX_PARENT_ADUS][seen])
        x, bags = torch.cat([x, theirs]), bags + _bags(turn.parent)
        described = np.concatenate([described, _describe(turn.parent)])
        quoted = quoted_targets(turn)

    # Targets number the comment's own ADUs first, then its parent's.
    found = [
        (i, j)
        for i in range(count)
        for j in sorted({0, *_near(i, count), *range(count, len(x))} - {i})
    ]
    source, target = np.array(found, np.int64).reshape(-1, 2).T
    inner, distance = target < count, target - source
    unit = normalize(x.detach().cpu() - x.detach().cpu().mean(1, keepdim=True), dim=1)
    cosine = (unit[:count] @ unit.T).numpy()[source, target]
    shared = np.array(
        [len(bags[i] & bags[j]) / (1 + min(len(bags[i]), len(bags[j]))) for i, j in found]
    )
    claims = described[:, 0].cumsum()
    lines = described[:, 1].cumsum()
    sentences = described[:, 2].cumsum()
    low, high = np.minimum(source, target), np.maximum(source, target)
    claims_between = claims[high - 1] - claims[low]
    latest = np.maximum.accumulate([i if i in quoted else -1 for i in range(count)] or [-1])[source]
    answered = np.array([quoted.get(i, -99) for i in latest]) + count
    columns = [
        *(inner & (distance == step) for step in _DISTANCES),
        inner,
        inner & (distance > 0),
        inner * np.log1p(np.abs(distance)),
        inner * np.log1p(claims_between),
        inner & (claims_between == 0),
        inner * np.log1p(np.abs(lines[target] - lines[source])),
        inner & (lines[target] == lines[source]),
        inner & (sentences[target] == sentences[source]),
        (target == answered) & (latest == source),
        target == answered,
        ~inner & (np.abs(target - answered) <= 2),
        latest >= 0,
        10
        * (
            cosine
            - _group(np.add, cosine, source, inner) / _group(np.add, cosine * 0 + 1, source, inner)
        ),
        10 * (cosine - _group(np.maximum, cosine, source, inner)),
        3 * shared,
        3 * (shared - _group(np.maximum, shared, source, inner)),
        np.full(len(source), np.log1p(len(x) - count) - 2),
        np.full(len(source), np.log1p(count) - 2),
        np.full(len(source), turn.parent is not None and turn.parent.index == 0),
    ]
    surface = np.concatenate([np.stack(columns, axis=1), described[source], described[target]], 1)
    tensors = (source, np.where(inner, target, target - count), inner, surface.astype(np.float32))
    return Pairs(*map(torch.from_numpy, tensors))


def _near(adu: int, count: int) -> range:
    return range(max(adu - MAX_DISTANCE, 0), min(adu + MAX_DISTANCE + 1, count))


def _group(combine: np.ufunc, values: NDArray, source: NDArray, inner: NDArray) -> NDArray:
    """For each pair, ``values`` combined over the pairs of the same source and side."""
    group, totals = 2 * source + inner, np.zeros(2 * source.max(initial=0) + 2)
    combine.at(totals, group, values)
    return totals[group]


def _bags(turn: Turn) -> list[set[str]]:
    """The stems of each ADU's longer words."""
    texts = (turn.comment.text[adu.start : adu.end] for adu in turn.comment.adus)
    return [{word[:5] for word in words(text) if len(word) > 3} for text in texts]


def _describe(turn: Turn) -> NDArray[np.float64]:
    """For each ADU: a claim? opens a line? opens a sentence? Then its place and size."""
    text, adus, rows, end = turn.comment.text, turn.comment.adus, [], 0
    for number, adu in enumerate(adus):
        gap = text[max(end - 1, 0) : adu.start]
        opens = ["\n" in gap, any(mark in gap for mark in ".?!\n")]
        place = [adu.end <= turn.comment.title_length, number == 0, number == len(adus) - 1]
        size = np.log(adu.end - adu.start) - 4
        rows.append([adu.kind == "claim", *opens, *place, number / len(adus), size])
        end = adu.end
    return np.array(rows, np.float64).reshape(-1, 8)
