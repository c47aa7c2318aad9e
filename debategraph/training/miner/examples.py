"""What annotated comments teach the miner, sentence by sentence."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from torch import Tensor

from debategraph.mining.spans import by_sentence
from debategraph.seen import TrainingRecord
from debategraph.text.turns import Turn, turns_of
from debategraph.threads import RELATION_TYPES, STANCES, Place, Relation, Stance, Thread


@dataclass
class MinerExample:
    """One comment's targets. What is None, or NaN in a tensor, is not known.

    Attributes:
        units: the ADUs of each sentence that has any.
        inner, inter: (sentence, sentence, type) in the comment; (sentence, the parent's sentence).
        attacks: those of ``inter`` that are Attacks.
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
    attacks: set[tuple[int, int]] = field(default_factory=set)


def annotated_examples(thread: Thread, cuts: bool = True) -> list[MinerExample]:
    """An example of each annotated comment. ``cuts`` says that the ADUs have their true boundaries.

    Links that skip the parent are left out. A reply with no stance takes that of its links.
    """
    turns = turns_of(thread)
    units = [by_sentence(turn.comment.adus, turn.sentences) for turn in turns]
    sentence_of = {
        (index, adu): sentence
        for index, groups in enumerate(units)
        for sentence, adus in groups.items()
        for adu in adus
    }
    outgoing = defaultdict[int, list[Relation]](list)
    for relation in thread.relations:
        if relation.source in sentence_of and relation.target in sentence_of:
            outgoing[relation.source[0]].append(relation)
    examples = []
    for turn in (turn for turn in turns if turn.comment.annotated):
        example = MinerExample(turn, units=units[turn.index], cuts=cuts)
        inter, types = set(), Counter[str]()
        for relation in outgoing[turn.index]:
            source, target = sentence_of[relation.source], sentence_of[relation.target]
            kind = RELATION_TYPES.index(relation.type)
            example.links.add((relation.source[1], relation.target))
            if relation.is_inner and source == target:
                example.within.add((relation.source[1], relation.target[1], kind))
            elif relation.is_inner:
                example.inner.add((source, target, kind))
            elif turn.parent and relation.target[0] == turn.parent.index:
                inter.add((source, target))
                types[relation.type] += 1
                if relation.type == "Attack":
                    example.attacks.add((source, target))
        if turn.parent and not turn.comment.blank:
            stance = turn.comment.stance or _prevailing(types, turn)
            example.stance = STANCES.index(stance) if stance else None
            example.inter = inter if inter or stance in ("disagree", "agree") else None
        examples.append(example)
    return examples


def _prevailing(types: Counter[str], turn: Turn) -> Stance | None:
    """No link means neutral only where there was something to link, at both ends."""
    if types:
        return "agree" if types["Support"] > types["Attack"] else "disagree"
    return "neutral" if turn.parent and turn.parent.comment.adus and turn.comment.adus else None


def stance_examples(thread: Thread) -> list[MinerExample]:
    """Of a thread whose replies have stances, and nothing else."""
    labelled = (turn for turn in turns_of(thread) if turn.parent and turn.comment.stance)
    return [
        MinerExample(turn, STANCES.index(turn.comment.stance or "neutral")) for turn in labelled
    ]


def examples_record(examples: Iterable[MinerExample]) -> TrainingRecord:
    """The record of training or tuning on these."""
    by_thread: dict[int, tuple[Thread, list[int]]] = {}
    for turn in (example.turn for example in examples):
        by_thread.setdefault(id(turn.thread), (turn.thread, []))[1].append(turn.index)
    return TrainingRecord.of_labels(by_thread.values())


def in_runs(examples: Iterable[MinerExample], characters: int) -> Iterator[list[MinerExample]]:
    """Runs of one thread's examples, so that a parent is mostly read once for all its replies."""
    run, size = list[MinerExample](), 0
    for example in examples:
        if run and (size >= characters or example.turn.thread is not run[0].turn.thread):
            yield run
            run, size = [], 0
        run.append(example)
        size += len(example.turn.comment.text)
    if run:
        yield run
