"""One thread: its reply tree, its camps, its ADUs and their relations, and the encoder's attention."""

from collections import Counter, defaultdict
from copy import copy
from functools import partial

import torch
from torch_geometric.data import HeteroData

from debategraph.analysis.accuracy import CAMPS_UNMEASURED, UNMEASURED
from debategraph.analysis.beliefs import Belief
from debategraph.analysis.reliable import least_confidences, likeliest_links, reliable_relations
from debategraph.analysis.replies import ReceivedRelations, passage
from debategraph.analysis.rows import ThreadRows
from debategraph.data.arrays import graph_thread
from debategraph.data.subtrees import depth_first
from debategraph.devices import best_device
from debategraph.models.encoder import DebateEncoder
from debategraph.report.page import Page
from debategraph.report.paragraphs import paragraphs
from debategraph.stances import NO_STANCE
from debategraph.text.turns import turns_of
from debategraph.threads import Place
from debategraph.wording import excerpt


def thread_page(
    data: HeteroData,
    encoder: DebateEncoder | None = None,
    caution: str = UNMEASURED,
    linked: bool = False,
    min_confidence: float | None = None,
    camp_caution: str = CAMPS_UNMEASURED,
    beliefs: list[Belief] | None = None,
) -> Page:
    """The page holds relations of any confidence, and marks those under the threshold as guesses.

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
    weights = _attention(data, encoder)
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
                "weights": weights.get(i, [0.0] * len(comment.adus)),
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


@torch.no_grad()
def _attention(data: HeteroData, encoder: DebateEncoder | None) -> dict[int, list[float]]:
    """By comment, its ADUs' weights in its pool; nothing unless that pool reaches its vector."""
    weights: dict[int, list[float]] = defaultdict(list)
    if encoder is None or not encoder.settings.adus:
        return weights
    device = best_device()
    encoding = encoder.to(device).eval().encode(copy(data).to(device), blocks=())
    for owner, weight in zip(encoding.owner.tolist(), encoding.adu_weights.tolist(), strict=True):
        weights[owner].append(weight)
    return weights
