"""Metrics of predicted classes, and whether new stances are better than the miner's."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import kendalltau
from sklearn.metrics import cohen_kappa_score, f1_score

from debategraph.scores import Array, mean_score
from debategraph.wording import many

Metrics = dict[str, float]
Guesses = dict[str, tuple[np.ndarray, np.ndarray]]  # by name, the true and the guessed classes
Ranks = Sequence[int] | None  # each class's place in their order, if they have one
_NOMINAL = ("accuracy", "macro_f1", "weighted_f1")


def metrics_by_name(guesses: Guesses, ranks: Ranks) -> dict[str, Metrics]:
    """:func:`ranked_metrics` of a model and of its baselines."""
    return {name: ranked_metrics(truth, guess, ranks) for name, (truth, guess) in guesses.items()}


def ranked_metrics(labels: ArrayLike, predictions: ArrayLike, ranks: Ranks) -> Metrics:
    """:func:`classification_metrics` in the order of ``ranks``; with None, those that need no order."""
    if ranks is None:
        metrics = classification_metrics(labels, predictions)
        return {name: metrics[name] for name in _NOMINAL}
    order = np.array(ranks)
    return classification_metrics(order[np.asarray(labels)], order[np.asarray(predictions)])


def classification_metrics(labels: ArrayLike, predictions: ArrayLike) -> Metrics:
    """Of classes that are numbered in their order. Tau and kappa are 0 if a side is constant."""
    truth = np.asarray(labels)
    predicted = np.asarray(predictions)
    gap = np.abs(truth - predicted)
    varies = truth.var() > 0 and predicted.var() > 0
    metrics = {
        "accuracy": (gap == 0).mean(),
        "macro_f1": f1_score(truth, predicted, average="macro", zero_division=0),
        "weighted_f1": f1_score(truth, predicted, average="weighted", zero_division=0),
        "off_by_1": (gap <= 1).mean(),
        "mae": gap.mean(),
        "mse": (gap**2).mean(),
        "kendall_tau": kendalltau(truth, predicted).statistic if varies else 0,
        "quadratic_kappa": quadratic_kappa(truth, predicted),
    }
    return {name: float(value) for name, value in metrics.items()}


def quadratic_kappa(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Cohen's kappa with squared distances between classes; 0 if a side is constant."""
    if not (truth.var() and predicted.var()):
        return 0.0
    # A class that neither side names still lies between its neighbours.
    classes = np.arange(max(truth.max(), predicted.max()) + 1)
    return float(cohen_kappa_score(truth, predicted, labels=classes, weights="quadratic"))


LEAST_LABELS = 30
LEAST_THREADS = 5


def can_judge(threads: Sequence[str]) -> bool:
    """Whether labels in these threads, one entry a label, are enough to show a gain."""
    return len(threads) >= LEAST_LABELS and len(set(threads)) >= LEAST_THREADS


def judge_gain(
    truth: Array, new: Array, untouched: Array, threads: Sequence[str], how: str
) -> tuple[bool, str]:
    """Whether the 95% interval of the gain in accuracy, over resampled threads, is above 0.

    Also returns that verdict in words, in which ``how`` says how ``new`` was kept from the labels.
    """
    if not can_judge(threads):
        return False, too_few(threads)
    gain = mean_score((new == truth).astype(float) - (untouched == truth), threads)
    return gain.low > 0, (
        f"{'A gain' if gain.low > 0 else 'No gain'} over the untouched miner: {how}, the accuracy on "
        f"{len(truth):,} stance labels is {(new == truth).mean():.3f} against its "
        f"{(untouched == truth).mean():.3f}, a change of {gain.value:+.3f} (95% interval "
        f"{gain.low:+.3f} to {gain.high:+.3f})"
    )


def too_few(threads: Sequence[str]) -> str:
    return (
        f"No gain over the untouched miner can be shown: that takes {LEAST_LABELS} stance labels in "
        f"{LEAST_THREADS} threads that it has not seen, and there are {len(threads):,} in "
        f"{many(len(set(threads)), 'thread')}"
    )
