"""One thread: its reply tree, its camps, its ADUs and their relations, and the encoder's attention."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from debategraph.data.batching import depth_first
from debategraph.data.store import Graph, graph_thread
from debategraph.stances import NO_STANCE
from debategraph.studies.pages.findings import Belief
from debategraph.studies.pages.page import Page
from debategraph.studies.reliable import (
    CAMPS_UNMEASURED,
    UNMEASURED,
    least_confidences,
    likeliest_links,
    reliable_relations,
)
from debategraph.studies.replies import ReceivedRelations, passage
from debategraph.studies.tables.rows import ThreadRows
from debategraph.text.quotations import copied_from_earlier, is_copy
from debategraph.text.sentences import markdown_lines
from debategraph.text.turns import Turn, turns_of
from debategraph.threads import Place, Thread
from debategraph.wording import excerpt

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


def thread_page(
    data: Graph,
    weights: Mapping[int, list[float]] | None = None,
    caution: str = UNMEASURED,
    linked: bool = False,
    min_confidence: float | None = None,
    camp_caution: str = CAMPS_UNMEASURED,
    beliefs: list[Belief] | None = None,
) -> Page:
    """The page holds relations of any confidence, and marks those under the threshold as guesses.

    ``weights`` are an encoder's attention to the ADUs of each comment.
    The cautions say how far to trust the labels. A ``linked`` page leads back to its run's report.
    ``beliefs`` are the camps' opposed claims, or None if their claims were not compared.
    """
    thread = graph_thread(data)
    rows = ThreadRows(thread, min_confidence)
    parents = thread.parents()
    order = depth_first(parents)
    number = {position: shown for shown, position in enumerate(order, start=1)}
    stances = {reply.index: reply.stance for reply in rows.replies}
    camp_names = ("for", "against") if rows.camps.oriented else ("one", "other")
    camps = {
        author: name
        for name, members in zip(camp_names, rows.camps.named, strict=True)
        for author in members
    }
    turns = turns_of(thread)

    def label(place: Place) -> str:
        return f"{number[place[0]]}.{place[1] + 1}"

    relations = reliable_relations(thread, rows.quotations, rows.no_stance, 0)
    counted = set(rows.reliable)
    # Whoever names a threshold has asked to see nothing under it.
    likeliest = likeliest_links(relations, rows.replies) if min_confidence is None else {}
    guesses = {i: relation for i, relation in likeliest.items() if relation not in counted}
    links = defaultdict(list)
    for relation in relations:
        links[relation.source].append(relation)
    children = defaultdict(list)
    for i in order[1:]:
        if not thread.comments[i].orphan:
            children[parents[i]].append(number[i])
    activity = Counter(filter(None, rows.authors)).most_common()
    comments = []
    for i in order:
        comment = thread.comments[i]
        comments.append(
            {
                "number": number[i],
                "parent": number.get(parents[i]),
                "comment": comment,
                "position": i,
                "stance": stances.get(i),
                "camp": camps.get(comment.author or "", ""),
                "no_stance": NO_STANCE.get(rows.no_stance.get(i, "")),
                "paragraphs": paragraphs(turns[i]),
                "replies": children[i],
                "guess": guesses.get(i),
                "links": [links[i, j] for j in range(len(comment.adus))],
                "weights": (weights or {}).get(i, [0.0] * len(comment.adus)),
            }
        )
    summary = next(rows.threads())
    least_inner, least_inter = least_confidences(min_confidence)
    return Page.render(
        "thread.html",
        title=excerpt(summary["title"] or "", 160) or excerpt(f"Thread {thread.id}", 160),
        summary=summary,
        camps=rows.camps,
        beliefs=beliefs,
        camp_caution=camp_caution,
        activity=activity,
        people={name: rank for rank, (name, _) in enumerate(activity, start=1)},
        least_inner=least_inner,
        least_inter=least_inter,
        counted=counted,
        contested=sorted(ReceivedRelations(thread, relations).contested()),
        label=label,
        passage=partial(passage, thread),
        comments=comments,
        attended=bool(weights),
        caution=caution,
        linked=linked,
    )
