"""A miner of sentences and cue words. It needs no model, and is the learned miner's baseline."""

import re
from bisect import bisect_left
from dataclasses import dataclass

from debategraph.text.languages import ENGLISH
from debategraph.text.quotations import phrase_of
from debategraph.text.turns import Chunk, Turn
from debategraph.threads import ADU, Comment, Kind, Place, Relation, RelationType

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
LEAST_QUOTED = 0.7  # of the words of a quotation or of a passage, whichever is shorter


@dataclass
class RuleMiner:
    """Each of the author's own sentences is an ADU.

    A premise supports the nearest claim before it, or attacks it after a "but". A reply's first
    ADU answers the parent's most similar one, and an ADU after a quote answers the quoted passage.
    """

    threshold: float = 0.0
    languages = ENGLISH

    def annotate(self, chunk: Chunk) -> None:
        for turn in chunk.turns:
            text = turn.comment.text
            turn.comment.adus = [
                ADU(start, end, _kind(text[start:end], opens=not number))
                for number, (start, end) in enumerate(turn.sentences)
            ]
            self._link(turn)

    def link(self, chunk: Chunk) -> dict[tuple[Place, Place], RelationType]:
        """Link the ADUs that the comments already have. Returns the type of every candidate."""
        types: dict[tuple[Place, Place], RelationType] = {}
        for turn in chunk.turns:
            self._link(turn)
            for i, text in enumerate(_texts(turn.comment)):
                targets = range(len(turn.comment.adus))
                types |= {((turn.index, i), (turn.index, j)): _inner_type(text) for j in targets}
                if turn.parent:
                    kind, targets = (
                        _inter_type(text, quoting=False),
                        range(len(turn.parent.comment.adus)),
                    )
                    types |= {((turn.index, i), (turn.parent.index, j)): kind for j in targets}
            types |= {(r.source, r.target): r.type for r in _inter(turn)}
        return types

    def _link(self, turn: Turn) -> None:
        relations = _inner(turn) + _inter(turn)
        turn.thread.relations += [r for r in relations if r.confidence >= self.threshold]


def words(text: str) -> set[str]:
    """The distinct words of a text."""
    return set(phrase_of(text))


def quoted_targets(turn: Turn) -> dict[int, int]:
    """For the first ADU after each quotation, the parent's ADU that the quotation repeats."""
    if not (turn.parent and turn.quotes):
        return {}
    passages = list(map(words, _texts(turn.parent.comment)))
    starts = [adu.start for adu in turn.comment.adus]
    targets: dict[int, int] = {}
    most_shared: dict[int, int] = {}
    for start, end in turn.quotes:
        source, quote = bisect_left(starts, end), words(turn.comment.text[start:end])
        for target, passage in enumerate(passages):
            shared = len(quote & passage)
            alike = shared >= LEAST_QUOTED * min(len(quote), len(passage))
            if source < len(starts) and alike and shared > most_shared.get(source, 0):
                targets[source], most_shared[source] = target, shared
    return targets


def _inner_type(text: str) -> RelationType:
    return "Attack" if _CONTRAST.search(text) else "Support"


def _inter_type(text: str, quoting: bool) -> RelationType:
    """With no cue, people quote in order to object, and otherwise add to what was said."""
    return "Attack" if _AGAINST.search(text) or (quoting and not _FOR.search(text)) else "Support"


def _kind(sentence: str, opens: bool) -> Kind:
    if _PREMISE.search(sentence) and not opens:
        return "premise"
    return "claim" if opens or _CLAIM.search(sentence) else "premise"


def _texts(comment: Comment) -> list[str]:
    return [comment.text[adu.start : adu.end] for adu in comment.adus]


def _inner(turn: Turn) -> list[Relation]:
    relations, claim = [], 0
    for number, (adu, text) in enumerate(zip(turn.comment.adus, _texts(turn.comment), strict=True)):
        if adu.kind == "claim" or not number:
            claim = number
            continue
        kind = _inner_type(text)
        confidence = CUED if kind == "Attack" or _PREMISE.search(text) else GUESSED
        relations.append(Relation((turn.index, number), (turn.index, claim), kind, confidence))
    return relations


def _inter(turn: Turn) -> list[Relation]:
    if not (turn.parent and turn.can_take_side and turn.comment.adus and turn.parent.comment.adus):
        return []
    texts, quoted = _texts(turn.comment), quoted_targets(turn)
    opening = words(texts[0])
    overlap = [
        len(opening & w) / (len(opening | w) or 1) for w in map(words, _texts(turn.parent.comment))
    ]
    relations = []
    for source, target in ({0: overlap.index(max(overlap))} | quoted).items():
        kind = _inter_type(texts[source], source in quoted)
        cued = _AGAINST.search(texts[source]) or _FOR.search(texts[source])
        confidence = QUOTED if source in quoted else CUED if cued else GUESSED
        relations.append(
            Relation((turn.index, source), (turn.parent.index, target), kind, confidence)
        )
    return relations
