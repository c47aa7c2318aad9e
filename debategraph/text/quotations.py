"""Find the text that a comment copies from earlier ones: a quotation, whether it is marked or not."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import compress

from debategraph.text.sentences import WORD, Span
from debategraph.threads import Thread, posting_order

# So many words in a row are seldom the same by chance. More comments give more chances.
WORDS_FROM_ANCESTOR, WORDS_FROM_ANY = 6, 8
_ATTRIBUTION = re.compile(r"[^:\]]{0,40}[:\]]")  # as in "Ann wrote:" or "[QUOTE=ann]"
Phrase = tuple[str, ...]


def copied_from_ancestors(thread: Thread) -> list[list[Span]]:
    """For each comment, the passages that stand word for word in one of its ancestors.

    The miner may look no further, since a comment's features depend on its ancestors alone.
    """
    children: list[list[int]] = [[] for _ in thread.comments]
    for child, parent in enumerate(thread.parents()[1:], start=1):
        children[parent].append(child)
    copied: list[list[Span]] = [[] for _ in thread.comments]
    above = set[Phrase]()  # of the comments on the path from the root
    stack: list[tuple[int, set[Phrase] | None]] = [(0, None)]
    while stack:
        index, added = stack.pop()
        if added is not None:  # all its descendants are done
            above -= added
            continue
        text = thread.comments[index].text
        phrases = _phrases(text, WORDS_FROM_ANCESTOR)
        copied[index] = _passages(text, WORDS_FROM_ANCESTOR, [p in above for p in phrases])
        if children[index]:
            added = set(phrases) - above
            above |= added
            stack += [(index, added), *((child, None) for child in children[index])]
    return copied


def copied_from_earlier(thread: Thread) -> list[list[Span]]:
    """The same for all the comments that were posted before it, in any branch."""
    copied: list[list[Span]] = [[] for _ in thread.comments]
    order = posting_order(thread)
    texts = [thread.comments[index].text for index in order]
    for position, first_uses in enumerate(_first_uses(texts)):
        is_known = [first < position for first in first_uses]
        copied[order[position]] = _passages(texts[position], WORDS_FROM_ANY, is_known)
    return copied


def quoted_sources(texts: Sequence[str]) -> list[set[int]]:
    """For each text, the positions of the earlier ones that first had a passage that it repeats."""
    return [set(firsts) - {position} for position, firsts in enumerate(_first_uses(texts))]


def _first_uses(texts: Sequence[str]) -> Iterator[list[int]]:
    """For each phrase of each text, the position of the first text that has it."""
    first_use: dict[Phrase, int] = {}
    for position, text in enumerate(texts):
        yield [first_use.setdefault(phrase, position) for phrase in _phrases(text, WORDS_FROM_ANY)]


def is_copy(text: str, span: Span, copied: Sequence[Span]) -> bool:
    """Whether all its words, but for an attribution before them, lie in one copied passage."""
    if not copied:
        return False
    starts = [span[0]]
    if attribution := _ATTRIBUTION.match(text, *span):
        starts.append(attribution.end())
    for start in starts:
        if words := list(WORD.finditer(text, start, span[1])):
            last = bisect_right(copied, words[0].start(), key=lambda passage: passage[0]) - 1
            if last >= 0 and copied[last][1] >= words[-1].end():
                return True
    return False


def phrase_of(text: str) -> Phrase:
    """Its words, without what copying may change: letter case, punctuation and spacing."""
    return tuple(WORD.findall(_folded(text)))


def _folded(text: str) -> str:
    """In lower case, with every character in its place: "İ" alone would become two."""
    return text.replace("İ", "I").lower().replace("’", "'")


def _phrases(text: str, length: int) -> list[Phrase]:
    """Every run of so many words."""
    words = phrase_of(text)
    return list(zip(*(words[shift:] for shift in range(length)), strict=False))


def _passages(text: str, length: int, is_known: Sequence[bool]) -> list[Span]:
    """Where the known ones of a text's phrases stand, joined if they follow each other word by word."""
    if not any(is_known):
        return []
    words = [word.span() for word in WORD.finditer(_folded(text))]
    passages: list[Span] = []
    for i in compress(range(len(is_known)), is_known):
        continues = i > 0 and is_known[i - 1]
        start = passages.pop()[0] if continues else words[i][0]
        passages.append((start, words[i + length - 1][1]))
    return passages
