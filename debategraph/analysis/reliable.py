"""Which of a graph's relations are sure enough to be shown and counted as findings.

The graph keeps them all, as weights for encoders.
"""

from debategraph.analysis.settings import LEAST_INNER_CONFIDENCE, LEAST_INTER_CONFIDENCE
from debategraph.settings import check_threshold
from debategraph.stances import is_bot, reasons_for_no_stance
from debategraph.text.quotations import copied_from_earlier, is_copy
from debategraph.threads import Place, Relation, Thread


def least_confidences(min_confidence: float | None) -> tuple[float, float]:
    """For a relation within a comment, and for one between two. None takes the defaults."""
    check_threshold(min_confidence)
    if min_confidence is None:
        return LEAST_INNER_CONFIDENCE, LEAST_INTER_CONFIDENCE
    return min_confidence, min_confidence


def quotations(thread: Thread) -> set[Place]:
    """The ADUs that repeat an earlier comment, which the miner knows only of its ancestors."""
    passages = zip(thread.comments, copied_from_earlier(thread), strict=True)
    return {
        (i, j)
        for i, (comment, copied) in enumerate(passages)
        for j, adu in enumerate(comment.adus)
        if is_copy(comment.text, (adu.start, adu.end), copied)
    }


def reliable_relations(
    thread: Thread, quoted: set[Place], min_confidence: float | None = None
) -> list[Relation]:
    """Those that are confident enough, and that join what people wrote themselves.

    A reply that can have no stance, such as one to oneself, neither attacks nor supports its parent.
    ``quoted`` are the thread's :func:`quotations`; an annotator's relation may end in one.
    """
    least_inner, least_inter = least_confidences(min_confidence)
    parents, withheld = thread.parents(), reasons_for_no_stance(thread)
    ignored = [comment.unreadable or is_bot(comment) for comment in thread.comments]

    def is_reliable(relation: Relation) -> bool:
        source, target = relation.source[0], relation.target[0]
        if relation.confidence < (least_inner if relation.is_inner else least_inter):
            return False
        if ignored[source] or (target == parents[source] and source in withheld):
            return False
        return relation.confidence == 1 or quoted.isdisjoint((relation.source, relation.target))

    return list(filter(is_reliable, thread.relations))
