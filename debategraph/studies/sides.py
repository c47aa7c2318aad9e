"""A thread's two camps, from the signed network of who agrees and disagrees with whom.

The network's nodes are *voices*: each known author is one, and so is each comment with no known
author, since two people who both disagree with it are still on one side. Voice 0 wrote the post.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from debategraph.scores import Array
from debategraph.studies.replies import Reply
from debategraph.threads import Thread

# Half the log odds that a reply adds to its two authors sharing a side, if it disagrees, is neutral
# or agrees. Agreeing counts double: allies often correct each other, but opponents seldom concur.
EVIDENCE = (-0.4, 0.0, 0.8)
# The least side, relative to the post or else to one's network, that is put beside a name. On the
# threads that it was tuned on, four in five of those named for or against the post are right.
LEAST_SIDE = 0.2
MOST_NETWORKS_TRIED = 5
MOST_SWEEPS = 200
TOLERANCE = 1e-7
STRONGEST_TIE = 10
_SIGNS = {"disagree": -1, "neutral": 0, "agree": 1}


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
    """The sides of a thread's authors. Whoever no evidence ties to another has side 0."""
    voices: dict[str | int, int] = {}
    voice = [voices.setdefault(c.author or i, len(voices)) for i, c in enumerate(thread.comments)]
    authors = {name: number for name, number in voices.items() if isinstance(name, str)}
    ends = np.array([(voice[r.index], voice[r.parent]) for r in replies], int).reshape(-1, 2)
    probabilities = np.array([reply.probabilities for reply in replies]).reshape(-1, 3)

    pairs, ties = summed_ties(ends, probabilities @ EVIDENCE)
    network = _networks(pairs, ties, len(voices))
    side = expected_sides(pairs, ties, len(voices)).round(6)
    if side[0] < 0:
        side[network == network[0]] *= -1
    side += 0.0  # which turns -0.0 into 0.0

    # 1 where a reply joins two voices of one side, and -1 where they are opponents.
    expected_sign = np.sign(side[ends]).prod(1)
    sign = np.array([_SIGNS[reply.stance] for reply in replies], int)
    fits = sign * expected_sign > 0
    is_member, oriented = _camp_members(side, network, ends[fits], ends[fits & (sign < 0)])

    sides = {name: float(side[number]) for name, number in authors.items()}
    members = [name for name, number in authors.items() if is_member[number]]
    members.sort(key=lambda name: -abs(sides[name]))
    named = [m for m in members if sides[m] > 0], [m for m in members if sides[m] < 0]
    split = _split(sides, probabilities, expected_sign) if all(named) else 0.0
    numbers: dict[int, int] = {}  # from 1, in the order in which the networks first speak
    networks = {
        name: numbers.setdefault(network[number], len(numbers) + 1)
        for name, number in authors.items()
        if side[number]
    }
    return Camps(sides, networks, named, oriented, split)


def _camp_members(
    side: Array, network: Array, fitting: Array, disagreeing: Array
) -> tuple[Array, bool]:
    """A mask of the voices in the two camps, and whether those are for and against the post.

    ``fitting``, ``[replies, 2]``, are the voices of the replies that take a side and fit the sides,
    and ``disagreeing`` those of them that disagree. A member has given or received a fitting
    reply, and there are no camps unless two members disagree. If the camps around the post are not
    clear, those of the largest network that has any are taken.
    """
    takes_side = np.bincount(fitting.ravel(), minlength=len(side)) > 0
    is_member = takes_side & (network == network[0]) & (abs(side * side[0]) >= LEAST_SIDE)
    if is_member[disagreeing].all(1).any():
        return is_member, True
    sizes = np.bincount(network)
    divided = sorted(np.unique(network[disagreeing]), key=lambda number: -sizes[number])
    for number in divided[:MOST_NETWORKS_TRIED]:
        is_member = takes_side & (network == number) & (abs(side) >= LEAST_SIDE)
        if is_member[disagreeing].all(1).any():
            return is_member, False
    return np.zeros(len(side), bool), False


def _split(sides: dict[str, float], probabilities: Array, expected_sign: Array) -> float:
    """How well the replies fit the sides on average, times twice the share of the smaller side."""
    agreement = probabilities[:, 2] - probabilities[:, 0]
    fit = max(0, agreement @ expected_sign / len(agreement))
    positive = sum(side > 0 for side in sides.values())
    negative = sum(side < 0 for side in sides.values())
    return float(fit * 2 * min(positive, negative) / (positive + negative))


def _networks(pairs: Array, ties: Array, count: int) -> Array:
    """The connected component of each of ``count`` voices."""
    first, second = pairs[ties != 0].T
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def expected_sides(pairs: Array, ties: Array, count: int) -> Array:
    """:func:`propagate` with no fields, for ``count`` voices.

    In each connected component, the voice with the strongest ties is held at 1, since the two camps
    could otherwise swap.
    """
    strength = np.bincount(pairs.T.ravel(), np.tile(abs(ties), 2), count)
    strongest_first = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]
    network = _networks(pairs, ties, count)[strongest_first]
    fields = np.zeros(count)
    fields[strongest_first[np.unique(network, return_index=True)[1]]] = np.inf
    return np.tanh(propagate(pairs, ties, fields))


def propagate(pairs: Array, ties: Array, fields: Array) -> Array:
    """Half the log odds that each ``s[i]`` in {-1, 1} is 1, by belief propagation in an Ising model.

    That is ``P(s) ∝ exp(Σ fields[i] · s[i] + Σ ties · s[a] · s[b])``, over the ``pairs`` (a, b).
    """
    if not ties.any():
        return fields
    # Each pair passes a message both ways: the second half of these arrays reverses the first.
    source, target = np.concatenate([pairs, pairs[:, ::-1]]).T
    messages = np.zeros(len(source))
    for _ in range(MOST_SWEEPS):
        beliefs = fields + np.bincount(target, messages, len(fields))
        from_target = np.roll(messages, len(pairs))  # a voice is not told its own message back
        change = message(np.tile(ties, 2), beliefs[source] - from_target) - messages
        messages += change / 2  # whole steps can oscillate
        if abs(change).max() < TOLERANCE:
            break
    return beliefs


def message(tie: Array | float, belief: Array | float) -> Array:
    """What a voice's belief adds to that of another across a tie. All are half log odds."""
    return np.arctanh(np.tanh(np.clip(tie, -STRONGEST_TIE, STRONGEST_TIE)) * np.tanh(belief))


def summed_ties(ends: Array, evidence: Array) -> tuple[Array, Array]:
    """The replies between two voices, ``[replies, 2]``, in either direction add up to one tie."""
    pairs, pair_of_reply = np.unique(np.sort(ends, axis=1), axis=0, return_inverse=True)
    return pairs, np.bincount(pair_of_reply.ravel(), evidence)
