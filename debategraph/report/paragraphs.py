"""A comment's text as a page sets it: in paragraphs, each cut where an ADU or a quotation starts or ends."""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from debategraph.text.quotations import copied_from_earlier, is_copy
from debategraph.text.sentences import markdown_lines
from debategraph.text.turns import Turn, turns_of
from debategraph.threads import Thread

# What opens a paragraph and is not shown: a quotation's mark, or a single stray space.
_OPENING = {"quote": re.compile(r"\A\s*> ?"), "prose": re.compile(r"\A (?!\s)")}


@dataclass
class Segment:
    """A run of text inside one ADU or outside all, with the ADUs that start and end with it."""

    text: str
    adu: int | None
    quoted: bool
    opens: list[int]
    closes: list[int]


@dataclass
class Paragraph:
    """A line of ``prose`` or of a ``quote``, or a whole block of ``code``."""

    kind: str
    start: int
    end: int
    segments: list[Segment] = field(default_factory=list)


def paragraphs(turn: Turn) -> list[Paragraph]:
    """Of nested ADUs, the shortest shows."""
    text, adus = turn.comment.text, turn.comment.adus
    blocks = _blocks(text)
    if not blocks:
        return []
    starts = [block.start for block in blocks]
    opening = defaultdict(list)
    closing = defaultdict(list)
    for j, adu in enumerate(adus):
        opening[adu.start].append(j)
        closing[adu.end].append(j)
    quote_starts = {start for start, _ in turn.quotes}
    quote_ends = {end for _, end in turn.quotes}
    ends = [block.end for block in blocks]
    cuts = sorted({*starts, *ends, *opening, *closing, *quote_starts, *quote_ends})
    active = set[int]()
    for start, end in pairwise(cuts):
        active = active.union(opening[start]).difference(closing[start])
        block = blocks[max(bisect_right(starts, start) - 1, 0)]
        if not block.start <= start < block.end:  # the blank lines between two paragraphs
            block.segments.append(Segment("", None, False, opening[start], closing[end]))
            continue
        words = text[start:end]
        if start == block.start and block.kind in _OPENING:
            words = _OPENING[block.kind].sub("", words)
        inner = min(active, key=lambda j: adus[j].end - adus[j].start, default=None)
        quoted = start in quote_starts
        block.segments.append(Segment(words, inner, quoted, opening[start], closing[end]))
    return blocks


def _blocks(text: str) -> list[Paragraph]:
    blocks: list[Paragraph] = []
    for (start, end), kind in markdown_lines(text):
        if kind == "code" and blocks and blocks[-1].kind == "code":
            blocks[-1].end = end
        else:
            blocks.append(Paragraph(kind, start, end))
    return blocks


def own_words(thread: Thread) -> list[str]:
    """Each comment's sentences, without what it quotes or repeats from an earlier one."""
    texts = []
    for turn, copied in zip(turns_of(thread), copied_from_earlier(thread), strict=True):
        text = turn.comment.text
        spans = [span for span in turn.sentences if not is_copy(text, span, copied)]
        texts.append(" ".join(text[start:end] for start, end in spans))
    return texts
