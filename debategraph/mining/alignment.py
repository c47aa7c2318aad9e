"""Which sentence an ADU lies in, and which of its clauses it covers."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from math import log

from debategraph.text.sentences import Span
from debategraph.threads import ADU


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
