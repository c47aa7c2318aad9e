"""The rules on text that miners of format 1 were trained with. Today's miner is free to change its own."""

import re
from bisect import bisect_left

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
