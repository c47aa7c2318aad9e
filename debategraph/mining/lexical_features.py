"""Numbers about sentences, clauses and pairs of sentences that need no model: place, size, shared words.

It also says which pairs of sentences are candidates for a link. The heads read these numbers beside
the token states. They depend on a comment and its ancestors alone.
"""

from dataclasses import dataclass
from math import log

import numpy as np
from numpy.typing import NDArray

from debategraph.mining.spans import CONNECTIVES, MARKS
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
    follows_quote = np.diff(_quotes_before(turn), prepend=0) > 0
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


def inner_pairs(turn: Turn) -> SentencePairs:
    """Each sentence of a comment with its neighbours, and with the first."""
    count = len(turn.sentences)
    pairs = [
        (i, j)
        for i in range(count)
        for j in sorted({0, *range(max(i - MAX_DISTANCE, 0), min(i + MAX_DISTANCE + 1, count))})
        if i != j
    ]
    source, target = np.array(pairs, np.int64).reshape(-1, 2).T
    step = target - source
    line, quotes_before = np.cumsum(_opens_line(turn)), _quotes_before(turn)
    columns = [
        *(step == _STEPS[:, None]),
        step > 0,
        np.log(np.abs(step)),
        np.log1p(np.abs(line[target] - line[source])),
        line[target] == line[source],
        quotes_before[target] != quotes_before[source],
    ]
    return _with_shared_words(turn, turn, source, target, columns)


def inter_pairs(reply: Turn, parent: Turn) -> SentencePairs:
    """Each sentence of a reply with each of its parent's, and how far the reply has just quoted that."""
    sources, targets = (min(len(turn.sentences), MAX_SENTENCES) for turn in (reply, parent))
    source, target = np.indices((sources, targets)).reshape(2, -1)
    quotes_before = _quotes_before(reply)
    follows_quote = (np.diff(quotes_before, prepend=0) > 0)[source]
    quoted = _quoted_shares(reply, parent.sentence_words[:targets], quotes_before[:sources])
    most_quoted = quoted.max(1, initial=0)[source]
    quoted = quoted.ravel()
    columns = [
        2 * quoted,
        2 * (quoted > 0.7),
        2 * (quoted > 0.7) * follows_quote,
        (quoted == most_quoted) & (most_quoted > 0.5),
        most_quoted > 0.7,
        quotes_before[source] > 0,
        follows_quote,
        np.full(len(source), bool(reply.quotes)),
        source == 0,
        target == 0,
        target == targets - 1,
        np.abs(source / max(sources, 1) - target / max(targets, 1)),
    ]
    return _with_shared_words(reply, parent, source, target, columns)


def _quoted_shares(reply: Turn, parent_words: list[set[str]], quotes_before: Integers) -> NDArray:
    """``[sources, targets]``: how much of each target is in the last quotation before each source."""
    shares = np.zeros((len(quotes_before), len(parent_words)))
    done = 0
    for sentence, count in enumerate(quotes_before.tolist()):
        if count > done:
            lines = (reply.comment.text[start:end] for start, end in reply.quotes[done:count])
            quote = set(phrase_of(" ".join(lines)))
            shares[sentence:] = [
                len(quote & words) / (min(len(quote), len(words)) + 1) for words in parent_words
            ]
            done = count
    return shares


def _with_shared_words(
    turn: Turn, other: Turn, source: Integers, target: Integers, columns: list
) -> SentencePairs:
    """Adds the stems that the two sentences share, also against the source's best target."""
    stems, other_stems = turn.sentence_stems, other.sentence_stems
    ends = zip(source.tolist(), target.tolist(), strict=True)
    shared = np.array([len(stems[i] & other_stems[j]) for i, j in ends])
    sizes = np.array([len(words) for words in stems], int)
    other_sizes = np.array([len(words) for words in other_stems[: target.max(initial=0) + 1]], int)
    share = shared / (1 + np.minimum(sizes[source], other_sizes[target]))
    best = np.zeros(len(stems))
    np.maximum.at(best, source, share)
    columns += [3 * share, 3 * (share - best[source]), shared > 0, np.log1p(shared)]
    columns += [np.full(len(source), log(1 + len(t.sentences)) - 1.5) for t in (turn, other)]
    return SentencePairs(source, target, np.array(columns, np.float32).T)


def _opens_line(turn: Turn) -> list[bool]:
    spans, text = turn.sentences, turn.comment.text
    return [i == 0 or "\n" in text[spans[i - 1][1] : start] for i, (start, _) in enumerate(spans)]


def _quotes_before(turn: Turn) -> Integers:
    """For each sentence, how many quotations end before it."""
    starts = [start for start, _ in turn.sentences]
    return np.searchsorted([end for _, end in turn.quotes], starts, side="right")
