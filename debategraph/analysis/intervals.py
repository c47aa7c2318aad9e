"""95% intervals of shares: from a sample alone, and helped by a model's prediction for every item.

Each item of a sample has a weight: how many items of the population it stands for.
"""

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


def hit_rate(hits: Array, weights: Array) -> Score:
    if not len(hits):
        return wilson(math.nan, 0)
    effective_size = weights.sum() ** 2 / (weights**2).sum()  # Kish's
    return wilson(float(np.average(hits, weights=weights)), len(hits), float(effective_size))


def sample_shares(truth: Array, weights: Array) -> list[Score]:
    """Each class's share of a population, from one-hot labels ``[n, classes]`` drawn from it."""
    size = _effective_size(weights, weights)
    return [wilson(float(share), len(truth), size) for share in np.average(truth, 0, weights)]


def model_weight(truth: Array, probabilities: Array, weights: Array) -> float:
    """The λ in [0, 1] that leaves ``truth - λ · probabilities`` the least variance, as in PPI++."""
    labels, predictions = _centred(truth, weights), _centred(probabilities, weights)
    covariance = (weights @ (labels * predictions)).sum()
    return float(np.clip(covariance / max((weights @ predictions**2).sum(), 1e-12), 0, 1))


def corrected_shares(
    truth: Array,
    probabilities: Array,
    population_mean: Array,
    weights: Array,
    planned: Array | None = None,
) -> list[Score]:
    """The same by prediction-powered inference (Angelopoulos et al. 2023).

    ``share = λ · population_mean + mean(truth - λ · probabilities)``, where ``probabilities`` are
    the model's for the sample, and ``population_mean`` is their mean over the population. With the
    :func:`model_weight` as λ, a useless model does no harm. It is the same for all classes, so the
    shares add up to 1.

    The interval is Wilson's, for a sample that is larger by the variance that the model takes
    away. One error is added to those seen, since a sample without any does not prove that there
    are none. With the ``planned`` weights of a larger sample, it is the interval to expect of that.
    """
    count = len(truth)
    trust = model_weight(truth, probabilities, weights)
    errors = truth - trust * probabilities
    shares = np.clip(trust * population_mean + np.average(errors, 0, weights), 0, 1)
    variance = np.average(_centred(truth, weights) ** 2, 0, weights)
    residual_variance = np.average(_centred(errors, weights) ** 2, 0, weights**2)
    gains = (count * variance + 1) / (count * residual_variance + 1) * count / (count + 1)
    size = _effective_size(weights, weights if planned is None else planned)
    return [
        wilson(float(share), count, float(gain) * size)
        for share, gain in zip(shares / shares.sum(), gains, strict=True)
    ]


def _centred(values: Array, weights: Array) -> Array:
    return values - np.average(values, 0, weights)


def _effective_size(weights: Array, planned: Array) -> float:
    """Unequal weights say less, drawing without replacement more, and a census leaves no doubt."""
    population, unlabelled = weights.sum(), weights @ (planned - 1)
    return float(population * (population - 1) / unlabelled) if unlabelled else math.inf
