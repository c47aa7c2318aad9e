"""95% intervals of shares: from a sample alone, and helped by a model's prediction for every item."""

import math
from statistics import NormalDist

import numpy as np

from debategraph.evaluation.scores import Array, Score

Z = NormalDist().inv_cdf(0.975)


def wilson(share: float, count: int, effective_size: float | None = None) -> Score:
    """Wilson's (1927) interval around a share of ``count`` items.

    ``effective_size`` is the number of independent draws that would say as much, if that is not
    ``count``. SciPy's interval takes whole counts only.
    """
    if not count:
        return Score(math.nan, math.nan, math.nan, 0)
    spread = Z**2 / (effective_size or count)
    centre = (share + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    low = min(centre - margin, share)  # rounding must not put the share outside
    high = max(centre + margin, share)
    return Score(share, max(low, 0), min(high, 1), count)


def hit_rate(hits: Array) -> Score:
    return wilson(float(hits.sum()) / max(len(hits), 1), len(hits))


def sample_shares(truth: Array, population: int) -> list[Score]:
    """Each class's share of a population, from one-hot labels ``[n, classes]`` drawn from it."""
    size = _effective_size(len(truth), population)
    return [wilson(float(share), len(truth), size) for share in truth.mean(0)]


def corrected_shares(
    truth: Array, probabilities: Array, population_mean: Array, population: int
) -> list[Score]:
    """The same by prediction-powered inference (Angelopoulos et al. 2023).

    ``share = λ · population_mean + mean(truth - λ · probabilities)``, where ``probabilities`` are
    the model's for the sample, and ``population_mean`` is their mean over the population. λ is the
    weight in [0, 1] with the least variance, as in PPI++, so a useless model does no harm. It is
    the same for all classes, so the shares add up to 1.

    The interval is Wilson's, for a sample that is larger by the variance that the model takes
    away. One error is added to those seen, since a sample without any does not prove that there
    are none.
    """
    count = len(truth)
    labels = truth - truth.mean(0)
    predictions = probabilities - probabilities.mean(0)
    weight = np.clip((labels * predictions).sum() / max((predictions**2).sum(), 1e-12), 0, 1)
    shares = np.clip(truth.mean(0) + weight * (population_mean - probabilities.mean(0)), 0, 1)
    residuals = labels - weight * predictions
    gains = ((labels**2).sum(0) + 1) / ((residuals**2).sum(0) + 1) * count / (count + 1)
    size = _effective_size(count, population)
    return [
        wilson(float(share), count, float(gain) * size)
        for share, gain in zip(shares / shares.sum(), gains, strict=True)
    ]


def _effective_size(count: int, population: int) -> float:
    """Drawing without replacement says more, and all of a population leaves no doubt."""
    return count * (population - 1) / (population - count) if count < population else math.inf
