"""A stance's share in groups of replies, and differences, with intervals that allow for threads.

Replies in one thread resemble each other, and so do the model's errors there. So the threads are
taken as the sample, and an interval is about the population of threads that these stand for.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from debategraph.analysis.intervals import Z, wilson
from debategraph.evaluation.scores import Array, Score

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
