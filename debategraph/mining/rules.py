"""A miner of sentences and cue words. It needs no model, and is the learned miner's baseline."""

import re

from debategraph.mining.quoting import quoted_targets, words
from debategraph.text.turns import Chunk, Turn
from debategraph.threads import ADU, Comment, Kind, Relation, RelationType

_PREMISE = re.compile(
    r"^\W*(because|since|for (example|instance)|after all|given|according to|if|when|e\.g)\b", re.I
)
_CLAIM = re.compile(
    r"\b(i (think|believe|feel|would say|(dis)?agree)|i don.t (think|believe|agree)|in my "
    r"(opinion|view)|imh?o|should(n.t)?|must|ought|therefore|thus|my point)\b|^\W*(so|yes|no)\b",
    re.I,
)
_CONTRAST = re.compile(r"^\W*(but|however|yet|on the other hand|that said|then again)\b", re.I)
_AGAINST = re.compile(
    r"\b(disagree|wrong|false|incorrect|nonsense|untrue|doubt|(not|n.t) (true|really|agree|think|"
    r"necessarily|the case|right))\b|^\W*(no|nope|nah|but|however|except|actually)\b",
    re.I,
)
_FOR = re.compile(
    r"\b(agreed?|exactly|true|thanks?|good (point|advice|idea)|fair|you.re right|makes sense)\b"
    r"|^\W*(yes|yeah|yep|yup|absolutely|indeed|same|this[.!])",
    re.I,
)
# Rules know no probabilities; these only rank a quote above a cue above a guess.
QUOTED, CUED, GUESSED = 0.9, 0.7, 0.5


class RuleMiner:
    """Each of the author's own sentences is an ADU.

    A premise supports the nearest claim before it, or attacks it after a "but". A reply's first
    ADU answers the parent's most similar one, and an ADU after a quote answers the quoted passage.
    """

    def annotate(self, chunk: Chunk) -> None:
        for turn in chunk.turns:
            text = turn.comment.text
            turn.comment.adus = [
                ADU(start, end, _kind(text[start:end], opens=not number))
                for number, (start, end) in enumerate(turn.sentences)
            ]
            turn.thread.relations += _inner(turn) + _inter(turn)


def _kind(sentence: str, opens: bool) -> Kind:
    if _PREMISE.search(sentence) and not opens:
        return "premise"
    return "claim" if opens or _CLAIM.search(sentence) else "premise"


def _texts(comment: Comment) -> list[str]:
    return [comment.text[adu.start : adu.end] for adu in comment.adus]


def _inner(turn: Turn) -> list[Relation]:
    relations, claim = [], 0
    for number, (adu, text) in enumerate(zip(turn.comment.adus, _texts(turn.comment), strict=True)):
        if adu.kind == "claim":
            claim = number
            continue
        kind: RelationType = "Attack" if _CONTRAST.search(text) else "Support"
        confidence = CUED if kind == "Attack" or _PREMISE.search(text) else GUESSED
        relations.append(Relation((turn.index, number), (turn.index, claim), kind, confidence))
    return relations


def _inter(turn: Turn) -> list[Relation]:
    if turn.parent is None or not turn.comment.adus or not turn.parent.comment.adus:
        return []
    texts, quoted = _texts(turn.comment), quoted_targets(turn.comment, turn.parent.comment)
    opening = words(texts[0])
    overlap = [
        len(opening & w) / (len(opening | w) or 1) for w in map(words, _texts(turn.parent.comment))
    ]
    relations = []
    for source, target in ({0: overlap.index(max(overlap))} | quoted).items():
        against, agrees = _AGAINST.search(texts[source]), _FOR.search(texts[source])
        # With no cue, people quote in order to object, and otherwise add to what was said.
        kind: RelationType = "Attack" if against or (source in quoted and not agrees) else "Support"
        confidence = QUOTED if source in quoted else CUED if against or agrees else GUESSED
        relations.append(
            Relation((turn.index, source), (turn.parent.index, target), kind, confidence)
        )
    return relations
