"""Where an ADU may begin and end: a sentence's clauses, and which of them an ADU covers."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from math import log

from debategraph.text.sentences import LINK, WORD, Span
from debategraph.threads import ADU, KINDS


def sentence_of(adu: ADU, sentences: Sequence[Span]) -> int:
    """The sentence that it overlaps most; -1 if it overlaps none."""
    first = bisect_right(sentences, adu.start, key=lambda span: span[1])
    last = bisect_left(sentences, adu.end, key=lambda span: span[0])
    return max(
        range(first, last),
        key=lambda i: min(adu.end, sentences[i][1]) - max(adu.start, sentences[i][0]),
        default=-1,
    )


def by_sentence(adus: Sequence[ADU], sentences: Sequence[Span]) -> dict[int, list[int]]:
    """The numbers of the ADUs in each sentence that has any, in the order of the text."""
    groups: dict[int, list[int]] = {}
    for number in sorted(range(len(adus)), key=lambda i: (adus[i].start, -adus[i].end)):
        groups.setdefault(sentence_of(adus[number], sentences), []).append(number)
    groups.pop(-1, None)
    return groups


def link_size(sources: int, targets: int) -> float:
    """The logarithm of how many ADUs the two comments of a link have. Long comments are linked worse."""
    return log(sources * targets / 25) / 2


def covering(clauses: Sequence[Span], adu: ADU) -> tuple[int, int]:
    """The half-open range of the clauses whose middle it holds."""
    middles = [(start + end) / 2 for start, end in clauses]
    return bisect_left(middles, adu.start), bisect_right(middles, adu.end)


CONNECTIVES = "but|and|because|so|or|since|though|although|while|yet|then|as|that"
MARKS = ",;:-()."
_BREAK = re.compile(
    r"(?!\B\w)(?:"  # nothing below begins inside a word, and this passes over those places sooner
    r"""[,;:]\s+|\s[-–]+\s|--+|—|[()]|\.{3,}|…|(?:(?<=[a-z]{2}[.?!])|(?<=[.?!]["”*]))\s"""
    rf"|(?<![\w'’/-])({CONNECTIVES})(?![\w'’/-]))",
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
