"""One thread: its reply tree, its camps, its ADUs and their relations, and the encoder's attention."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch_geometric.data import HeteroData

from debategraph.analysis.methods import UNMEASURED
from debategraph.analysis.reliable import least_confidences
from debategraph.analysis.rows import ThreadRows
from debategraph.data.schema import graph_thread
from debategraph.data.subtrees import depth_first
from debategraph.models.encoder import DebateEncoder
from debategraph.report.page import Page
from debategraph.stances import NO_STANCE
from debategraph.text.turns import Turn, turns_of
from debategraph.wording import excerpt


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
    min_confidence: float | None = None,
) -> Page:
    """``caution`` says how far to trust the labels. A ``linked`` page leads back to its run's report."""
    own = ThreadRows(thread := graph_thread(data), min_confidence)
    parents, stances = thread.parents(), {reply.index: reply.stance for reply in own.replies}
    order = depth_first(parents)
    number = {index: shown for shown, index in enumerate(order, start=1)}
    weights, turns = _attention(data, encoder), turns_of(thread)
    summary, contested = next(own.threads()), own.answers.contested()
    camps = own.camps.towards_post()
    links = defaultdict(list)
    for relation in own.reliable:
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
            "camp": camps.get(comment.author or "", ""),
            "no_stance": NO_STANCE.get(own.no_stance.get(i, "")),
            "segments": _segments(turns[i]),
            "links": [links[i, j] for j in range(len(comment.adus))],
            "weights": weights.get(i, [0.0] * len(comment.adus)),
        }
        for i in order
    ]
    return Page.render(
        "thread.html",
        title=excerpt(summary["title"] or "", 160) or excerpt(f"Thread {thread.id}", 160),
        summary=summary,
        camps=own.camps,
        least=min(least_confidences(min_confidence)),
        contested=contested and number[contested[0][0]],
        comments=comments,
        attended=bool(weights),
        caution=caution,
        linked=linked,
    )


def _segments(turn: Turn) -> list[Segment]:
    """Where ADUs nest, the text shows the shortest."""
    comment, quoted = turn.comment, turn.quotes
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
def _attention(data: HeteroData, encoder: DebateEncoder | None) -> dict[int, list[float]]:
    """By comment, its ADUs' weights in its pool; nothing unless that pool reaches its vector."""
    weights: dict[int, list[float]] = defaultdict(list)
    if encoder is None or not encoder.settings.adus:
        return weights
    encoding = encoder.cpu().eval().encode(data)
    for owner, weight in zip(encoding.owner.tolist(), encoding.adu_weights.tolist(), strict=True):
        weights[owner].append(weight)
    return weights
