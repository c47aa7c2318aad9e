"""Linear probes on frozen vectors: a standardised logistic regression, cross-validated by group.

The regularisation is chosen inside each fold, by the measure of all its held-out predictions
together. ``GridSearchCV`` would average the measure over folds, and refuse a fold with one class.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GroupKFold

from debategraph.errors import DebateGraphError
from debategraph.models.classifiers import fit_probe
from debategraph.scores import Array, Score, macro_f1, mean_score, with_interval

FOLDS = 5
INNER_FOLDS = 3
DRAWS = 10  # of a label budget
C_VALUES = (1e-4, 1e-3, 1e-2, 1e-1)
Measure = Callable[[Array, Array], float]  # of the true and the predicted classes


def classification_probe(
    x: Array, labels: ArrayLike, groups: ArrayLike, training: int = 0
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


def few_shot_probe(x: Array, y: Array, groups: Array, shots: int, training: int = 0) -> Score:
    """The macro-F1 of a probe that learns from ``shots`` labels, as a mean over random draws.

    A draw has each class at least once. It is from the first rows, if those are for ``training``, and
    otherwise from the other folds. So few labels cannot choose C, so their marginal likelihood does.
    The interval allows for the draws too.
    """
    rows = np.arange(len(y))
    folds = [(rows[:training], rows[training:])]
    if not training:
        _check_groups(groups, FOLDS, "labels")
        folds = list(GroupKFold(FOLDS).split(x, y, groups))
    fewest, classes = min(len(train) for train, _ in folds), len(set(y))
    if not classes <= shots <= fewest:
        raise DebateGraphError(
            f"`shots` has {shots}, but a budget lies between the {classes} classes and the {fewest:,} labels "
            "that there are to learn from"
        )
    rng, inputs = np.random.default_rng(0), torch.tensor(x, dtype=torch.float)
    predicted = np.zeros((DRAWS, len(y)), y.dtype)
    for guesses in predicted:
        for train, test in folds:
            order = rng.permutation(train)
            firsts = order[np.unique(y[order], return_index=True)[1]]
            drawn = np.concatenate([firsts, order[~np.isin(order, firsts)]])[:shots]
            probe = fit_probe([inputs[drawn]], torch.tensor(y[drawn]), y.max() + 1, balanced=True)
            guesses[test] = probe(inputs[test]).argmax(1).numpy()
    truth, predicted = y[training:], predicted[:, training:]

    def mean_f1(rows: Array, draws: Array) -> float:
        return float(np.mean([macro_f1(truth[rows], predicted[draw, rows]) for draw in draws]))

    score = with_interval(
        lambda rows: mean_f1(rows, rng.integers(DRAWS, size=DRAWS)), groups[training:]
    )
    return replace(score, value=mean_f1(np.arange(len(truth)), np.arange(DRAWS)))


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
        raise DebateGraphError(
            f"a probe needs {what} in at least {folds} threads (or of as many authors), not {count}"
        )
