"""Group unit vectors around typical ones, in time that grows with their number and not its square."""

import math

import numpy as np

from debategraph.evaluation.scores import Array

BLOCK = 1024  # vectors that are compared all with all
ROUNDS = 16


def typical_rows(
    vectors: Array, rows: Array, similarity: float, preference: Array | None = None
) -> Array:
    """For each of ``rows``, the row that leads its group; its cosine to it is at least ``similarity``.

    The vector with the most others near it takes them as its group, then the next of those left.
    ``preference``, ``[vectors]``, multiplies that number for each.
    Beyond one block this goes in rounds: leaders that random hyperplanes put in one block are
    grouped, and their followers go with them. Whoever ends too far from their leader stands alone.
    """
    rng = np.random.default_rng(0)
    weights = np.ones(len(rows)) if preference is None else preference[rows]
    leader = np.arange(len(rows))  # as a position in ``rows``
    for _ in range(ROUNDS):
        leaders, sizes = np.unique(leader, return_counts=True)
        merged_into = np.arange(len(rows))
        for block in _blocks(vectors, rows[leaders], rng):
            members = leaders[block]
            centres = _group_block(
                vectors[rows[members]], sizes[block], weights[members], similarity
            )
            merged_into[members] = members[centres]
        leader = merged_into[leader]
        if len(leaders) <= BLOCK:
            break
    near = cosines(vectors, rows, rows[leader]) >= similarity - 1e-5
    return np.where(near, rows[leader], rows)


def cosines(vectors: Array, rows: Array, others: Array) -> Array:
    """Of each of ``rows`` with its counterpart in ``others``."""
    pairs = zip(_chunks(rows), _chunks(others), strict=True)
    return np.concatenate([(vectors[a] * vectors[b]).sum(1) for a, b in pairs])


def _group_block(x: Array, sizes: Array, weights: Array, similarity: float) -> Array:
    """Each vector's leader. A vector stands for as many passages as ``sizes`` says."""
    cosine = x @ x.T
    near = cosine >= similarity - 1e-5
    leader = np.arange(len(x))
    free = near.sum(1) > 1
    candidates = np.flatnonzero(free)
    density = (cosine[candidates] * near[candidates]) @ sizes * weights[candidates]
    for centre in candidates[np.argsort(-density, kind="stable")]:
        if free[centre]:
            leader[near[centre] & free] = centre
            free &= ~near[centre]
    return leader


def _blocks(vectors: Array, rows: Array, rng: np.random.Generator) -> list[Array]:
    """Positions in ``rows``, sorted by their side of each hyperplane and cut into blocks."""
    if len(rows) <= BLOCK:
        return [np.arange(len(rows))]
    planes = math.ceil(math.log2(len(rows) / BLOCK)) + 2
    first, second = vectors[rng.choice(rows, (2, planes))]
    heights = np.concatenate([vectors[part] @ (first - second).T for part in _chunks(rows)])
    return _chunks(np.lexsort((heights > np.median(heights, axis=0)).T))


def _chunks(rows: Array) -> list[Array]:
    return np.array_split(rows, math.ceil(len(rows) / BLOCK) or 1)
