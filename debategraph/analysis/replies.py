"""Who answers whom, and how: the stance of each reply, and the answers that each passage gets."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from debategraph.analysis.assertions import is_question, title_asserts
from debategraph.stances import reasons_for_no_stance
from debategraph.threads import STANCES, Place, Relation, RelationType, Stance, Thread


@dataclass(frozen=True, slots=True)
class Reply:
    """``index`` and ``parent`` are positions in the thread.

    ``chances`` are those of disagree, neutral and agree; a stance that came with none is certain.
    ``inferred`` says that the graph has no stance here, so that it was read from the relations.
    """

    index: int
    parent: int
    stance: Stance
    chances: tuple[float, ...]
    inferred: bool


def replies(thread: Thread) -> list[Reply]:
    """The comments with a stance towards their parent, without those that can have none.

    A reply that has none takes that of its relations to the parent, whichever type weighs more.
    With no such relation it is neutral, unless it was passed over where others were given a stance.
    """
    parents, withheld, found = thread.parents(), reasons_for_no_stance(thread), []
    leaning: dict[int, float] = defaultdict(float)
    for r in thread.relations:
        if r.target[0] == parents[r.source[0]]:
            leaning[r.source[0]] += r.confidence if r.type == "Support" else -r.confidence
    by_relations = not any(comment.stance for comment in thread.comments)
    for index, comment in enumerate(thread.comments):
        if not index or index in withheld:
            continue
        stance = comment.stance
        if not stance and (index in leaning or (by_relations and comment.annotated)):
            stance = STANCES[1 + (leaning[index] > 0) - (leaning[index] < 0)]
        if stance:
            chances = comment.stance_probabilities or [float(stance == s) for s in STANCES]
            found.append(Reply(index, parents[index], stance, tuple(chances), not comment.stance))
    return found


class Answers:
    """Those of ``relations`` that each passage receives from other comments, the surest first."""

    def __init__(self, thread: Thread, relations: Iterable[Relation]) -> None:
        self.thread = thread
        self._received: dict[tuple[Place, RelationType], list[Relation]] = {}
        self.by_comment = Counter[tuple[int, RelationType]]()
        for r in sorted(relations, key=lambda r: -r.confidence):
            if not r.is_inner:
                self._received.setdefault((r.target, r.type), []).append(r)
                self.by_comment[r.target[0], r.type] += 1

    def to(self, place: Place, kind: RelationType) -> list[Relation]:
        return self._received.get((place, kind), [])

    def repliers(self, place: Place, kind: RelationType) -> int:
        """How many comments those relations come from."""
        return len({r.source[0] for r in self.to(place, kind)})

    def heat(self, place: Place) -> tuple[int, float]:
        """One claim is more contested than another if more replies attack it, or else more surely."""
        return self.repliers(place, "Attack"), sum(r.confidence for r in self.to(place, "Attack"))

    def contested(self) -> list[Place]:
        """The claims that are attacked, the most contested first."""
        attacked = sorted(place for place, kind in self._received if kind == "Attack")
        claims = [place for place in attacked if is_claim(self.thread, place)]
        return sorted(claims, key=self.heat, reverse=True)


def is_claim(thread: Thread, place: Place) -> bool:
    """Whether the ADU is a claim that asserts something. Every title is a claim in the graph."""
    comment = thread.comments[place[0]]
    adu = comment.adus[place[1]]
    if adu.end <= comment.title_length:
        return adu.kind == "claim" and title_asserts(passage(thread, place))
    return adu.kind == "claim" and not is_question(passage(thread, place))


def passage(thread: Thread, place: Place) -> str:
    comment = thread.comments[place[0]]
    return comment.text[comment.adus[place[1]].start : comment.adus[place[1]].end]


def title(thread: Thread) -> str:
    """The post's title, or else its first line; empty if the dump lacks the post."""
    post = thread.comments[0]
    return post.text[: post.title_length] or post.text.strip().partition("\n")[0][:300]


def comment_ids(thread: Thread) -> list[str]:
    """Distinct within the thread: the post keeps its ``t3_`` where a comment has the same id."""
    post, *others = (comment.id for comment in thread.comments)
    return [f"t3_{post}" if post in others else post, *others]
