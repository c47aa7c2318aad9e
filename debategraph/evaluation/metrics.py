"""Metrics of predicted classes. All but the first three take the classes to be in order."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import kendalltau
from sklearn.metrics import f1_score


def classification_metrics(labels: ArrayLike, predictions: ArrayLike) -> dict[str, float]:
    """Tau and kappa are 0 where a constant side leaves them undefined."""
    truth, guess = np.asarray(labels), np.asarray(predictions)
    gap = np.abs(truth - guess)
    varies = truth.var() > 0 and guess.var() > 0
    metrics = {
        "accuracy": (gap == 0).mean(),
        "macro_f1": f1_score(truth, guess, average="macro", zero_division=0),
        "weighted_f1": f1_score(truth, guess, average="weighted", zero_division=0),
        "off_by_1": (gap <= 1).mean(),
        "mae": gap.mean(),
        "mse": (gap**2).mean(),
        "kendall_tau": kendalltau(truth, guess).statistic if varies else 0,
        "quadratic_kappa": quadratic_kappa(truth, guess),
    }
    return {name: float(value) for name, value in metrics.items()}


def quadratic_kappa(truth: np.ndarray, guess: np.ndarray) -> float:
    by_chance = truth.var() + guess.var() + (truth.mean() - guess.mean()) ** 2
    return (
        float(1 - np.square(truth - guess).mean() / by_chance) if truth.var() * guess.var() else 0.0
    )


def beside_majority(labels: ArrayLike, predictions: ArrayLike) -> dict[str, dict[str, float]]:
    """The metrics of the predictions, and of always answering the commonest label."""
    truth = np.asarray(labels)
    majority = np.full_like(truth, np.bincount(truth).argmax())
    return {
        "model": classification_metrics(truth, predictions),
        "commonest label": classification_metrics(truth, majority),
    }
