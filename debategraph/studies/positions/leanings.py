"""Where people stand on a proposition, from what they say and with whom they agree and disagree.

Evidence is counted in half log odds of being for it. A position is the tanh of that, so it lies
between -1 and 1, and ``(1 + position) / 2`` is a probability.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from debategraph.studies.positions.remarks import Remark
from debategraph.studies.sides import EVIDENCE, message, propagate, summed_ties

# These were chosen on topics that the model was not trained on (benchmarks.positions).
WORDS_WEIGHT = 0.9
TIES_WEIGHT = 0.6
LEAST_POSITION = 0.2
LEAST_MOVE = 1.0  # of the evidence before a turning point, and of that after it
Voice = str | Remark  # a known author, or a comment with none


@dataclass
class Words:
    """The evidence of someone's own comments."""

    total: float = 0.0
    count: int = 0

    def add(self, remark: Remark) -> None:
        if not remark.not_read:
            # Of those who say neither, half are for it.
            self.total += math.atanh(np.clip(remark.lean, -0.98, 0.98))
            self.count += 1

    @property
    def evidence(self) -> float:
        """The model errs alike on one person's comments, so four count as two."""
        return WORDS_WEIGHT * self.total / math.sqrt(self.count or 1)


def position(evidence: float) -> float | None:
    """From -1 to 1, or None where the evidence is too weak to name a side."""
    value = round(math.tanh(evidence), 6)
    return value if abs(value) >= LEAST_POSITION else None


def tie(remark: Remark) -> float:
    """That a reply's author is on its parent's side. A quarrel about something else says nothing.

    One of the two must speak of the subject, and the other too unless it was posted in a debate on it.
    """
    if not (remark.reply and remark.parent):
        return 0.0
    ends = (remark, remark.parent)
    speaks = any(end.sentences for end in ends)
    if not (speaks and all(not end.not_read or end.relevance.thread > 0 for end in ends)):
        return 0.0
    return TIES_WEIGHT * float(np.dot(remark.reply.probabilities, EVIDENCE))


def thread_evidence(remarks: Sequence[Remark]) -> dict[str, float]:
    """For each known author of a thread, from all of it."""
    words: dict[Voice, Words] = defaultdict(Words)
    for remark in remarks:
        words[_voice(remark)].add(remark)
    number = {voice: i for i, voice in enumerate(words)}
    replies = [(r, r.parent) for r in remarks if r.parent]
    ends = np.array([[number[_voice(end)] for end in pair] for pair in replies], int).reshape(-1, 2)
    pairs, ties = summed_ties(ends, np.array([tie(reply) for reply, _ in replies]))
    beliefs = propagate(pairs, ties, np.array([words[voice].evidence for voice in number]))
    return {voice: float(beliefs[i]) for voice, i in number.items() if isinstance(voice, str)}


def evidence_so_far(remarks: Sequence[Remark]) -> Iterator[float]:
    """For each remark, that of its author from it and from what was posted before it.

    It is one sweep of belief propagation in the order of time, so its cost is linear.
    """
    words: dict[Voice, Words] = defaultdict(Words)
    ties: dict[frozenset[Voice], float] = defaultdict(float)
    told: dict[tuple[Voice, Voice], float] = defaultdict(float)  # by the first to the second
    heard: dict[Voice, float] = defaultdict(float)  # the sum of that
    for remark in remarks:
        speaker = _voice(remark)
        words[speaker].add(remark)
        if remark.parent:
            answered = _voice(remark.parent)
            pair = frozenset((speaker, answered))
            ties[pair] += tie(remark)
            for source, target in ((answered, speaker), (speaker, answered)):
                belief = words[source].evidence + heard[source] - told[target, source]
                new = float(message(ties[pair], belief))
                heard[target] += new - told[source, target]
                told[source, target] = new
        yield words[speaker].evidence + heard[speaker]


def turning_point(written: Sequence[Remark]) -> int | None:
    """The place among one author's remarks from which on their words clearly take the other side."""
    before, whole = Words(), Words()
    for remark in written:
        whole.add(remark)
    best, clearest = None, LEAST_MOVE
    for place, remark in enumerate(written):
        after = Words(whole.total - before.total, whole.count - before.count)
        clarity = min(abs(before.evidence), abs(after.evidence))
        if not remark.not_read and before.total * after.total < 0 and clarity > clearest:
            best, clearest = place, clarity
        before.add(remark)
    return best


def pooled(evidence: Sequence[float]) -> float:
    """Of one author, from that of several threads, which are no more independent than comments are."""
    known = [value for value in evidence if value]
    return sum(known) / math.sqrt(len(known) or 1)


def _voice(remark: Remark) -> Voice:
    return remark.author or remark
