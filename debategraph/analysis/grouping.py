"""Group unit vectors around typical ones, in time that grows with their number and not its square."""

import math
from collections.abc import Iterator

import numpy as np

from debategraph.evaluation.probes import Array

BLOCK = 1024  # vectors that are compared all with all
ROUNDS = 16


def typical_rows(vectors: Array, rows: Array, similarity: float) -> Array:
    """For each of ``rows``, the row that leads its group; its cosine to it is at least ``similarity``.

    The vector with the most others near it takes them as its group, then the next of those left.
    Beyond one block this goes in rounds: leaders that random hyperplanes put in one block are
    grouped, and their followers go with them. Whoever ends too far from their leader stands alone.
    """
    leader, rng = np.arange(len(rows)), np.random.default_rng(0)
    for _ in range(ROUNDS):
        leaders, sizes = np.unique(leader, return_counts=True)
        new = np.arange(len(rows))
        for block in _blocks(vectors, rows[leaders], rng):
            own = leaders[block]
            new[own] = own[_stars(vectors[rows[own]], sizes[block], similarity)]
        leader = new[leader]
        if len(leaders) <= BLOCK:
            break
    near = cosines(vectors, rows, rows[leader]) >= similarity - 1e-5
    return np.where(near, rows[leader], rows)


def cosines(vectors: Array, rows: Array, others: Array) -> Array:
    pairs = zip(_chunks(rows), _chunks(others), strict=True)
    return np.concatenate([(vectors[a] * vectors[b]).sum(1) for a, b in pairs])


def _stars(x: Array, sizes: Array, similarity: float) -> Array:
    alike = x @ x.T
    near, leader = alike >= similarity - 1e-5, np.arange(len(x))
    free = near.sum(1) > 1
    crowded = np.flatnonzero(free)
    pull = (alike[crowded] * near[crowded]) @ sizes
    for centre in crowded[np.argsort(-pull, kind="stable")]:
        if free[centre]:
            leader[near[centre] & free] = centre
            free &= ~near[centre]
    return leader


def _blocks(vectors: Array, rows: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Positions in ``rows``, sorted by their side of each hyperplane and cut into blocks."""
    order = np.arange(len(rows))
    if len(rows) > BLOCK:
        ends = vectors[rng.choice(rows, (2, math.ceil(math.log2(len(rows) / BLOCK)) + 2))]
        heights = np.concatenate([vectors[part] @ (ends[0] - ends[1]).T for part in _chunks(rows)])
        order = np.lexsort((heights > np.median(heights, axis=0)).T)
    yield from _chunks(order)


def _chunks(rows: Array) -> list[Array]:
    return np.array_split(rows, math.ceil(len(rows) / BLOCK) or 1)
