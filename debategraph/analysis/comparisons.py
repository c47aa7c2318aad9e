"""Is a stance commoner in one group of replies than in another, once the model's errors are corrected?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from debategraph.analysis import sampling
from debategraph.analysis.group_shares import GroupShares
from debategraph.analysis.intervals import model_weight
from debategraph.evaluation.scores import Array
from debategraph.threads import STANCES


@dataclass(frozen=True)
class Sample:
    """The model's answers for every reply, and a person's for those at ``rows``. Stances are numbers."""

    threads: Array
    stances: Array
    probabilities: Array
    rows: Array
    truth: Array

    @property
    def one_hot(self) -> Array:
        return np.eye(len(STANCES))[self.truth]


@dataclass(frozen=True)
class Comparison:
    """Corrected shares by group. Their intervals are about threads like these, not this corpus alone.

    An interval is empty unless its groups have labels in two threads or more.

    Attributes:
        by: what makes the groups.
        groups: for each ``group`` and ``stance``, the corrected share as ``value``, ``low`` and
            ``high``, and the share that the ``model`` counts. The group's ``count`` of labels, its
            ``replies`` and ``threads``, and the model's ``accuracy`` in it.
        differences: for each ``group`` and ``other``, the first's share of the audit's stance less
            the second's, as ``value``, ``low`` and ``high`` and by the ``model``. The intervals hold
            for all pairs together, and ``differs`` says that one leaves out 0. ``least_width`` is
            that of the interval if every reply were labelled, and ``more_labels`` about how many the
            wanted width takes; it is empty if no number does.
    """

    by: str
    groups: pa.Table
    differences: pa.Table


def compare(
    sample: Sample,
    by: str,
    names: Sequence[str],
    groups: Array,
    strata: Array,
    stance: str,
    width: float | None,
) -> Comparison:
    """``groups`` has each reply's number among the ``names``, and ``strata`` its stratum in the draw."""
    present, groups = np.unique(groups, return_inverse=True)
    names = [names[number] for number in present]
    rows, weights = sample.rows, sampling.sample_weights(strata, sample.rows)
    trust = model_weight(sample.one_hot, sample.probabilities[rows], weights)
    right = np.bincount(groups[rows], weights * (sample.truth == sample.stances[rows]), len(names))
    with np.errstate(invalid="ignore"):  # NaN for a group without a label
        accuracies = right / np.bincount(groups[rows], weights, len(names))
    group_rows = []
    for k, name in enumerate(STANCES):
        predictions = trust * sample.probabilities[:, k]
        shares = GroupShares(sample.threads, groups, predictions, rows, sample.truth == k, weights)
        counted = np.bincount(groups, sample.stances == k) / shares.replies
        for g, score in enumerate(shares.shares()):
            group_rows.append(
                {"group": names[g], "stance": name, **vars(score), "model": counted[g]}
                | {"replies": shares.replies[g], "threads": shares.threads[g]}
                | {"accuracy": accuracies[g]}
            )
        if name == stance:
            plans = list(sampling.larger_samples(strata, rows))
            differences = _differences(shares, np.array(names), counted, plans, width)
    return Comparison(by, with_empty_cells(group_rows), differences)


def _differences(
    shares: GroupShares,
    names: Array,
    counted: Array,
    plans: Sequence[tuple[int, Array]],
    width: float | None,
) -> pa.Table:
    first, second = np.triu_indices(len(names), 1)
    values = shares.values[first] - shares.values[second]
    margins = shares.difference_margins(first, second)
    least_widths = 2 * np.fmin(margins, shares.difference_margins(first, second, plans[-1][1]))
    more_labels = np.full(len(first), np.nan)
    if width:
        for more, planned in reversed(plans):
            more_labels[2 * shares.difference_margins(first, second, planned) <= width] = more
    columns = {
        "group": names[first],
        "other": names[second],
        "value": values,
        "low": (values - margins).clip(min=-1),
        "high": (values + margins).clip(max=1),
        "differs": abs(values) > margins,
        "model": counted[first] - counted[second],
        "least_width": least_widths.clip(max=2),
    }
    table = pa.table({name: pa.array(column, from_pandas=True) for name, column in columns.items()})
    return table.append_column("more_labels", pa.array(more_labels, pa.int64(), from_pandas=True))


def with_empty_cells(rows: Sequence[dict[str, Any]]) -> pa.Table:
    """The rows as a table in which NaN is an empty cell."""
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return pa.table({name: pa.array(column, from_pandas=True) for name, column in columns.items()})
