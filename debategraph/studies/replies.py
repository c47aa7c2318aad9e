"""Who answers whom, and how: the stance of each reply, and the relations that each ADU receives."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass

from debategraph.stances import reasons_for_no_stance
from debategraph.studies.assertions import has_content, title_asserts
from debategraph.threads import STANCES, Place, Relation, RelationType, Stance, Thread


@dataclass(frozen=True, slots=True)
class Reply:
    """A comment with a stance towards its parent.

    Attributes:
        index, parent: their positions in the thread.
        probabilities: of disagree, neutral and agree. A stance that came with none is certain.
        inferred: whether the stance was read from the relations, since the graph has none here.
    """

    index: int
    parent: int
    stance: Stance
    probabilities: tuple[float, ...]
    inferred: bool


def replies(thread: Thread, no_stance: Container[int] | None = None) -> list[Reply]:
    """The comments with a stance towards their parent, without those that can have none.

    A reply that was given none takes that of its relations to the parent, whichever type weighs
    more. With no such relation it is neutral, unless it was passed over where others were given a
    stance. ``no_stance`` is the thread's :func:`reasons_for_no_stance`, if the caller has them.
    """
    if no_stance is None:
        no_stance = reasons_for_no_stance(thread)
    parents = thread.parents()
    support: dict[int, float] = defaultdict(float)  # for the parent, less the attacks on it
    for relation in thread.relations:
        source, target = relation.source[0], relation.target[0]
        if target == parents[source]:
            sign = 1 if relation.type == "Support" else -1
            support[source] += sign * relation.confidence
    has_stances = any(comment.stance for comment in thread.comments)
    result = []
    for index, comment in enumerate(thread.comments[1:], start=1):
        if index in no_stance:
            continue
        if comment.stance:
            stance = comment.stance
        elif index in support or (not has_stances and comment.annotated):
            stance = _stance_of(support[index])
        else:
            continue
        probabilities = comment.stance_probabilities or tuple(float(stance == s) for s in STANCES)
        result.append(Reply(index, parents[index], stance, probabilities, not comment.stance))
    return result


def _stance_of(support: float) -> Stance:
    if support == 0:
        return "neutral"
    return "agree" if support > 0 else "disagree"


class ReceivedRelations:
    """Those of ``relations`` that each ADU receives from other comments.

    Attributes:
        by_comment: how many there are, by a comment's position and the relation's type.
    """

    def __init__(self, thread: Thread, relations: Iterable[Relation]) -> None:
        self.thread = thread
        self.by_comment = Counter[tuple[int, RelationType]]()
        self._by_adu: dict[tuple[Place, RelationType], list[Relation]] = {}
        for relation in sorted(relations, key=lambda relation: -relation.confidence):
            if not relation.is_inner:
                self._by_adu.setdefault((relation.target, relation.type), []).append(relation)
                self.by_comment[relation.target[0], relation.type] += 1

    def to(self, place: Place, kind: RelationType) -> list[Relation]:
        """The relations of one type that reach an ADU, the surest first."""
        return self._by_adu.get((place, kind), [])

    def repliers(self, place: Place, kind: RelationType) -> int:
        """How many comments those relations come from."""
        return len({relation.source[0] for relation in self.to(place, kind)})

    def heat(self, place: Place) -> tuple[int, float]:
        """One claim is more contested than another if more replies attack it, or else more surely."""
        return self.repliers(place, "Attack"), sum(r.confidence for r in self.to(place, "Attack"))

    def contested(self) -> list[Place]:
        """The claims that are attacked, the most contested first."""
        attacked = sorted(place for place, kind in self._by_adu if kind == "Attack")
        claims = [place for place in attacked if is_claim_with_content(self.thread, place)]
        return sorted(claims, key=self.heat, reverse=True)


def is_claim_with_content(thread: Thread, place: Place) -> bool:
    """Whether the ADU states something about a subject. Every title is a claim in the graph."""
    comment = thread.comments[place[0]]
    adu = comment.adus[place[1]]
    if adu.kind != "claim":
        return False
    text = passage(thread, place)
    if adu.end <= comment.title_length and not title_asserts(text):
        return False
    return has_content(text)


def passage(thread: Thread, place: Place) -> str:
    """The text of an ADU."""
    comment = thread.comments[place[0]]
    adu = comment.adus[place[1]]
    return comment.text[adu.start : adu.end]


def adu_places(thread: Thread) -> list[Place]:
    """All the ADUs of a thread, in the order of the graph's nodes."""
    return [(i, j) for i, comment in enumerate(thread.comments) for j in range(len(comment.adus))]


def title(thread: Thread) -> str:
    """The post's title, or else its first line; empty if the dump lacks the post."""
    post = thread.comments[0]
    return post.text[: post.title_length] or post.text.strip().partition("\n")[0][:300]
