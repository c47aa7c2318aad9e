"""What can be said of a comment without learning: its sentences, clauses and candidate links."""

from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np
from numpy.typing import NDArray

from debategraph.mining.clauses import CONNECTIVES, MARKS, clause_spans
from debategraph.mining.quoting import words
from debategraph.text.sentences import Span
from debategraph.text.turns import Turn

# These bounds keep the candidates linear in a comment's length.
MAX_DISTANCE = 12
MAX_SENTENCES = 128  # of a reply and of its parent, for the links between them
_STEPS = np.array([-4, -3, -2, -1, 1, 2, 3])
_CONNECTIVES = CONNECTIVES.split("|")
SENTENCE_CUES, CLAUSE_CUES, PAIR_CUES = 11, len(_CONNECTIVES) + len(MARKS) + 6, len(_STEPS) + 11

Floats = NDArray[np.float32]


@dataclass
class Pairs:
    """Candidate links between numbered sentences, with ``PAIR_CUES`` numbers about each."""

    source: NDArray[np.int64]
    target: NDArray[np.int64]
    cues: Floats


class Cues:
    """One comment's layout. Nothing here looks at another comment than it and its parent."""

    def __init__(self, turn: Turn) -> None:
        self.text, self.spans = turn.comment.text, turn.sentences
        self.title_length, self.quotes = turn.comment.title_length, turn.quotes
        self.stems = [_stems(self.text[start:end]) for start, end in self.spans]
        starts, ends = np.array(self.spans, np.int64).reshape(-1, 2).T
        gaps = [self.text[a:b] for a, b in zip([0, *ends], starts, strict=False)]
        self.opens_line = np.array([not i or "\n" in gap for i, gap in enumerate(gaps)], bool)
        # How many quoted lines come before each sentence.
        self.quoted = np.searchsorted([end for _, end in self.quotes], starts, side="right")
        self.follows_quote = np.diff(self.quoted, prepend=0) > 0

    @cached_property
    def sentences(self) -> Floats:
        """``[sentences, SENTENCE_CUES]``"""
        count, closes_line = len(self.spans), [*self.opens_line[1:], True]
        rows = [
            (
                *(i == 0, i == 1, i == count - 1, i / count, log(count) - 1),
                *(self.opens_line[i], closes_line[i], self.follows_quote[i]),
                *("?" in self.text[max(end - 3, start) : end], self.text[end - 1] == ":"),
                log(end - start) - 4.3,
            )
            for i, (start, end) in enumerate(self.spans)
        ]
        return np.array(rows, np.float32).reshape(-1, SENTENCE_CUES)

    def is_title(self, sentence: int) -> bool:
        return self.spans[sentence][1] <= self.title_length

    def clauses(self, sentence: int) -> tuple[list[Span], Floats]:
        """A sentence's clauses, and their cues ``[clauses, CLAUSE_CUES]``. A title is one."""
        whole = first, last = self.spans[sentence]
        spans = ([] if self.is_title(sentence) else clause_spans(self.text, whole)) or [whole]
        cues, previous = np.zeros((len(spans), CLAUSE_CUES), np.float32), first
        for row, (start, end) in zip(cues, spans, strict=True):
            if (word := self.text[start:end].lower()) in _CONNECTIVES:
                row[_CONNECTIVES.index(word)] = 1
            gap, previous = self.text[previous:start], end
            row[len(_CONNECTIVES) :] = (
                *(mark in gap for mark in MARKS),
                *(start == first, end == last, end - start < 12, log(end - start) - 3),
                *(log(1 + start - first) / 2 - 1, log(1 + last - end) / 2 - 1),
            )
        return spans, cues

    def inner_pairs(self) -> Pairs:
        """Each sentence with its neighbours, and with the first."""
        count = len(self.spans)
        found = [
            (i, j)
            for i in range(count)
            for j in sorted({0, *range(max(i - MAX_DISTANCE, 0), min(i + MAX_DISTANCE + 1, count))})
            if i != j
        ]
        source, target = np.array(found, np.int64).reshape(-1, 2).T
        step, line = target - source, self.opens_line.cumsum()
        cues = [
            *(step == _STEPS[:, None]),
            *(step > 0, np.log(np.abs(step)), np.log1p(np.abs(line[target] - line[source]))),
            *(line[target] == line[source], self.quoted[target] != self.quoted[source]),
        ]
        return self._pairs(self, source, target, cues)

    def inter_pairs(self, parent: "Cues") -> Pairs:
        """Each sentence with each of the parent's, and how far that is what it quotes."""
        count, theirs = (min(len(cues.spans), MAX_SENTENCES) for cues in (self, parent))
        source, target = np.indices((count, theirs)).reshape(2, -1)
        repeated: NDArray = np.zeros((count, theirs))
        if self.quotes:
            passages = [words(parent.text[start:end]) for start, end in parent.spans[:theirs]]
            for i, last in enumerate(self.quoted[:count]):
                if not self.follows_quote[i]:
                    repeated[i] = repeated[i - 1] if i else 0
                    continue
                lines = self.quotes[self.quoted[i - 1] if i else 0 : last]
                quote = words(" ".join(self.text[start:end] for start, end in lines))
                repeated[i] = [len(quote & p) / (min(len(quote), len(p)) + 1) for p in passages]
        best = repeated.max(1, initial=0)[source]
        repeated, at_once = repeated.ravel(), self.follows_quote[source]
        exact = repeated > 0.7
        cues = [
            *(2 * repeated, 2 * exact, 2 * exact * at_once, (repeated == best) & (best > 0.5)),
            *(
                best > 0.7,
                self.quoted[source] > 0,
                at_once,
                np.full(len(source), bool(self.quotes)),
            ),
            *(source == 0, target == 0, target == theirs - 1),
            np.abs(source / max(count, 1) - target / max(theirs, 1)),
        ]
        return self._pairs(parent, source, target, cues)

    def _pairs(self, other: "Cues", source: NDArray, target: NDArray, cues: list) -> Pairs:
        ends = [(self.stems[i], other.stems[j]) for i, j in zip(source, target, strict=True)]
        shared = np.array([len(a & b) for a, b in ends])
        share = shared / np.array([1 + min(len(a), len(b)) for a, b in ends])
        best = np.zeros(len(self.spans))
        np.maximum.at(best, source, share)
        sizes = [np.full(len(source), log(1 + len(cues.spans)) - 1.5) for cues in (self, other)]
        cues += [3 * share, 3 * (share - best[source]), shared > 0, np.log1p(shared), *sizes]
        return Pairs(source, target, np.array(cues, np.float32).T)


def _stems(text: str) -> set[str]:
    return {word[:5] for word in words(text) if len(word) > 3}
