"""Between ADUs and sentences: which ADUs a sentence holds, and what the tagger makes of it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import log

import numpy as np
import torch
from torch import Tensor

from debategraph.mining.heads import Links, Tagger
from debategraph.mining.model import Pass
from debategraph.text.sentences import Span
from debategraph.threads import ADU, KINDS, Comment

MAX_RIVALS = 4  # on either side, among the ADUs of one sentence


def sentence_of(adu: ADU, sentences: Sequence[Span]) -> int:
    """The sentence that it overlaps most; -1 if it overlaps none."""
    first = bisect_right(sentences, adu.start, key=lambda span: span[1])
    last = bisect_left(sentences, adu.end, key=lambda span: span[0])
    return max(
        range(first, last),
        key=lambda i: min(adu.end, sentences[i][1]) - max(adu.start, sentences[i][0]),
        default=-1,
    )


def by_sentence(adus: Sequence[ADU], sentences: Sequence[Span]) -> dict[int, list[int]]:
    """The numbers of the ADUs in each sentence that has any, in the order of the text."""
    groups: dict[int, list[int]] = {}
    for number in sorted(range(len(adus)), key=lambda i: (adus[i].start, -adus[i].end)):
        groups.setdefault(sentence_of(adus[number], sentences), []).append(number)
    groups.pop(-1, None)
    return groups


def link_size(source: Comment, target: Comment) -> float:
    """How many ADUs a link had to choose among, as a logarithm. Long comments are linked worse."""
    return log(len(source.adus) * len(target.adus) / 25) / 2


def covering(clauses: Sequence[Span], adu: ADU) -> tuple[int, int]:
    """The half-open range of the clauses whose middle it holds."""
    middles = [(start + end) / 2 for start, end in clauses]
    return bisect_left(middles, adu.start), bisect_right(middles, adu.end)


@dataclass
class Tagged:
    """The clauses of some sentences, each named by (comment in the pass, sentence in it).

    Attributes:
        x, emissions: of all their clauses, end to end.
    """

    places: list[tuple[int, int]]
    clauses: list[list[Span]]
    x: Tensor
    emissions: Tensor

    @classmethod
    def of(
        cls, tagger: Tagger, seen: Pass, places: list[tuple[int, int]], claim: Tensor
    ) -> "Tagged":
        """``places`` are in order, and ``claim`` is the logit of that for all the pass's sentences."""
        clauses, cues = zip(*(seen.cues[i].clauses(s) for i, s in places), strict=True)
        spans: list[list[Span]] = [[] for _ in seen.turns]
        for (i, _), own in zip(places, clauses, strict=True):
            spans[i] += own
        first = [0, *accumulate(seen.sentences.counts)]
        x, emissions = tagger(
            seen.states.chunk(2, dim=1)[1].contiguous(),  # pooling a view is many times slower
            seen.token_spans(spans),
            torch.from_numpy(np.concatenate(cues)).to(claim),
            list(map(len, clauses)),
            claim[[first[i] + s for i, s in places]],
        )
        return cls(places, list(clauses), x, emissions)

    @property
    def counts(self) -> list[int]:
        return list(map(len, self.clauses))

    def links(
        self, tagger: Tagger, seen: Pass, groups: Sequence[dict[int, list[int]]]
    ) -> tuple[list[tuple[int, int, int]], Links] | None:
        """The pairs (comment, ADU, ADU) that share a sentence, and their scores, if there are any."""
        rows, pairs, ends = list[tuple[int, ...]](), [], []
        starts = accumulate(self.counts, initial=0)
        for (i, s), clauses, start in zip(self.places, self.clauses, starts, strict=False):
            if len(numbers := groups[i][s]) < 2:
                continue
            for a, source in enumerate(numbers):
                for b in range(max(a - MAX_RIVALS, 0), min(a + MAX_RIVALS + 1, len(numbers))):
                    if a != b:
                        pairs.append((i, source, numbers[b]))
                        ends.append((len(rows) + a, len(rows) + b))
            for adu in (seen.turns[i].comment.adus[number] for number in numbers):
                first, last = covering(clauses, adu)
                rows.append((start + first, start + last, KINDS.index(adu.kind), first > 0))
        if not pairs:
            return None
        adus, index = (torch.tensor(part, device=self.x.device) for part in (rows, ends))
        return pairs, tagger.links(self.x, adus, *index.T)
