"""Find the text that a comment copies from earlier ones: a quotation, whether it is marked or not."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence

from debategraph.text.sentences import WORD, Span
from debategraph.threads import Thread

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
    above = Counter[Phrase]()
    stack: list[tuple[int, list[Phrase] | None]] = [(0, None)]
    while stack:
        index, leaving = stack.pop()
        if leaving is not None:  # all its descendants are done
            above.subtract(leaving)
            continue
        phrases, spans = _phrases(thread.comments[index].text, WORDS_FROM_ANCESTOR)
        copied[index] = _runs(spans, [above.get(phrase, 0) > 0 for phrase in phrases])
        if children[index]:
            above.update(phrases)
            stack += [(index, phrases), *((child, None) for child in children[index])]
    return copied


def copied_from_earlier(thread: Thread) -> list[list[Span]]:
    """The same for all the comments that were posted before it, in any branch."""
    times: list[float] = []
    for comment, parent in zip(thread.comments, thread.parents(), strict=True):
        posted = -math.inf if comment.created_utc is None else comment.created_utc
        times.append(max(posted, times[parent]) if parent >= 0 else posted)
    copied: list[list[Span]] = [[] for _ in thread.comments]
    earlier = set[Phrase]()
    for index in sorted(range(len(times)), key=times.__getitem__):
        phrases, spans = _phrases(thread.comments[index].text, WORDS_FROM_ANY)
        copied[index] = _runs(spans, [phrase in earlier for phrase in phrases])
        earlier.update(phrases)
    return copied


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
    return tuple(word.lower().replace("’", "'") for word in WORD.findall(text))


def _phrases(text: str, length: int) -> tuple[list[Phrase], list[Span]]:
    """Every run of so many words, and where it stands."""
    words, places = phrase_of(text), [word.span() for word in WORD.finditer(text)]
    starts = range(len(words) - length + 1)
    spans = [(places[i][0], places[i + length - 1][1]) for i in starts]
    return [words[i : i + length] for i in starts], spans


def _runs(spans: Sequence[Span], known: Sequence[bool]) -> list[Span]:
    """Joins the spans of known phrases that follow each other word by word."""
    runs: list[Span] = []
    for i, span in enumerate(spans):
        if known[i] and i and known[i - 1]:
            runs[-1] = runs[-1][0], span[1]
        elif known[i]:
            runs.append(span)
    return runs
