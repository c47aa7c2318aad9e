"""A thread's two camps, from the signed network of who agrees and disagrees with whom."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from debategraph.analysis.replies import Reply
from debategraph.evaluation.probes import Array
from debategraph.threads import STANCES, Thread

# Half the log odds that a reply adds to its two authors sharing a side, if it disagrees, is neutral
# or agrees. Agreeing counts double: allies often correct each other, but opponents seldom concur.
EVIDENCE = (-0.4, 0.0, 0.8)
# The least side, relative to the post or else to one's network, that is put beside a name. On the
# threads that it was tuned on, four in five of those named for or against the post are right.
NAMED = 0.2
MOST_TRIED = 5  # networks, in search of one with camps
MOST_SWEEPS, SETTLED, STRONGEST = 200, 1e-7, 10


@dataclass
class Camps:
    """Who is on whose side in one thread.

    Attributes:
        sides: by author, from -1 to 1. Signs compare only within a network.
        networks: by author, the number of the network of replies that ties them to others, if any.
        named: two camps, each with its surest member first, without those of whom too little is known.
        oriented: whether the first of those is known to be the post's, and the second against it.
        split: from 0 to 1, how clearly there are two camps.
    """

    sides: dict[str, float]
    networks: dict[str, int]
    named: tuple[list[str], list[str]]
    oriented: bool
    split: float

    def towards_post(self) -> dict[str, str]:
        """``for`` or ``against``, for each author of whom that can be said."""
        if not self.oriented:
            return {}
        return dict.fromkeys(self.named[0], "for") | dict.fromkeys(self.named[1], "against")


def camps(thread: Thread, replies: Sequence[Reply]) -> Camps:
    """The sides of a thread's authors. Whoever no evidence ties to another has side 0.

    A comment with no known author is a voice of its own, though no participant: two people who both
    disagree with it are still on one side.
    """
    voices: dict[str | int, int] = {}
    voice = [voices.setdefault(c.author or i, len(voices)) for i, c in enumerate(thread.comments)]
    ends = np.array([sorted((voice[r.index], voice[r.parent])) for r in replies], int).reshape(
        -1, 2
    )
    chances = np.array([reply.chances for reply in replies]).reshape(-1, 3)
    pairs, pair = np.unique(ends, axis=0, return_inverse=True)
    ties = np.bincount(pair.ravel(), chances @ EVIDENCE)
    network = _networks(pairs[ties != 0], len(voices))
    side = expected_sides(pairs, ties, len(voices)).round(6)
    side[network == network[0]] *= np.sign(side[0]) or 1  # the post's voice is the first
    side += 0.0  # which turns -0.0 into 0.0

    people = {name: i for name, i in voices.items() if isinstance(name, str)}
    leanings = np.array([STANCES.index(reply.stance) - 1 for reply in replies], int)
    fitting = leanings * np.sign(side[ends]).prod(1) > 0
    named, oriented = _named(people, side, network, ends[fitting], leanings[fitting] < 0)
    sizes = [sum(side[i] * sign > 0 for i in people.values()) for sign in (1, -1)]
    fit = (chances[:, 2] - chances[:, 0]) @ np.sign(side[ends]).prod(1) / max(len(ends), 1)
    numbers: dict[int, int] = {}
    return Camps(
        {name: float(side[i]) for name, i in people.items()},
        {n: numbers.setdefault(network[i], len(numbers) + 1) for n, i in people.items() if side[i]},
        named,
        oriented,
        float(max(0, fit) * 2 * min(sizes) / max(sum(sizes), 1)) if all(named) else 0.0,
    )


def _named(
    people: dict[str, int], side: Array, network: Array, ends: Array, disagrees: Array
) -> tuple[tuple[list[str], list[str]], bool]:
    """The camps around the post if those are clear, or else those of the largest network that has any.

    ``ends`` are the voices of the replies that take a side and fit the camps. A camp's members
    have given or received one, and there are no camps unless two of their voices disagree.
    """
    around_post = side * side[0] * (network == network[0])
    divided = np.unique(network[ends[disagrees, 0]])
    largest_first = divided[np.argsort(-np.bincount(network)[divided], kind="stable")]
    takes_side = np.bincount(ends.ravel(), minlength=len(side)) > 0
    for value in [around_post, *(side * (network == n) for n in largest_first[:MOST_TRIED])]:
        sure = takes_side & (abs(value) >= NAMED)
        if (sure[ends].all(1) & disagrees).any():
            names = sorted(
                (n for n in people if sure[people[n]]), key=lambda n: -abs(side[people[n]])
            )
            first, second = ([n for n in names if side[people[n]] * sign > 0] for sign in (1, -1))
            return (first, second), value is around_post
    return ([], []), False


def _networks(pairs: Array, count: int) -> Array:
    """The connected component of each of ``count`` voices."""
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def expected_sides(pairs: Array, ties: Array, count: int) -> Array:
    """The mean of each ``s[i]`` in {-1, 1}, where ``P(s) ∝ exp(Σ ties · s[a] · s[b])`` over the pairs.

    That is an Ising model, solved by belief propagation. In each connected component, the voice with
    the strongest ties is held at 1, since the two camps could otherwise swap.
    """
    if not ties.any():
        return np.zeros(count)
    source, target = np.concatenate([pairs, pairs[:, ::-1]]).T
    passes = np.tanh(np.tile(ties.clip(-STRONGEST, STRONGEST), 2))
    strength = np.bincount(source, np.tile(abs(ties), 2), count)
    strongest_first = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]
    network = _networks(pairs[ties != 0], count)[strongest_first]
    anchors = strongest_first[np.unique(network, return_index=True)[1]]
    messages = np.zeros(len(source))
    for _ in range(MOST_SWEEPS):
        beliefs = np.bincount(target, messages, count)
        beliefs[anchors] = np.inf
        unechoed = beliefs[source] - np.roll(messages, len(pairs))
        change = np.arctanh(passes * np.tanh(unechoed)) - messages
        messages += change / 2  # whole steps can oscillate
        if abs(change).max() < SETTLED:
            break
    return np.tanh(beliefs)
