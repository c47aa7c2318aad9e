"""95% intervals of shares: of a sample alone, and helped by a model's guess for every item."""

import math
from statistics import NormalDist

import numpy as np

from debategraph.evaluation.probes import Array, Score

Z = NormalDist().inv_cdf(0.975)


def wilson(share: float, count: int, worth: float | None = None) -> Score:
    """Wilson's (1927) interval around a share of ``count`` items, which are ``worth`` so many draws."""
    if not count:
        return Score(math.nan, math.nan, math.nan, 0)
    spread = Z**2 / (worth or count)
    centre, half = share + spread / 2, math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = ((centre + side * half) / (1 + spread) for side in (-1, 1))
    return Score(share, max(min(low, share), 0), min(max(high, share), 1), count)


def hit_rate(hits: Array) -> Score:
    return wilson(float(hits.sum()) / max(len(hits), 1), len(hits))


def sample_shares(truth: Array, population: int) -> list[Score]:
    """Each class's share of a population, from one-hot labels ``[n, classes]`` drawn from it."""
    worth = _worth(len(truth), population)
    return [wilson(float(share), len(truth), worth) for share in truth.mean(0)]


def corrected_shares(truth: Array, guess: Array, mean_guess: Array, population: int) -> list[Score]:
    """The same by prediction-powered inference (Angelopoulos et al. 2023).

    ``share = λ · mean_guess + mean(truth - λ · guess)``, where ``guess`` holds the model's
    probabilities for the sample, and ``mean_guess`` their mean over the population. λ is the one
    in [0, 1] with the least variance, as in PPI++, so a useless model does no harm. It is the same
    for all classes, so the shares add up to 1.

    The interval is Wilson's, for a sample that is larger by the variance that the model takes
    away. One error is added to those seen, since a sample without any does not prove that there
    are none.
    """
    count = len(truth)
    y, f = truth - truth.mean(0), guess - guess.mean(0)
    trust = np.clip((y * f).sum() / max((f * f).sum(), 1e-12), 0, 1)
    shares = np.clip(truth.mean(0) + trust * (mean_guess - guess.mean(0)), 0, 1)
    gains = ((y**2).sum(0) + 1) / (((y - trust * f) ** 2).sum(0) + 1) * count / (count + 1)
    return [
        wilson(float(share), count, float(gain) * _worth(count, population))
        for share, gain in zip(shares / shares.sum(), gains, strict=True)
    ]


def _worth(count: int, population: int) -> float:
    """Drawing without replacement says more, and all of a population leaves no doubt."""
    return count * (population - 1) / (population - count) if count < population else math.inf
