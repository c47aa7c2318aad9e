"""What the miner of format 1 reads of a comment: its rules on text, its clauses and its candidate links."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from debategraph.nn.spans import span_means
from debategraph.text.backbone import OPENING_TOKENS, TokenStates
from debategraph.text.quotations import phrase_of
from debategraph.text.sentences import LINK, WORD, Span
from debategraph.text.turns import Turn
from debategraph.threads import ADU, KINDS

_LEAST_QUOTED = 0.7
CONNECTIVES = "but|and|because|so|or|since|though|although|while|yet|then|as|that"
MARKS = ",;:-()."
_BREAK = re.compile(
    r"""[,;:]\s+|\s[-–]+\s|--+|—|[()]|\.{3,}|…|(?:(?<=[a-z]{2}[.?!])|(?<=[.?!]["”*]))\s"""
    rf"|(?<![\w'’/-])({CONNECTIVES})(?![\w'’/-])",
    re.IGNORECASE,
)
_UNBROKEN = re.compile(rf'{LINK.pattern}|(?<!\S)["“][^"“”]{{1,200}}["”]')  # links, and cited words


def clause_spans(text: str, sentence: Span) -> list[Span]:
    """Cut a sentence at its punctuation, and around connectives, which stand as clauses alone."""
    offset, end = sentence
    plain = _UNBROKEN.sub(lambda whole: "x" * len(whole[0]), text[offset:end])
    pieces, start = [], 0
    for cut in _BREAK.finditer(plain):
        pieces += [(start, cut.start()), *([cut.span(1)] if cut[1] else [])]
        start = cut.end()
    spans = []
    for first, last in [*pieces, (start, len(plain))]:
        if WORD.search(piece := plain[first:last]):
            first += len(piece) - len(piece.lstrip())
            spans.append((offset + first, offset + first + len(piece.strip())))
    if spans:  # the sentence keeps its own first and last characters
        spans[0] = offset, spans[0][1]
        spans[-1] = spans[-1][0], end
    return spans


def as_adu(text: str, start: int, end: int, kind: int) -> ADU:
    """An ADU over some clauses, taking in a bracket at its edge that pairs with one inside it."""
    unclosed = text.count("(", start, end) - text.count(")", start, end)
    opens = unclosed < 0 and text[start - 1 : start] == "("
    closes = unclosed > 0 and text[end : end + 1] == ")"
    return ADU(start - opens, end + closes, KINDS[kind])


def words(text: str) -> set[str]:
    """The distinct words of a text."""
    return set(phrase_of(text))


def quoted_targets(turn: Turn) -> dict[int, int]:
    """For the first ADU after each quotation, the parent's ADU that the quotation repeats."""
    if not (turn.parent and turn.quotes):
        return {}
    parent = turn.parent.comment
    passages = [words(parent.text[adu.start : adu.end]) for adu in parent.adus]
    starts = [adu.start for adu in turn.comment.adus]
    targets: dict[int, int] = {}
    most_shared: dict[int, int] = {}
    for start, end in turn.quotes:
        source, quote = bisect_left(starts, end), words(turn.comment.text[start:end])
        for target, passage in enumerate(passages):
            shared = len(quote & passage)
            alike = shared >= _LEAST_QUOTED * min(len(quote), len(passage))
            if source < len(starts) and alike and shared > most_shared.get(source, 0):
                targets[source], most_shared[source] = target, shared
    return targets


_CUES = [
    *(re.compile(f"^{connective}$") for connective in CONNECTIVES.split("|")),
    re.compile(r"^i\b"),
    re.compile(r"\bi (think|believe|feel|agree|disagree|don.t)"),
    re.compile(r"^(if|when|unless|even if)\b"),
    re.compile(r"\b(for example|for instance|e\.g|imagine|say|consider)\b"),
    re.compile(
        r"^(however|also|well|yes|no|sure|ok|okay|now|therefore|thus|first|second|finally|edit"
        r"|furthermore|in fact|of course|for example|for instance|additionally)\W*$"
    ),
    re.compile(r"\byou"),
    re.compile(r"\b(should|must|ought|need)"),
    re.compile(r"\d"),
    re.compile(r"^(this|that|it|they|these|those)\b"),
    re.compile(r"^(which|who|where|with|like|such|especially|not)\b"),
    re.compile(r"\b(thank|delta|cmv|edit)|∆"),
    re.compile(r"http"),
    re.compile(r"\b(is|are|was|were|have|has|do|does|can|will|would)\b|['’](s|re|t)"),
    re.compile(r"\b(was|were|had|did)\b"),
]
SURFACE_SIZE = len(_CUES) + len(MARKS) + 16


@dataclass
class Clauses:
    """A comment's clauses: their character spans, and what the tagger reads of them.

    Attributes:
        x: the mean of each one's tokens, its first token, the token after it, and the mean of its
            sentence, ``[n, 4 d]``.
        surface: its cue words, length, place and the punctuation before it, ``[n, SURFACE_SIZE]``.
        opens_line, is_title: no ADU runs on across a line, and a title is a claim.
    """

    spans: list[Span]
    x: Tensor
    surface: Tensor
    opens_line: Tensor
    is_title: Tensor

    def covering(self, adus: Sequence[ADU]) -> Tensor:
        """For each ADU the half-open range of the clauses whose middle it holds, ``[m, 2]``."""
        middles = [(start + end) / 2 for start, end in self.spans]
        ranges = [(bisect_left(middles, a.start), bisect_right(middles, a.end)) for a in adus]
        return torch.tensor(ranges, dtype=torch.long).reshape(-1, 2)


def read_clauses(turn: Turn, reading: TokenStates) -> Clauses:
    text, title = turn.comment.text, turn.comment.title_length
    spans: list[Span] = []
    rows, opens_line, within = [], [], []
    for sentence in turn.sentences:
        parts = [sentence] if sentence[1] <= title else clause_spans(text, sentence)
        for start, end in parts:
            gap, words = text[spans[-1][1] if spans else 0 : start], text[start:end].lower()
            opens_line.append(not spans or "\n" in gap or spans[-1][1] <= title)
            rows.append(
                [bool(cue.search(words)) for cue in _CUES]
                + [mark in gap[-3:] for mark in MARKS]
                + [start == sentence[0], end == sentence[1], opens_line[-1], ">" in gap]
                + [end <= title, turn.index == 0, text[sentence[1] - 1] == "?", not spans]
                + [math.log(end - start) - 3, math.log(sentence[1] - sentence[0]) - 4.5]
                + [
                    math.log1p(start - sentence[0]) / 3 - 0.7,
                    math.log1p(sentence[1] - end) / 3 - 0.7,
                ]
                + [start / len(text), math.log(len(text)) - 7, end - start < 12]
                + [turn.parent is not None and turn.parent.index > 0]
            )
            within.append(sentence)
            spans.append((start, end))
    tokens = reading.token_spans(spans)
    states = torch.nn.functional.pad(reading.states, (0, 0, 0, 1))
    means = [span_means(states, tokens), span_means(states, reading.token_spans(within))]
    return Clauses(
        spans,
        torch.cat([means[0], states[tokens[:, 0]], states[tokens[:, 1]], means[1]], dim=1),
        torch.tensor(rows, dtype=torch.float).reshape(-1, SURFACE_SIZE),
        torch.tensor(opens_line, dtype=torch.bool),
        torch.tensor([end <= title for _, end in spans], dtype=torch.bool),
    )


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
