"""A score with its bootstrap interval, and the measures that are computed on every resample.

scikit-learn has those measures too, but checks its input on each call, which over a thousand
resamples takes seconds. SciPy has the bootstrap, but importing it would add half to an audit's time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
Array = NDArray[Any]


@dataclass(frozen=True)
class Score:
    """A figure with its 95% interval, over ``count`` items."""

    value: float
    low: float
    high: float
    count: int

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        return f"{self.value:{spec}} ({self.low:{spec}}-{self.high:{spec}})"


def with_interval(measure: Callable[[Array], float], groups: Array) -> Score:
    """``measure`` of all the rows, and its spread when whole groups are drawn with replacement."""
    names, group_of_row = np.unique(groups, return_inverse=True)
    rows = np.arange(len(groups))
    if len(names) == 1:  # resampling it would claim certainty
        return Score(value := measure(rows), min(value, 0.0), max(value, 1.0), len(rows))
    rng = np.random.default_rng(0)
    values = []
    for _ in range(RESAMPLES):
        times_drawn = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
        values.append(measure(rows.repeat(times_drawn[group_of_row])))
    low, high = np.quantile(values, [0.025, 0.975])
    return Score(measure(rows), float(low), float(high), len(rows))


def mean_score(values: Array, groups: Sequence[Any]) -> Score:
    return with_interval(lambda rows: float(values[rows].mean()), np.array(groups))


def macro_f1(truth: Array, predicted: Array, weights: Array | None = None) -> float:
    """The mean F1 of the classes that occur on either side. Classes are numbered from 0."""
    confusion = _confusion_matrix(truth, predicted, weights)
    occurrences = confusion.sum(0) + confusion.sum(1)
    occurs = occurrences > 0
    return float((2 * confusion.diagonal()[occurs] / occurrences[occurs]).mean())


def cohen_kappa(truth: Array, predicted: Array, weights: Array | None = None) -> float:
    """Agreement beyond chance. It is 0 where both sides only ever name one class."""
    confusion = _confusion_matrix(truth, predicted, weights)
    by_chance = confusion.sum(0) @ confusion.sum(1) / confusion.sum() ** 2
    if np.isclose(by_chance, 1):
        return 0.0
    return float((confusion.trace() / confusion.sum() - by_chance) / (1 - by_chance))


def _confusion_matrix(truth: Array, predicted: Array, weights: Array | None = None) -> Array:
    classes = max(truth.max(), predicted.max()) + 1
    return np.bincount(truth * classes + predicted, weights, classes**2).reshape(classes, classes)
