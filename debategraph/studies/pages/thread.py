"""One thread: its reply tree, its camps, its ADUs and their relations, and the encoder's attention."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from debategraph.data.batching import depth_first
from debategraph.stances import NO_STANCE
from debategraph.studies.analysis import Analysis
from debategraph.studies.pages import Page
from debategraph.studies.pages.findings import Belief
from debategraph.studies.replies import ReceivedRelations, Reply, passage
from debategraph.text.turns import Turn
from debategraph.threads import Relation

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
    blocks = _blocks(turn)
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


def _blocks(turn: Turn) -> list[Paragraph]:
    blocks: list[Paragraph] = []
    for (start, end), kind in turn.lines:
        if kind == "code" and blocks and blocks[-1].kind == "code":
            blocks[-1].end = end
        else:
            blocks.append(Paragraph(kind, start, end))
    return blocks


def thread_page(
    analysis: Analysis,
    weights: Mapping[int, list[float]],
    beliefs: list[Belief] | None,
    caution: str,
    camp_caution: str,
    linked: bool = False,
) -> Page:
    """The page holds relations of any confidence, and marks those under the threshold as guesses.

    ``weights`` are an encoder's attention to the ADUs of each comment.
    ``beliefs`` are the camps' opposed claims, or None if their claims were not compared.
    The cautions say how far to trust the labels. A ``linked`` page leads back to its run's report.
    """
    thread = analysis.thread
    # The page numbers the comments in the order in which it shows them.
    number = {i: shown for shown, i in enumerate(depth_first(analysis.parents), start=1)}
    children = defaultdict(list)
    for i in number:
        if not thread.comments[i].orphan:
            children[analysis.parents[i]].append(i)
    relations = analysis.relations_from(0, 0)
    links = defaultdict(list)
    for relation in relations:
        links[relation.source].append(relation)
    counted = set(analysis.reliable)
    # Whoever names a threshold has asked to see nothing under it.
    likeliest = _likeliest(relations, analysis.replies) if analysis.min_confidence is None else {}
    names = ("for", "against") if analysis.camps.oriented else ("one", "other")
    camps = zip(names, analysis.camps.named, strict=True)
    activity = Counter(filter(None, analysis.authors)).most_common()
    return Page.render(
        "thread.html",
        analysis=analysis,
        number=number,
        label=lambda place: f"{number[place[0]]}.{place[1] + 1}",
        paragraphs=paragraphs,
        passage=partial(passage, thread),
        children=children,
        stances={reply.index: reply.stance for reply in analysis.replies},
        reasons=NO_STANCE,
        links=links,
        counted=counted,
        guesses={i: relation for i, relation in likeliest.items() if relation not in counted},
        contested=sorted(ReceivedRelations(thread, relations).contested()),
        camp_of={author: name for name, members in camps for author in members},
        activity=activity,
        people={name: rank for rank, (name, _) in enumerate(activity, start=1)},
        weights=weights,
        beliefs=beliefs,
        caution=caution,
        camp_caution=camp_caution,
        linked=linked,
    )


def _likeliest(relations: Iterable[Relation], replies: Iterable[Reply]) -> dict[int, Relation]:
    """By a reply's position, its surest relation to its parent that is of the type of its stance."""
    types = {"disagree": "Attack", "agree": "Support"}
    wanted = {reply.index: (reply.parent, types.get(reply.stance)) for reply in replies}
    likeliest: dict[int, Relation] = {}
    for relation in sorted(relations, key=lambda relation: -relation.confidence):
        if wanted.get(relation.source[0]) == (relation.target[0], relation.type):
            likeliest.setdefault(relation.source[0], relation)
    return likeliest
