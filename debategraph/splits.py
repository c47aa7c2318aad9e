"""Splits that depend on names and a seed alone, not on the order or the machine."""

import hashlib
from collections.abc import Sequence
from itertools import accumulate, pairwise

from debategraph.errors import DebateGraphError


def split_by_hash(names: Sequence[str], shares: Sequence[float], seed: int = 0) -> list[list[int]]:
    """Positions in ``names`` for each share of the distinct names. Equal names stay together."""
    if min(shares, default=-1) < 0 or abs(sum(shares) - 1) > 1e-6:
        raise DebateGraphError(f"the shares of a split must add up to 1, not {list(shares)}")
    order = sorted(set(names), key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())
    cuts = [0, *(round(total * len(order)) for total in accumulate(shares))]
    parts = [set(order[start:end]) for start, end in pairwise(cuts)]
    return [[i for i, name in enumerate(names) if name in part] for part in parts]
