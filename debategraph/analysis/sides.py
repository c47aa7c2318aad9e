"""A thread's two camps, from the signed network of who agrees and disagrees with whom."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from debategraph.analysis.replies import Reply
from debategraph.evaluation.probes import Array
from debategraph.threads import Thread

# Half the log odds that a reply adds to its two authors sharing a side, if it disagrees, is neutral
# or agrees. Agreeing counts double: allies often correct each other, but opponents seldom concur.
EVIDENCE = (-0.4, 0.0, 0.8)
FAINT = 0.1
MOST_SWEEPS, SETTLED, STRONGEST = 200, 1e-7, 10


@dataclass
class Camps:
    """``sides``: by author, from -1 to 1. ``split``: from 0 to 1, how clearly there are two camps."""

    sides: dict[str, float]
    split: float

    def members(self, sign: int, least: float = 0) -> list[str]:
        """The post's camp (1) or the other (-1), the surest member first."""
        found = [author for author, side in self.sides.items() if side * sign > least]
        return sorted(found, key=lambda author: -abs(self.sides[author]))

    def likely(self) -> list[list[str]]:
        """Both camps, without those whose side is too faint to put beside their name."""
        return [self.members(sign, FAINT) for sign in (1, -1)]


def camps(thread: Thread, replies: Sequence[Reply]) -> Camps:
    """Positive sides are the post's camp. Whoever no evidence ties to the others has side 0.

    A comment with no known author is a voice of its own, though no participant: two people who both
    disagree with a deleted post are still on one side.
    """
    voices: dict[str | int, int] = {}
    own = [voices.setdefault(c.author or i, len(voices)) for i, c in enumerate(thread.comments)]
    between = [reply for reply in replies if own[reply.index] != own[reply.parent]]
    ends = np.array([sorted((own[r.index], own[r.parent])) for r in between], int).reshape(-1, 2)
    chances = np.array([reply.chances for reply in between]).reshape(-1, 3)
    pairs, pair = np.unique(ends, axis=0, return_inverse=True)
    side = expected_sides(pairs, np.bincount(pair.ravel(), chances @ EVIDENCE), len(voices))
    side = side.round(6) * (np.sign(side[0]) or 1) + 0.0  # which turns -0.0 into 0.0
    sides = {name: float(side[i]) for name, i in voices.items() if isinstance(name, str)}
    sizes = [sum(value * sign > 0 for value in sides.values()) for sign in (1, -1)]
    fit = (chances[:, 2] - chances[:, 0]) @ np.sign(side[ends]).prod(1) / max(len(ends), 1)
    return Camps(sides, max(0.0, float(fit)) * 2 * min(sizes) / max(sum(sizes), 1))


def expected_sides(pairs: Array, ties: Array, count: int) -> Array:
    """The mean of each ``s[i]`` in {-1, 1}, where ``P(s) ∝ exp(Σ ties · s[a] · s[b])`` over the pairs.

    That is an Ising model, solved by belief propagation. The voice with the strongest ties is held
    at 1, since the two camps could otherwise swap.
    """
    if not ties.any():
        return np.zeros(count)
    source, target = np.concatenate([pairs, pairs[:, ::-1]]).T
    passes = np.tanh(np.tile(ties.clip(-STRONGEST, STRONGEST), 2))
    anchor = np.bincount(source, np.tile(abs(ties), 2)).argmax()
    messages = np.zeros(len(source))
    for _ in range(MOST_SWEEPS):
        beliefs = np.bincount(target, messages, count)
        beliefs[anchor] = np.inf
        unechoed = beliefs[source] - np.roll(messages, len(pairs))
        change = np.arctanh(passes * np.tanh(unechoed)) - messages
        messages += change / 2  # whole steps can oscillate
        if abs(change).max() < SETTLED:
            break
    return np.tanh(beliefs)
