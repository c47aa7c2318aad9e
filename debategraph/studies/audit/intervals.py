"""95% intervals of shares, and of differences between groups, helped by a model's predictions.

Replies in one thread resemble each other, and so do the model's errors there. So the threads are
taken as the sample, and an interval is about the population of threads that these stand for.

Each item of a sample has a weight: how many items of the population it stands for.
"""

import math
from statistics import NormalDist

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from debategraph.scores import Array, Score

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


# The part of a reply's variance that is taken to be its thread's. It sets the degrees of freedom
# and a floor, and is on the high side, so that a few large threads are not mistaken for many replies.
THREAD_CORRELATION = 0.5


class GroupShares:
    """Each group's mean prediction, plus the mean error on its labelled replies.

    The variance is the jackknife's, leaving out one thread at a time from all groups at once, so a
    thread may span groups. It is never less than the draw of the labels and the predictions'
    spread between threads explain, since from few threads the jackknife is often too small.

    Args:
        threads, groups: ``[replies]``, the number of each reply's thread, and of its group from 0.
        predictions: ``[replies]``, the model's probability of the stance, times its weight λ.
        rows: ``[labels]``, the positions of the labelled replies.
        truth: ``[labels]``, 1 where the label is the stance, and otherwise 0.
        weights: ``[labels]``, how many replies each label stands for.

    Attributes:
        values: each group's share; NaN without a label.
        replies, labels, threads: how many each group has.
        largest_thread: the part of each group's replies that its largest thread holds.
        measurable: whether a group has labels in two threads, which an interval needs.
    """

    def __init__(
        self,
        threads: Array,
        groups: Array,
        predictions: Array,
        rows: Array,
        truth: Array,
        weights: Array,
    ) -> None:
        # A cell is the replies of one group in one thread.
        thread_count = threads.max() + 1
        cells, cell_of_reply = np.unique(groups * thread_count + threads, return_inverse=True)
        self._group, self._thread = np.divmod(cells, thread_count)
        self._cell_of_label = cell_of_reply[rows]
        self._weights = weights
        self.replies = np.bincount(groups)
        self.threads = np.bincount(self._group)
        self.labels = np.bincount(groups[rows], minlength=len(self.replies))
        self.measurable = self._by_group(self._by_cell(weights) > 0) > 1
        self._cell_shares = np.bincount(cell_of_reply) / self.replies[self._group]
        self.largest_thread = np.zeros(len(self.replies))
        np.maximum.at(self.largest_thread, self._group, self._cell_shares)
        self._weight_sums = self._by_group(self._by_cell(weights)).clip(min=1)

        errors = truth - predictions[rows]
        predicted, model_shifts = self._jackknife(cell_of_reply, predictions, np.ones(len(groups)))
        bias, error_shifts = self._jackknife(self._cell_of_label, errors, weights)
        self.values = np.where(self.labels > 0, np.clip(predicted + bias, 0, 1), np.nan)
        # Estimating a group's mean costs one of its threads.
        self._scale = np.sqrt(1 - 1 / self.threads.clip(min=2))[self._group]
        self._covariance = self._products(self._scale * (model_shifts + error_shifts))
        squares = self._by_group(self._by_cell(weights * (errors - bias[groups[rows]]) ** 2))
        # One error is added, since a sample without any does not prove that there are none.
        self._error_variance = squares / self._weight_sums + 1 / (self.labels + 1)
        # So is one thread that is unlike the others, since a few threads are often alike by chance.
        unlike = THREAD_CORRELATION / 4 * self._by_group(self._cell_shares**2) / self.threads
        self._least_covariance = self._products(self._scale * model_shifts)
        self._least_covariance += np.diag(self._error_variance / self.replies + unlike)

    def shares(self) -> list[Score]:
        """Each group's share, with Wilson's 95% interval at the sample size that its margin implies."""
        groups = np.arange(len(self.values))
        scores = []
        for group, margin in enumerate(self._margins(groups, groups, 0, 0.05, self._weights)):
            share, count = float(self.values[group]), int(self.labels[group])
            if self.measurable[group]:
                smoothed = (share * count + 1) / (count + 2)
                scores.append(wilson(share, count, smoothed * (1 - smoothed) * (Z / margin) ** 2))
            else:
                scores.append(Score(share, np.nan, np.nan, count))
        return scores

    def difference_margins(
        self, first: Array, second: Array, planned: Array | None = None
    ) -> Array:
        """Half the interval of each pair's difference; NaN unless both groups are measurable.

        In 95% of audits all of the intervals hold together, by Bonferroni's correction. With the
        ``planned`` weights of a larger sample, these are the margins to expect of that.
        """
        measurable = self.measurable[first] & self.measurable[second]
        alpha = 0.05 / max(measurable.sum(), 1)
        weights = self._weights if planned is None else planned
        return np.where(measurable, self._margins(first, second, -1, alpha, weights), np.nan)

    def _margins(
        self, first: Array, second: Array, factor: int, alpha: float, planned: Array
    ) -> Array:
        """Half the interval of ``share[first] + factor · share[second]``."""

        def combined(matrix: Array, factor: int) -> Array:
            variances = matrix[first, first] + factor**2 * matrix[second, second]
            return variances + 2 * factor * matrix[first, second]

        of_threads = self._covariance - self._draw_covariance(self._weights)
        least = combined(self._least_covariance, factor)
        variance = np.maximum(combined(of_threads, factor), least)
        variance += combined(self._draw_covariance(planned), factor)

        # Satterthwaite's degrees of freedom, from the variance that each thread is expected to add.
        of_labels = self._by_cell(self._weights * planned) / self._weight_sums[self._group] ** 2
        parts = THREAD_CORRELATION * self._cell_shares**2 + (1 - THREAD_CORRELATION) * of_labels
        total = self._by_group(parts)[first] + factor**2 * self._by_group(parts)[second]
        freedom = total**2 / combined(self._products(parts / self._scale), factor**2)
        return stdtrit(freedom.clip(min=1), 1 - alpha / 2) * np.sqrt(variance)

    def _draw_covariance(self, planned: Array) -> Array:
        """What comes of labelling only some of the replies."""
        unlabelled = self._by_group(self._by_cell(self._weights * (planned - 1)))
        return np.diag(self._error_variance * unlabelled / self._weight_sums**2)

    def _jackknife(self, cells: Array, values: Array, weights: Array) -> tuple[Array, Array]:
        """Each group's weighted mean, and for each cell how far that falls without the cell."""
        masses = np.bincount(cells, weights, len(self._group))
        sums = np.bincount(cells, weights * values, len(self._group))
        totals = self._by_group(masses)
        means = self._by_group(sums) / totals.clip(min=1)
        others = totals[self._group] - masses
        return means, (sums - masses * means[self._group]) / others.clip(min=1)

    def _products(self, of_cells: Array) -> Array:
        """``[groups, groups]``: the products of two groups' cells in one thread, added up."""
        by_thread = csr_array((of_cells, (self._group, self._thread)))
        return (by_thread @ by_thread.T).toarray()

    def _by_cell(self, of_labels: Array) -> Array:
        return np.bincount(self._cell_of_label, of_labels, len(self._group))

    def _by_group(self, of_cells: Array) -> Array:
        return np.bincount(self._group, of_cells)
