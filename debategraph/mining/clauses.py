"""Clauses: the places inside a sentence where an ADU may begin or end."""

import re

from debategraph.text.sentences import LINK, WORD, Span
from debategraph.threads import ADU, KINDS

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
