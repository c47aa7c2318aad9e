"""One thread: its reply tree, its camps, its ADUs and their relations, and the encoder's attention."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch_geometric.data import HeteroData

from debategraph.analysis.methods import UNMEASURED
from debategraph.analysis.rows import ThreadRows
from debategraph.graph.pieces import depth_first
from debategraph.graph.schema import graph_thread
from debategraph.models.encoder import DebateEncoder
from debategraph.nn.speakers import STEPS_UP
from debategraph.reader.prose import markdown_lines
from debategraph.report.page import Page
from debategraph.threads import Comment
from debategraph.wording import excerpt

MAIN_SOURCE = 0.5


@dataclass
class Segment:
    """A run of text inside one ADU or outside all. ``closes`` are the ADUs that end with it."""

    text: str
    adu: int | None
    quoted: bool
    opens: list[int]
    closes: list[int]


def thread_page(
    data: HeteroData,
    encoder: DebateEncoder | None = None,
    caution: str = UNMEASURED,
    linked: bool = False,
) -> Page:
    """``caution`` says how far to trust the labels. A ``linked`` page leads back to its run's report."""
    own = ThreadRows(thread := graph_thread(data))
    parents, stances = thread.parents(), {reply.index: reply.stance for reply in own.replies}
    order = depth_first(parents)
    number = {index: shown for shown, index in enumerate(order, start=1)}
    weights, sources = _attention(data, encoder, parents)
    summary, contested = next(own.threads()), own.answers.contested()
    members = own.camps.likely()
    camps = dict.fromkeys(members[0], "for") | dict.fromkeys(members[1], "against")
    links = defaultdict(list)
    for relation in thread.relations:
        target = f"{number[relation.target[0]]}.{relation.target[1] + 1}"
        links[relation.source].append(
            {"target": target, "type": relation.type, "confidence": relation.confidence}
        )
    comments = [
        {
            "number": number[i],
            "parent": number.get(parents[i]),
            "comment": (comment := thread.comments[i]),
            "position": i,
            "stance": stances.get(i),
            "camp": camps.get(comment.author or "", "") if all(members) else "",
            "segments": _segments(comment),
            "links": [links[i, j] for j in range(len(comment.adus))],
            "weights": weights.get(i, [0.0] * len(comment.adus)),
            "source": number[sources[i]] if i in sources else None,
        }
        for i in order
    ]
    return Page.render(
        "thread.html",
        title=excerpt(summary["title"] or "", 160) or excerpt(f"Thread {thread.id}", 160),
        summary=summary,
        members=members,
        contested=contested and number[contested[0][0]],
        comments=comments,
        attended=encoder is not None,
        caution=caution,
        linked=linked,
    )


def _segments(comment: Comment) -> list[Segment]:
    """Where ADUs nest, the text shows the shortest."""
    quoted = [span for span, kind in markdown_lines(comment.text) if kind == "quote"]
    cuts = sorted(
        {
            0,
            len(comment.text),
            *(e for a in comment.adus for e in (a.start, a.end)),
            *(e for q in quoted for e in q),
        }
    )
    opening, closing, segments, active = defaultdict(list), defaultdict(list), [], set[int]()
    for j, adu in enumerate(comment.adus):
        opening[adu.start].append(j)
        closing[adu.end].append(j)
    quote_starts = {start for start, _ in quoted}
    for start, end in pairwise(cuts):
        active = active.union(opening[start]).difference(closing[start])
        inner = min(active, key=lambda j: comment.adus[j].end - comment.adus[j].start, default=None)
        segments.append(
            Segment(
                comment.text[start:end], inner, start in quote_starts, opening[start], closing[end]
            )
        )
    return segments


@torch.no_grad()
def _attention(
    data: HeteroData, encoder: DebateEncoder | None, parents: list[int]
) -> tuple[dict[int, list[float]], dict[int, int]]:
    """By comment: its ADUs' weights in its pool, and the ancestor that its vector draws on most."""
    weights: dict[int, Any] = defaultdict(list)
    sources: dict[int, int] = {}
    if encoder is None:
        return weights, sources
    encoding = encoder.cpu().eval().encode(data)
    for owner, weight in zip(encoding.owner.tolist(), encoding.adu_weights.tolist(), strict=True):
        weights[owner].append(weight)
    for index, row in enumerate(encoding.blocks.get("speaker_weights", torch.zeros(0)).tolist()):
        if (choice := row.index(max(row))) and row[choice] >= MAIN_SOURCE:
            above = index
            for _ in range(choice):
                above = parents[above]
            sources[index] = above if choice in STEPS_UP else 0
    return weights, sources
