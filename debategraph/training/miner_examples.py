"""What annotated comments teach the reader, sentence by sentence."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from torch import Tensor

from debategraph.mining.units import by_sentence
from debategraph.seen import TrainingRecord
from debategraph.text.turns import Turn, turns_of
from debategraph.threads import RELATION_TYPES, STANCES, Place, Relation, Stance, Thread


@dataclass
class Lesson:
    """One comment's targets. What is None, or NaN in a tensor, is not known.

    Attributes:
        units: the ADUs of each sentence that has any.
        inner, inter: (sentence, sentence, type) in the comment; (sentence, the parent's sentence).
        within: (ADU, ADU, type), where the two share a sentence.
        links: (ADU, the place of its target).
        cuts: whether its ADUs tell where inside a sentence a unit starts and ends.
        meaning, scores: for each sentence, a teacher's vector and the info scores.
    """

    turn: Turn
    stance: int | None = None
    units: dict[int, list[int]] | None = None
    inner: set[tuple[int, int, int]] = field(default_factory=set)
    inter: set[tuple[int, int]] | None = None
    within: set[tuple[int, int, int]] = field(default_factory=set)
    cuts: bool = False
    meaning: Tensor | None = None
    scores: Tensor | None = None
    links: set[tuple[int, Place]] = field(default_factory=set)


def annotated_lessons(thread: Thread, cuts: bool = True) -> list[Lesson]:
    """Links that skip the parent are left out. A reply with no stance takes that of its links."""
    turns, outgoing = turns_of(thread), defaultdict[int, list[Relation]](list)
    groups = [by_sentence(turn.comment.adus, turn.sentences) for turn in turns]
    sentence = {(i, n): s for i, own in enumerate(groups) for s, adus in own.items() for n in adus}
    for relation in thread.relations:
        if relation.source in sentence and relation.target in sentence:
            outgoing[relation.source[0]].append(relation)
    lessons = []
    for turn, units in zip(turns, groups, strict=True):
        if not turn.comment.annotated:
            continue
        lesson, inter, types = Lesson(turn, units=units, cuts=cuts), set(), Counter[str]()
        for r in outgoing[turn.index]:
            s, t, kind = sentence[r.source], sentence[r.target], RELATION_TYPES.index(r.type)
            lesson.links.add((r.source[1], r.target))
            if r.is_inner and s == t:
                lesson.within.add((r.source[1], r.target[1], kind))
            elif r.is_inner:
                lesson.inner.add((s, t, kind))
            elif turn.parent and r.target[0] == turn.parent.index:
                inter.add((s, t))
                types[r.type] += 1
        if turn.parent and not turn.comment.blank:
            stance = turn.comment.stance or _prevailing(types, turn)
            lesson.stance = STANCES.index(stance) if stance else None
            lesson.inter = inter if inter or stance in ("disagree", "agree") else None
        lessons.append(lesson)
    return lessons


def _prevailing(types: Counter[str], turn: Turn) -> Stance | None:
    """No link means neutral only where there was something to link, at both ends."""
    if types:
        return "agree" if types["Support"] > types["Attack"] else "disagree"
    return "neutral" if turn.parent and turn.parent.comment.adus and turn.comment.adus else None


def stance_lessons(thread: Thread) -> list[Lesson]:
    """Of a thread whose replies have stances, and nothing else."""
    labelled = (turn for turn in turns_of(thread) if turn.parent and turn.comment.stance)
    return [Lesson(turn, STANCES.index(turn.comment.stance or "neutral")) for turn in labelled]


def lessons_record(lessons: Iterable[Lesson]) -> TrainingRecord:
    """The record of training or tuning on these."""
    by_thread: dict[int, tuple[Thread, list[int]]] = {}
    for turn in (lesson.turn for lesson in lessons):
        by_thread.setdefault(id(turn.thread), (turn.thread, []))[1].append(turn.index)
    return TrainingRecord.of_labels(by_thread.values())


def in_runs(lessons: Iterable[Lesson], characters: int) -> Iterator[list[Lesson]]:
    """Runs of one thread's lessons, so that a parent is mostly read once for all its replies."""
    run, size = list[Lesson](), 0
    for lesson in lessons:
        if run and (size >= characters or lesson.turn.thread is not run[0].turn.thread):
            yield run
            run, size = [], 0
        run.append(lesson)
        size += len(lesson.turn.comment.text)
    if run:
        yield run
