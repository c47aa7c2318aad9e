"""Linear probes on frozen vectors: a standardised logistic regression, cross-validated by group.

The regularisation is chosen inside each fold, by the measure of all its held-out predictions
together. ``GridSearchCV`` would average the measure over folds, and refuse a fold with one class.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GroupKFold

from debategraph.errors import DebateGraphError
from debategraph.evaluation.linear import fit_probe
from debategraph.evaluation.scores import Array, Score, macro_f1, mean_score, with_interval

FOLDS = 5
INNER_FOLDS = 3
C_VALUES = (1e-4, 1e-3, 1e-2, 1e-1)
Measure = Callable[[Array, Array], float]  # of the true and the predicted classes


def classification_probe(
    x: Array, labels: Sequence[Any], groups: Sequence[Any], training: int = 0
) -> Score:
    """The macro-F1 of a probe on ``x``, ``[items, size]``.

    If the first rows are for ``training``, it is fitted on those and scored on the others.
    """
    y = np.unique(labels, return_inverse=True)[1]
    group = np.array(groups)
    if training:
        predicted = _tuned(x[:training], y[:training], group[:training], x[training:], macro_f1)
    else:
        predicted = _cross_validated(x, y, group, macro_f1)
    truth = y[training:]
    return with_interval(lambda rows: macro_f1(truth[rows], predicted[rows]), group[training:])


def pairwise_probe(winners: Array, losers: Array, groups: Sequence[Any]) -> Score:
    """The accuracy of a probe at telling winner minus loser from loser minus winner."""
    x = np.concatenate([winners - losers, losers - winners])
    y = np.repeat([1, 0], len(winners))
    right = _cross_validated(x, y, np.tile(groups, 2), accuracy_score) == y
    return mean_score(right.reshape(2, -1).mean(0), groups)


def _cross_validated(x: Array, y: Array, groups: Array, measure: Measure) -> Array:
    """Each row's prediction by a probe that was tuned and fitted without that row's fold."""
    _check_groups(groups, FOLDS, "labels")
    predicted = np.zeros_like(y)
    for train, test in GroupKFold(FOLDS).split(x, y, groups):
        predicted[test] = _tuned(x[train], y[train], groups[train], x[test], measure)
    return predicted


def _tuned(x: Array, y: Array, groups: Array, x_test: Array, measure: Measure) -> Array:
    """Predictions for ``x_test``, with the C that does best in folds of ``x``."""
    _check_groups(groups, INNER_FOLDS, "training labels")
    by_c = np.zeros((len(C_VALUES), len(y)), y.dtype)
    for train, test in GroupKFold(INNER_FOLDS).split(x, groups=groups):
        by_c[:, test] = _predictions(x[train], y[train], x[test], C_VALUES)
    best = C_VALUES[int(np.argmax([measure(y, predicted) for predicted in by_c]))]
    return _predictions(x, y, x_test, [best])[0]


def _predictions(x: Array, y: Array, x_test: Array, c_values: Sequence[float]) -> Array:
    """``[c_values, test rows]``"""
    train, test = (torch.tensor(rows, dtype=torch.float) for rows in (x, x_test))
    probes = (fit_probe([train], torch.tensor(y), y.max() + 1, c=c) for c in c_values)
    return np.stack([probe(test).argmax(1).numpy() for probe in probes])


def _check_groups(groups: Array, folds: int, what: str) -> None:
    count = len(set(groups))
    if count < folds:
        raise DebateGraphError(f"a probe needs {what} in at least {folds} threads, not {count}")
