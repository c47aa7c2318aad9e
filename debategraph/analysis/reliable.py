"""Which of a graph's relations are sure enough to be shown and counted as findings.

The graph keeps them all, as weights for encoders.
"""

from collections.abc import Container

from debategraph.analysis.settings import LEAST_INNER_CONFIDENCE, LEAST_INTER_CONFIDENCE
from debategraph.settings import check_threshold
from debategraph.stances import is_bot
from debategraph.text.quotations import copied_from_earlier, is_copy
from debategraph.threads import Place, Relation, Thread


def least_confidences(min_confidence: float | None) -> tuple[float, float]:
    """For a relation within a comment, and for one between two. None takes the defaults."""
    check_threshold(min_confidence)
    if min_confidence is None:
        return LEAST_INNER_CONFIDENCE, LEAST_INTER_CONFIDENCE
    return min_confidence, min_confidence


def quotations(thread: Thread) -> set[Place]:
    """The ADUs that repeat an earlier comment of any branch. The miner saw only the ancestors."""
    copied = copied_from_earlier(thread)
    places = set()
    for i, comment in enumerate(thread.comments):
        for j, adu in enumerate(comment.adus):
            if is_copy(comment.text, (adu.start, adu.end), copied[i]):
                places.add((i, j))
    return places


def rests_on_quotation(relation: Relation, quoted: set[Place]) -> bool:
    """Whether a mined relation has a ``quoted`` end. An annotator's, which is certain, may have one."""
    return relation.confidence != 1 and (relation.source in quoted or relation.target in quoted)


def reliable_relations(
    thread: Thread, quoted: set[Place], no_stance: Container[int], min_confidence: float | None
) -> list[Relation]:
    """The relations that are confident enough, and that join what people wrote themselves.

    A reply with ``no_stance``, such as one to oneself, neither attacks nor supports its parent.
    """
    least_inner, least_inter = least_confidences(min_confidence)
    parents = thread.parents()
    ignored = [comment.unreadable or is_bot(comment) for comment in thread.comments]

    def is_reliable(relation: Relation) -> bool:
        source, target = relation.source[0], relation.target[0]
        if relation.confidence < (least_inner if relation.is_inner else least_inter):
            return False
        if ignored[source] or (target == parents[source] and source in no_stance):
            return False
        return not rests_on_quotation(relation, quoted)

    return list(filter(is_reliable, thread.relations))
