"""What the tagger of format 1 reads of a comment's clauses."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from debategraph._stored.rules import CONNECTIVES, MARKS, clause_spans
from debategraph.nn.spans import span_means
from debategraph.text.backbone import TokenStates
from debategraph.text.sentences import Span
from debategraph.text.turns import Turn
from debategraph.threads import ADU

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
