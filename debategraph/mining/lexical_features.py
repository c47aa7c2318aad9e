"""Numbers about sentences, clauses and pairs of sentences that need no model: place, size, shared words.

It also says which pairs of sentences are candidates for a link. The heads read these numbers beside
the token states. They depend on a comment and its ancestors alone.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from math import log

import numpy as np
from numpy.typing import NDArray

from debategraph.mining.spans import CONNECTIVES, MARKS
from debategraph.nn.spans import end_to_end
from debategraph.text.quotations import phrase_of
from debategraph.text.sentences import Span
from debategraph.text.turns import Turn

# These bounds keep the pairs linear in a comment's length.
MAX_DISTANCE = 12
MAX_SENTENCES = 128  # of a reply and of its parent, for the pairs between them
_STEPS = np.array([-4, -3, -2, -1, 1, 2, 3])
_CONNECTIVES = {word: number for number, word in enumerate(CONNECTIVES.split("|"))}
SENTENCE_FEATURES = 11
CLAUSE_FEATURES = len(_CONNECTIVES) + len(MARKS) + 6
PAIR_FEATURES = len(_STEPS) + 11

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]


@dataclass
class SentencePairs:
    """The links that one comment's sentences could have.

    Attributes:
        source, target: ``[pairs]``, the numbers of the two sentences in their comments.
        features: ``[pairs, PAIR_FEATURES]``.
    """

    source: Integers
    target: Integers
    features: Floats


def sentence_features(turn: Turn) -> Floats:
    """``[sentences, SENTENCE_FEATURES]``: each one's place in the comment, its ending and its length."""
    text, count = turn.comment.text, len(turn.sentences)
    opens_line = [*_opens_line(turn), True]
    follows_quote = _follows_quote(_quotes_before(turn))
    rows = [
        (
            *(i == 0, i == 1, i == count - 1, i / count, log(count) - 1),
            *(opens_line[i], opens_line[i + 1], follows_quote[i]),
            *("?" in text[max(end - 3, start) : end], text[end - 1] == ":"),
            log(end - start) - 4.3,
        )
        for i, (start, end) in enumerate(turn.sentences)
    ]
    return np.array(rows, np.float32).reshape(-1, SENTENCE_FEATURES)


def clause_features(text: str, sentence: Span, clauses: list[Span]) -> list[list[float]]:
    """For each clause of a sentence: the connective that it is, the marks before it, its place and size."""
    first, last = sentence
    rows, previous_end = [], first
    for start, end in clauses:
        row = [0.0] * len(_CONNECTIVES)
        if (word := text[start:end].lower()) in _CONNECTIVES:
            row[_CONNECTIVES[word]] = 1.0
        gap = text[previous_end:start]
        row += [mark in gap for mark in MARKS]
        row += [start == first, end == last, end - start < 12, log(end - start) - 3]
        row += [log(1 + start - first) / 2 - 1, log(1 + last - end) / 2 - 1]
        rows.append(row)
        previous_end = end
    return rows


def inner_pairs(turns: Sequence[Turn]) -> list[SentencePairs]:
    """For each comment, each of its sentences with its neighbours, and with the first."""
    pairs = _Pairs([_neighbours(len(turn.sentences)) for turn in turns], turns, turns)
    line = np.cumsum([opens for turn in turns for opens in _opens_line(turn)])
    quotes_before = np.array([count for turn in turns for count in _quotes_before(turn)])
    step = pairs.target - pairs.source
    here, there = pairs.source_row, pairs.source_row + step
    columns = [
        *(step == _STEPS[:, None]),
        step > 0,
        np.log(np.abs(step)),
        np.log1p(np.abs(line[there] - line[here])),
        line[there] == line[here],
        quotes_before[there] != quotes_before[here],
    ]
    return pairs.with_features(columns)


def inter_pairs(replies: Sequence[Turn]) -> list[SentencePairs]:
    """For each reply, each sentence with each of its parent's, and how far it has just quoted that."""
    parents = [reply.parent for reply in replies if reply.parent]
    before = list(map(_quotes_before, replies))
    shares = list(map(_quoted_shares, replies, parents, before))
    pairs = _Pairs([np.indices(own.shape).reshape(2, -1) for own in shares], replies, parents)
    sources, targets = np.array([own.shape for own in shares])[pairs.comment].T
    quotes_before = np.array([count for own in before for count in own])[pairs.source_row]
    follows_quote = np.array([f for own in before for f in _follows_quote(own)])[pairs.source_row]
    quoted = np.concatenate([own.ravel() for own in shares])
    most_quoted = pairs.best_of_source(quoted)
    columns = [
        2 * quoted,
        2 * (quoted > 0.7),
        2 * (quoted > 0.7) * follows_quote,
        (quoted == most_quoted) & (most_quoted > 0.5),
        most_quoted > 0.7,
        quotes_before > 0,
        follows_quote,
        np.array([bool(reply.quotes) for reply in replies])[pairs.comment],
        pairs.source == 0,
        pairs.target == 0,
        pairs.target == targets - 1,
        np.abs(pairs.source / sources - pairs.target / targets),
    ]
    return pairs.with_features(columns)


class _Pairs:
    """The pairs of many comments laid end to end, since NumPy's calls would cost more than a few pairs.

    Args:
        ends: ``[2, pairs]`` for each comment, the numbers of a sentence of it and of one of its other.
        turns, others: the comments of the sources, and those of the targets.

    Attributes:
        source, target, comment: ``[pairs]``, those numbers, and the position in ``turns``.
        source_row: ``[pairs]``, the source's number among the sentences of all the ``turns``.
    """

    def __init__(self, ends: list[Integers], turns: Sequence[Turn], others: Sequence[Turn]) -> None:
        self.ends = ends
        self.stems = [
            (turn.sentence_stems, other.sentence_stems)
            for turn, other in zip(turns, others, strict=True)
        ]
        self.source, self.target = np.concatenate(ends, axis=1)
        self.comment = np.repeat(np.arange(len(ends)), [own.shape[1] for own in ends])
        counts = (len(turn.sentences) for turn in turns)
        self.source_row = end_to_end((sources for sources, _ in ends), counts).numpy()

    def best_of_source(self, values: NDArray) -> NDArray:
        """For each pair, the largest value among the pairs of its source."""
        best = np.zeros(self.source_row.max(initial=0) + 1)
        np.maximum.at(best, self.source_row, values)
        return best[self.source_row]

    def with_features(self, columns: list[NDArray]) -> list[SentencePairs]:
        """By comment. It adds the stems that the two share, also against the source's best target."""
        stems = [
            (own[i], other[j])
            for (own, other), ends in zip(self.stems, self.ends, strict=True)
            for i, j in zip(*ends.tolist(), strict=True)
        ]
        shared = np.array([len(a & b) for a, b in stems])
        share = shared / (1 + np.array([min(len(a), len(b)) for a, b in stems]))
        sizes = np.array([[log(1 + len(own)) - 1.5 for own in both] for both in self.stems])
        columns += [3 * share, 3 * (share - self.best_of_source(share)), shared > 0]
        columns += [np.log1p(shared), *sizes[self.comment].T]
        features = np.array(columns, np.float32).T
        bounds = pairwise(accumulate((own.shape[1] for own in self.ends), initial=0))
        return [SentencePairs(self.source[a:b], self.target[a:b], features[a:b]) for a, b in bounds]


@lru_cache(maxsize=64)
def _neighbours(count: int) -> Integers:
    """``[2, pairs]``: the inner pairs of a comment of so many sentences."""
    pairs = [
        (i, j)
        for i in range(count)
        for j in sorted({0, *range(max(i - MAX_DISTANCE, 0), min(i + MAX_DISTANCE + 1, count))})
        if i != j
    ]
    return np.array(pairs, np.int64).reshape(-1, 2).T


def _quoted_shares(reply: Turn, parent: Turn, quotes_before: list[int]) -> NDArray:
    """``[sources, targets]``: how much of each target is in the last quotation before each source."""
    quotes_before = quotes_before[:MAX_SENTENCES]
    parent_words = parent.sentence_words[:MAX_SENTENCES]
    shares = np.zeros((len(quotes_before), len(parent_words)))
    done = 0
    for sentence, count in enumerate(quotes_before):
        if count > done:
            lines = (reply.comment.text[start:end] for start, end in reply.quotes[done:count])
            quote = set(phrase_of(" ".join(lines)))
            shares[sentence:] = [
                len(quote & words) / (min(len(quote), len(words)) + 1) for words in parent_words
            ]
            done = count
    return shares


def _opens_line(turn: Turn) -> list[bool]:
    spans, text = turn.sentences, turn.comment.text
    return [i == 0 or "\n" in text[spans[i - 1][1] : start] for i, (start, _) in enumerate(spans)]


def _quotes_before(turn: Turn) -> list[int]:
    """For each sentence, how many quotations end before it."""
    ends = [end for _, end in turn.quotes]
    return [bisect_right(ends, start) for start, _ in turn.sentences]


def _follows_quote(quotes_before: list[int]) -> list[bool]:
    return [earlier < count for earlier, count in pairwise([0, *quotes_before])]
