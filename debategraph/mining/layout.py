"""A comment's ADUs as a row of claims and premises, and the links that they could have."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from debategraph.mining.cues import PAIR_CUES, Floats, Pairs
from debategraph.threads import Comment

MAX_ADUS = 8  # of one sentence that can be linked; this keeps the candidates linear
ADU_CUES = 15
CANDIDATE_CUES = 2 * ADU_CUES + PAIR_CUES + 7

Integers = NDArray[np.int64]


@dataclass
class Candidates:
    """Pairs of ADUs, by their places in two layouts.

    Attributes:
        row: each one's pair of sentences; -1 if the two share a sentence.
        cues, source_cues: ``[pairs, CANDIDATE_CUES]`` and ``[sources, ADU_CUES]``.
    """

    source: Integers
    target: Integers
    row: Integers
    cues: Floats
    source_cues: Floats


class Layout:
    """``groups`` are the ADUs of each sentence, and ``claim`` the probability that each is a claim.

    ``given`` is true of ADUs that an annotator cut out, and false of those that a model found.
    """

    def __init__(
        self, comment: Comment, groups: dict[int, list[int]], claim: Sequence[float], given: bool
    ) -> None:
        found = [(s, number) for s in sorted(groups) for number in groups[s][:MAX_ADUS]]
        self.sentence = np.array([s for s, _ in found], np.int64)
        self.numbers, count = [number for _, number in found], len(found)
        own = [claim[number] for number in self.numbers]
        # How many claims to expect before each ADU, and the log-probability that there is none.
        self.claims = np.cumsum([0, *own])
        self.no_claim = np.log1p(-0.99 * np.array([0, *own])).cumsum()
        before, after = np.log1p([self.claims[:-1], self.claims[-1] - self.claims[1:]]).tolist()
        first, beside = np.exp(self.no_claim).tolist(), [0, *own, 0]
        rows = [
            (
                *(2 * own[i] - 1, own[i] * first[i], beside[i], beside[i + 2], before[i], after[i]),
                *(i == 0, i == count - 1, count**0.5 / 3, len(groups[s]) > 1),
                *(number == groups[s][0], number == groups[s][-1], given),
                comment.adus[number].end <= comment.title_length,
                min(comment.adus[number].end - comment.adus[number].start, 300) / 100,
            )
            for i, (s, number) in enumerate(found)
        ]
        self.cues = np.array(rows, np.float32).reshape(-1, ADU_CUES)

    def inner(self, pairs: Pairs) -> Candidates:
        """The ADUs of these pairs of the comment's own sentences, and those that share one."""
        own = np.unique(self.sentence)
        ends = (np.concatenate([end, own]) for end in (pairs.source, pairs.target))
        source, target, row = self._spread(self, *ends)
        source, target, row = (x[source != target] for x in (source, target, row))
        row[row >= len(pairs.source)] = -1
        step, low, high = (
            target - source,
            np.minimum(source, target) + 1,
            np.maximum(source, target),
        )
        between = [
            *(row < 0, step == -1, step == 1, step > 0, np.log(np.abs(step))),
            np.exp(self.no_claim[high] - self.no_claim[low]),
            np.log1p(self.claims[high] - self.claims[low]),
        ]
        return self._candidates(self, pairs, source, target, row, np.array(between).T)

    def inter(self, pairs: Pairs, parent: "Layout") -> Candidates:
        """The ADUs of these pairs of a sentence and one of the parent's."""
        source, target, row = self._spread(parent, pairs.source, pairs.target)
        return self._candidates(parent, pairs, source, target, row, np.zeros((len(row), 7)))

    def _spread(self, other: "Layout", source: Integers, target: Integers) -> list[Integers]:
        """Every pair of ADUs in each pair of sentences, and the number of that pair."""
        (a, a_end), (b, b_end) = (
            (side.sentence.searchsorted(at), side.sentence.searchsorted(at, side="right"))
            for side, at in ((self, source), (other, target))
        )
        sizes = (a_end - a) * (b_end - b)
        row = np.repeat(np.arange(len(sizes)), sizes)
        i, j = np.divmod(np.arange(len(row)) - (sizes.cumsum() - sizes)[row], (b_end - b)[row])
        return [a[row] + i, b[row] + j, row]

    def _candidates(
        self,
        other: "Layout",
        pairs: Pairs,
        source: Integers,
        target: Integers,
        row: Integers,
        between: NDArray,
    ) -> Candidates:
        known = np.concatenate([pairs.cues, np.zeros((1, PAIR_CUES), np.float32)])[row]
        parts = [self.cues[source], other.cues[target], known, between]
        return Candidates(source, target, row, np.hstack(parts, dtype=np.float32), self.cues)
