"""Which relations are sure enough to count as findings, and how often the miner is wrong, in words.

The graph keeps them all, as weights for encoders.
"""

import json
import re
from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from debategraph.data.store import GraphStore
from debategraph.mining.settings import ACCURATE_FOLDER, miner_folder
from debategraph.settings import check_threshold
from debategraph.stances import is_bot
from debategraph.studies.replies import Reply, passage
from debategraph.studies.settings import LEAST_INNER_CONFIDENCE, LEAST_INTER_CONFIDENCE
from debategraph.text.quotations import copied_from_earlier, is_copy, phrase_of
from debategraph.text.settings import BUNDLED_MINER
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


ACCURACY = {
    BUNDLED_MINER: miner_folder(BUNDLED_MINER) / "accuracy.json",
    "accurate": ACCURATE_FOLDER / "accuracy.json",
    "cascade": ACCURATE_FOLDER / "accuracy-cascade.json",
}
_WHOSE = "Stances, claims and relations are a model's labels, not a person's."
UNMEASURED: str = f"{_WHOSE} How often this miner is wrong was not measured."
_CAMPS = "Camps are estimated from who agrees and disagrees with whom, and are no record of anyone's views."
CAMPS_UNMEASURED: str = f"{_CAMPS} How often they are wrong with these stances was not measured."
WRONG_CAMP = 0.18  # with the bundled miner, on held-out threads (benchmarks.analysis --only named)


def camp_caution(graphs: GraphStore) -> str:
    """How often a person is put in the wrong camp, for where a page shows camps."""
    is_bundled = graphs.manifests[0]["settings"]["miner"] == BUNDLED_MINER
    if not (is_bundled and _measured(graphs)):
        return CAMPS_UNMEASURED
    return (
        f"{_CAMPS} On a debate forum, {WRONG_CAMP:.0%} of the people put with or against the post "
        "were in the wrong camp, going by crowd workers' labels."
    )


def caution(graphs: GraphStore, min_confidence: float | None = None) -> str:
    """Whose labels these are and how often they are wrong, for the top of a page."""
    if graphs.stance_tables:
        return (
            f"The stances came from {stance_source(graphs)}, and links between comments follow "
            "them. How often they are wrong was not measured."
        )
    if all(manifest["settings"]["miner"] == "gold" for manifest in graphs.manifests):
        return "These labels came with the input. Their accuracy was not measured."
    measured = _measured(graphs)
    if not measured:
        return UNMEASURED
    text = (
        f"{_WHOSE} On Reddit replies that it had not seen, it got the stance wrong "
        f"{1 - measured['stance_accuracy']:.0%} of the time, going by crowd workers' labels."
    )
    _, least = counted_from(graphs, min_confidence)
    links = _precision_and_recall(measured["inter_links"], least)
    if links:
        precision, recall = links
        text += (
            f" A link between two comments is counted from a confidence of {least:g}. Going by another "
            f"model's labels, {precision:.0%} of those are right, and they are {recall:.0%} of the "
            "links that there are."
        )
    _, stored = counted_from(graphs, 0)
    with_guesses = _precision_and_recall(measured["inter_links"], stored)
    if with_guesses and stored < least:
        text += f" Less sure links are guesses: with them, {with_guesses[0]:.0%} are right."
    return text


def accuracy_sentences(graphs: GraphStore, min_confidence: float | None = None) -> str:
    """The same for a methods paragraph."""
    measured = _measured(graphs)
    if not measured:
        return "The accuracy of these labels was not measured."
    least_inner, least_inter = counted_from(graphs, min_confidence)
    if graphs.stance_tables:  # which also change the links between comments
        return (
            "The accuracy of the stances and of the links between comments was not measured. On "
            "held-out threads labelled by a language model, the miner's F1 by sentence is "
            f"{measured['units_f1']:.2f} for units."
        ) + _links_sentence("within a comment", measured["inner_links"], least_inner)
    text = (
        "On held-out data the miner's stance has an accuracy of {stance_accuracy:.2f} and a macro-F1 "
        "of {stance_macro_f1:.2f} against the crowd's labels of DEBAGREEMENT (Pougué-Biyong et al. "
        "2021). By sentence, against threads labelled by a language model, its F1 is {units_f1:.2f} "
        "for units."
    ).format_map(measured)
    text += _links_sentence("within a comment", measured["inner_links"], least_inner)
    text += _links_sentence("between comments", measured["inter_links"], least_inter)
    return f"{text} Those figures are not of this corpus."


def stance_source(graphs: GraphStore) -> str:
    """Words for the tables that gave the stances, such as "a table (fingerprint 1f0c9a)"."""
    marks = list(dict.fromkeys(table["fingerprint"] for table in graphs.stance_tables))
    if len(marks) == 1:
        source = f"a table (fingerprint {marks[0]})"
    else:
        source = f"{len(marks)} tables (fingerprints {', '.join(marks)})"
    if all("stances" in manifest for manifest in graphs.manifests):
        return source
    return f"{source} in some threads and from the miner in the others"


def counted_from(graphs: GraphStore, min_confidence: float | None) -> tuple[float, float]:
    """The :func:`least_confidences` of the analysis, or the build's threshold if that is higher."""
    built = max(manifest["settings"]["threshold"] or 0 for manifest in graphs.manifests)
    inner, inter = least_confidences(min_confidence)
    return max(inner, built), max(inter, built)


def _measured(graphs: GraphStore) -> dict[str, Any] | None:
    """A bundled miner's measured accuracy, if those very weights mined all of these graphs."""
    names = {manifest["settings"]["miner"] for manifest in graphs.manifests}
    if len(names) > 1 or not names <= ACCURACY.keys():
        return None
    measured = json.loads(ACCURACY[names.pop()].read_bytes())
    marks = (manifest["miner"] for manifest in graphs.manifests)
    return measured if all(mark.startswith(measured["fingerprint"]) for mark in marks) else None


def _links_sentence(where: str, curve: dict[str, list[float]], least: float) -> str:
    links = _precision_and_recall(curve, least)
    if not links:
        return f" Too few of its links {where} reach {least:g} to measure them."
    precision, recall = links
    return (
        f" Its links {where}, from a confidence of {least:g}, have a precision of {precision:.2f} "
        f"and a recall of {recall:.2f}."
    )


def _precision_and_recall(
    curve: dict[str, list[float]], least: float
) -> tuple[float, float] | None:
    """Of the links from this confidence on, between the measured points; None beyond the last."""
    if least > curve["confidence"][-1]:
        return None
    precision = np.interp(least, curve["confidence"], curve["precision"])
    recall = np.interp(least, curve["confidence"], curve["recall"])
    return float(precision), float(recall)
