"""One thread: its reply tree, its camps, its ADUs and their relations, and the encoder's attention."""

from collections import Counter, defaultdict

import torch
from torch_geometric.data import HeteroData

from debategraph.analysis.accuracy import CAMPS_UNMEASURED, UNMEASURED
from debategraph.analysis.beliefs import beliefs
from debategraph.analysis.reliable import least_confidences
from debategraph.analysis.rows import ThreadRows
from debategraph.data.arrays import graph_thread
from debategraph.data.subtrees import depth_first
from debategraph.models.encoder import DebateEncoder
from debategraph.report.page import Page
from debategraph.report.paragraphs import paragraphs
from debategraph.stances import NO_STANCE
from debategraph.text.turns import turns_of
from debategraph.wording import excerpt


def thread_page(
    data: HeteroData,
    encoder: DebateEncoder | None = None,
    caution: str = UNMEASURED,
    linked: bool = False,
    min_confidence: float | None = None,
    camp_caution: str = CAMPS_UNMEASURED,
) -> Page:
    """The cautions say how far to trust the labels. A ``linked`` page leads back to its run's report."""
    thread = graph_thread(data)
    rows = ThreadRows(thread, min_confidence)
    parents = thread.parents()
    order = depth_first(parents)
    number = {position: shown for shown, position in enumerate(order, start=1)}
    stances = {reply.index: reply.stance for reply in rows.replies}
    camps = rows.camps.towards_post()
    weights = _attention(data, encoder)
    turns = turns_of(thread)
    links = defaultdict(list)
    for relation in rows.reliable:
        target = f"{number[relation.target[0]]}.{relation.target[1] + 1}"
        links[relation.source].append((relation, target))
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
                "links": [links[i, j] for j in range(len(comment.adus))],
                "weights": weights.get(i, [0.0] * len(comment.adus)),
            }
        )
    summary = next(rows.threads())
    contested = rows.received.contested()
    return Page.render(
        "thread.html",
        title=excerpt(summary["title"] or "", 160) or excerpt(f"Thread {thread.id}", 160),
        summary=summary,
        camps=rows.camps,
        beliefs=beliefs(rows),
        camp_caution=camp_caution,
        activity=activity,
        people={name: rank for rank, (name, _) in enumerate(activity, start=1)},
        least=min(least_confidences(min_confidence)),
        contested=contested[0] if contested else None,
        comments=comments,
        attended=bool(weights),
        caution=caution,
        linked=linked,
    )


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
