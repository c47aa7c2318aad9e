"""Linear probes on frozen vectors, with confidence intervals that resample whole groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler

from debategraph.errors import DebateGraphError

FOLDS, INNER_FOLDS = 5, 3
STRENGTHS = (1e-4, 1e-3, 1e-2, 1e-1)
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


def classification_probe(
    x: Array, labels: Sequence[Any], groups: Sequence[Any], training: int = 0
) -> Score:
    """The macro-F1 of a standardised logistic regression, cross-validated by group.

    If the first rows are for ``training``, it is fitted on those, and scored on the others.
    """
    y, group = np.unique(labels, return_inverse=True)[1], np.array(groups)
    if training:
        guess = _tuned(x[:training], y[:training], group[:training], x[training:], macro_f1)
        y, group = y[training:], group[training:]
    else:
        guess = _cross_validated(x, y, group, macro_f1)
    return with_interval(lambda rows: macro_f1(y[rows], guess[rows]), group)


def pairwise_probe(winners: Array, losers: Array, groups: Sequence[Any]) -> Score:
    """The accuracy of the same probe at telling winner minus loser from loser minus winner."""
    x, y = np.concatenate([winners - losers, losers - winners]), np.repeat([1, 0], len(winners))
    group = np.tile(groups, 2)
    right = _cross_validated(x, y, group, lambda a, b: float((a == b).mean())) == y
    return mean_score(right.reshape(2, -1).mean(0), groups)


def mean_score(values: Array, groups: Sequence[Any]) -> Score:
    return with_interval(lambda rows: float(values[rows].mean()), np.array(groups))


def macro_f1(truth: Array, guess: Array) -> float:
    size = max(truth.max(), guess.max()) + 1
    either = np.bincount(truth, minlength=size) + np.bincount(guess, minlength=size)
    right = np.bincount(truth[truth == guess], minlength=size)
    return float((2 * right[either > 0] / either[either > 0]).mean())


def with_interval(measure: Callable[[Array], float], groups: Array) -> Score:
    """``measure`` of all rows, and its spread when groups are drawn with replacement."""
    group = np.unique(groups, return_inverse=True)[1]
    rng = np.random.default_rng(0)
    rows = np.arange(len(groups))
    count = group.max() + 1
    draws = (
        np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(RESAMPLES)
    )
    low, high = np.quantile([measure(rows.repeat(times[group])) for times in draws], [0.025, 0.975])
    return Score(measure(rows), float(low), float(high), len(rows))


def _cross_validated(
    x: Array, y: Array, groups: Array, measure: Callable[[Array, Array], float]
) -> Array:
    """Each row's prediction by a model whose strength was chosen without that row's fold."""
    if (count := len(set(groups))) < FOLDS:
        raise DebateGraphError(f"a probe needs labels in at least {FOLDS} threads, not {count}")
    guess = np.zeros_like(y)
    for train, test in GroupKFold(FOLDS).split(x, y, groups):
        guess[test] = _tuned(x[train], y[train], groups[train], x[test], measure)
    return guess


def _tuned(
    x: Array, y: Array, groups: Array, unseen: Array, measure: Callable[[Array, Array], float]
) -> Array:
    """Predictions for ``unseen``, at the strength that does best in folds of the other rows."""
    if (count := len(set(groups))) < INNER_FOLDS:
        raise DebateGraphError(
            f"a probe needs training labels in at least {INNER_FOLDS} threads, not {count}"
        )
    inner = np.zeros((len(STRENGTHS), len(y)), y.dtype)
    for fit, held in GroupKFold(INNER_FOLDS).split(x, groups=groups):
        inner[:, held] = _predictions(x[fit], y[fit], x[held], STRENGTHS)
    best = STRENGTHS[int(np.argmax([measure(y, row) for row in inner]))]
    return _predictions(x, y, unseen, [best])[0]


def _predictions(x: Array, y: Array, unseen: Array, strengths: Sequence[float]) -> Array:
    if len(set(y)) == 1:
        return np.full((len(strengths), len(unseen)), y[0])
    scaler, model = StandardScaler().fit(x), LogisticRegression(max_iter=1000, warm_start=True)
    x, unseen = scaler.transform(x), scaler.transform(unseen)
    return np.stack([model.set_params(C=c).fit(x, y).predict(unseen) for c in strengths])
