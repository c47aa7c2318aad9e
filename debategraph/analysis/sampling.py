"""A stratified random sample that can be stopped early, and topped up after its population grew.

Every item has a random key that depends on nothing else. The items with the lowest keys of a
stratum are a simple random sample of it, whatever has joined the population since they were drawn.
Strata are numbered from 0, and a set of items is a mask.
"""

from collections.abc import Iterator

import numpy as np

from debategraph.evaluation.scores import Array


def ranks(keys: Array, strata: Array) -> Array:
    """Each item's place in its stratum, from 0 for the lowest key."""
    order = np.lexsort((keys, strata))
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(strata[order], strata[order])
    return places


def overdue(keys: Array, strata: Array, drawn: Array) -> Array:
    """The items that would be among the ``drawn``, had they been there at the time."""
    highest = np.full(strata.max() + 1, -np.inf)
    np.maximum.at(highest, strata[drawn], keys[drawn])
    return ~drawn & (keys < highest[strata])


def draw_order(keys: Array, strata: Array, drawn: Array) -> Array:
    """The positions of the other items: the overdue first, and the strata taking turns."""
    order = np.lexsort((keys, ranks(keys, strata), ~overdue(keys, strata, drawn)))
    return order[~drawn[order]]


def before_gaps(keys: Array, strata: Array, gaps: Array) -> Array:
    """The items whose keys are below those of all the ``gaps`` in their stratum."""
    lowest = np.full(strata.max() + 1, np.inf)
    np.minimum.at(lowest, strata[gaps], keys[gaps])
    return keys < lowest[strata]


def sample_weights(strata: Array, rows: Array) -> Array:
    """How many items each of the sample's ``rows`` stands for."""
    return np.bincount(strata)[strata[rows]] / np.bincount(strata[rows])[strata[rows]]


def larger_samples(strata: Array, rows: Array) -> Iterator[tuple[int, Array]]:
    """From this sample to a census: how many more items are drawn, and the ``rows``' weights then."""
    sizes = np.bincount(strata)
    counts = np.bincount(strata[rows], minlength=len(sizes))
    for level in np.unique([0, *np.geomspace(1, sizes.max(), 200).round().astype(int)]):
        planned = np.clip(level, counts, sizes)
        yield int((planned - counts).sum()), sizes[strata[rows]] / planned[strata[rows]]
