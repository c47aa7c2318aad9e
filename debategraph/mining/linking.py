"""From the scores of pairs of sentences to the relations between ADUs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from debategraph.mining.cues import Pairs
from debategraph.mining.heads import Links
from debategraph.mining.layout import Candidates, Layout
from debategraph.threads import RELATION_TYPES, RelationType

# Chosen on validation threads.
LEAST_INNER, LEAST_WITHIN_SENTENCE, LEAST_FURTHER_INTER = 0.17, 0.6, 0.22
ATTACK_ODDS = 3.0  # inner Attacks are rare, so the likelier type alone would find next to none
# The weights of the text and of the layout. Kinds that are given say more than guessed ones.
FOUND_WEIGHTS, GIVEN_WEIGHTS = (0.7, 0.35), (0.2, 1.0)

Scored = tuple[Pairs, NDArray[np.float32]]  # with each pair's probabilities by type
Within = dict[tuple[int, int], NDArray]  # the same, for the ADUs that share a sentence
Link = tuple[int, int, RelationType, float]


@dataclass
class Choices:
    """The links that a comment's ADUs could have, with their probabilities by type."""

    own: Layout
    other: Layout
    candidates: Candidates
    p: NDArray

    @classmethod
    def inner(cls, own: Layout, scored: Scored, within: Within) -> "Choices":
        """An ADU that has no link inside its sentence takes its sentence's."""
        found = own.inner(scored[0])
        close, p = found.row < 0, np.zeros((len(found.row), len(RELATION_TYPES)))
        for k in np.flatnonzero(close):
            p[k] = within.get((own.numbers[found.source[k]], own.numbers[found.target[k]]), 0)
        free = 1 - np.bincount(found.source, p.sum(1))
        p[~close] = scored[1][found.row[~close]] * free[found.source[~close], None]
        p[~close] /= _sharing(own)[found.target[~close], None]
        return cls(own, own, found, p)

    @classmethod
    def inter(cls, own: Layout, scored: Scored, parent: Layout) -> "Choices":
        found = own.inter(scored[0], parent)
        return cls(own, parent, found, scored[1][found.row] / _sharing(parent)[found.target, None])

    def ranked(self) -> Iterator[tuple[int, int, NDArray, bool]]:
        """Likeliest first: source, target, probabilities, and whether the two share a sentence."""
        found = self.candidates
        for k in np.argsort(-self.p.sum(1), kind="stable"):
            ends = self.own.numbers[found.source[k]], self.other.numbers[found.target[k]]
            yield *ends, self.p[k], found.row[k] < 0


def weigh(
    linker: Callable[[list[Candidates]], Links], choices: Sequence[Choices], given: bool
) -> None:
    """Multiply what the text says of each link by what the kinds and places of the ADUs say."""
    if not choices:
        return
    by_text, by_layout = GIVEN_WEIGHTS if given else FOUND_WEIGHTS
    links = linker([own.candidates for own in choices])
    source, log_link, log_none = (
        x.cpu().numpy() for x in (links.source, links.log_link[:, 0], links.log_none)
    )
    by_type = np.concatenate([own.p for own in choices]).clip(1e-9)
    text = by_type.sum(1)
    none = (1 - np.bincount(source, text, len(log_none))).clip(1e-4)
    odds = (text / none[source]) ** by_text * np.exp(by_layout * (log_link - log_none[source]))
    by_type *= (odds / (1 + np.bincount(source, odds)[source]) / text)[:, None]
    ends = np.cumsum([len(own.p) for own in choices])
    for own, p in zip(choices, np.split(by_type, ends[:-1]), strict=True):
        own.p = p


def inner_links(choices: Choices) -> Iterator[Link]:
    """An ADU has at most one link in its comment, and those form no circle."""
    target_of = dict[int, int]()
    for source, target, p, close in choices.ranked():
        if p.sum() < LEAST_INNER:
            break
        end = target
        while end in target_of:
            end = target_of[end]
        if source in target_of or end == source or (close and p.sum() < LEAST_WITHIN_SENTENCE):
            continue
        target_of[source], kind = target, inner_type(p)
        yield source, target, kind, float(p[RELATION_TYPES.index(kind)])


def inter_links(choices: Choices, side: RelationType, sure: float) -> Iterator[Link]:
    """A reply that takes a side has its likeliest link. An ADU has at most one to the parent."""
    answered = set[int]()
    for source, target, p, _ in choices.ranked():
        if answered and p[0] < LEAST_FURTHER_INTER:
            break
        if source not in answered:
            answered.add(source)
            yield source, target, side, float(p[0] * sure)


def inner_type(probabilities: NDArray) -> RelationType:
    return "Attack" if ATTACK_ODDS * probabilities[0] > probabilities[1] else "Support"


def _sharing(layout: Layout) -> NDArray:
    """How many ADUs each one's sentence has."""
    return np.bincount(layout.sentence)[layout.sentence]
