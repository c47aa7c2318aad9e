"""Which of a graph's relations are sure enough to be shown and counted as findings.

The graph keeps them all, as weights for encoders.
"""

import re
from collections.abc import Container, Iterable

from debategraph.analysis.replies import Reply, passage
from debategraph.analysis.settings import LEAST_INNER_CONFIDENCE, LEAST_INTER_CONFIDENCE
from debategraph.settings import check_threshold
from debategraph.stances import is_bot
from debategraph.text.quotations import copied_from_earlier, is_copy, phrase_of
from debategraph.threads import Place, Relation, Thread

# Patterns for a passage's words, in lower case and with a space after each.
_LEAD_IN = r"(?:(?:yes|yeah|yep|ok|okay|oh|ah|well|and|again|hmm|lol|wow) ){0,3}"
_DEGREE = r"(?:(?:(?!hardly|scarcely|barely|rarely)\w+ly|so|very|quite|all|also|do|100) ){0,3}"
_CONCURS = re.compile(  # whatever follows
    rf"{_LEAD_IN}{_DEGREE}(?:agreed|(?:this |that )?(?:i|we) (?:think i |have to |tend to |must |can )?"
    rf"{_DEGREE}(?:agree|concur)|(?:i )?could(?:n't| not) agree more|i (?:second|stand corrected)"
    rf"|(?:i think )?(?:you're|youre|you are) {_DEGREE}(?:right|correct)|well (?:said|put)"
    rf"|(?:(?:that's|that is|this is|you make|you have) )?(?:an? )?{_DEGREE}"
    r"(?:good|great|fair|excellent|valid) (?:points?|post)|fair enough|point taken) "
)
_ASSENTS = re.compile(  # if nothing else follows: "Yes they have." contradicts
    rf"{_LEAD_IN}(?:(?:that's|that is|this is|it's|it is|that) )?(?:{_DEGREE}"
    r"(?:yes|yeah|yep|yup|ok|okay|agree|true|right|correct|fair|indeed|exactly|precisely|absolutely"
    r"|definitely|amen|ditto|seconded|spot on|me too|same here|hear hear|makes sense|my point"
    r"|thanks|thank you) ){1,4}"
)
_OBJECTS = re.compile(
    r"\b(?:but|however|though|although|yet|except|unless|if|only|just not|disagree|yeah right)\b"
)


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


def only_agrees(text: str) -> bool:
    """Whether a passage assents or concedes, as "Agreed." does, and raises no objection."""
    words = "".join(f"{word} " for word in phrase_of(text))
    if "?" in text or _OBJECTS.search(words):
        return False
    return bool(_CONCURS.match(words) or _ASSENTS.fullmatch(words))


def attacks_by_agreeing(thread: Thread, relation: Relation) -> bool:
    """Whether it is a mined attack from a passage that :func:`only_agrees`.

    The miner types a link by the stance of its whole reply, which may concede before it objects.
    """
    is_mined_attack = relation.type == "Attack" and relation.confidence != 1
    return is_mined_attack and only_agrees(passage(thread, relation.source))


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
        return not (rests_on_quotation(relation, quoted) or attacks_by_agreeing(thread, relation))

    return list(filter(is_reliable, thread.relations))


def likeliest_links(relations: Iterable[Relation], replies: Iterable[Reply]) -> dict[int, Relation]:
    """By a reply's position, its surest relation to its parent that is of the type of its stance."""
    types = {"disagree": "Attack", "agree": "Support"}
    wanted = {reply.index: (reply.parent, types.get(reply.stance)) for reply in replies}
    likeliest: dict[int, Relation] = {}
    for relation in sorted(relations, key=lambda relation: -relation.confidence):
        if wanted.get(relation.source[0]) == (relation.target[0], relation.type):
            likeliest.setdefault(relation.source[0], relation)
    return likeliest
