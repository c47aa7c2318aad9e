"""Check the model's stances against the user's own labels of a random sample of replies."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from debategraph.data.coverage import coverage
from debategraph.data.store import GraphStore, Node, NodeFinder
from debategraph.errors import DebateGraphError
from debategraph.labels.files import Label
from debategraph.scores import Array, Score, cohen_kappa, macro_f1, with_interval
from debategraph.seen import NothingToScoreError
from debategraph.studies.audit.intervals import (
    GroupShares,
    corrected_shares,
    hit_rate,
    model_weight,
    sample_shares,
)
from debategraph.studies.audit.population import (
    Population,
    before_gaps,
    larger_samples,
    overdue,
    sample_weights,
)
from debategraph.studies.audit.sheets import FilledSheet
from debategraph.threads import STANCES
from debategraph.wording import excerpt, many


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
    rows, weights = sample.rows, sample_weights(strata, sample.rows)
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
            plans = list(larger_samples(strata, rows))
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


FEW_LABELS = 50
HARMLESS_GAPS = 0.02  # of the labels; that many missing replies move a share by as much at most
_Figure = tuple[str, str | None, Score]  # a measure or a method, a stance if it has one, its score


@dataclass(frozen=True)
class Audit:
    """The result of an audit. Every figure has its 95% interval in ``low`` and ``high``.

    Attributes:
        agreement: ``measure``, ``value``, and the ``count`` of labels behind it: accuracy, kappa
            and macro-F1, the accuracy of the commonest label, and each ``stance``'s precision and recall.
        shares: of each ``stance`` in the population, by ``method``: as the ``model`` counts it (which
            has no interval), from the ``sample`` alone, and ``corrected``.
        labelled: how many labels count.
        population: how many they were drawn from: the replies with a stance that the miner was
            not trained or tuned on.
        warnings: what was left out, and why the intervals may not hold.
        coverage: which of the input's threads the graphs hold, in words.
        drawn_by: the groups that took turns in the draw; None for a simple random sample.
        stance: the one that is compared and planned for.
        width: that of the intervals which the user wants, if they said.
        more_labels: about how many more labels that takes for the stance's corrected share.
        comparison: the groups' shares and their differences, if there are groups.
    """

    agreement: pa.Table
    shares: pa.Table
    labelled: int
    population: int
    warnings: list[str]
    coverage: str
    drawn_by: str | None
    stance: str
    width: float | None
    more_labels: int | None
    comparison: Comparison | None


def score(
    graphs: GraphStore, sheet: FilledSheet, by: str | None, stance: str, width: float | None
) -> Audit:
    """Labels that cannot count, and strata without a label, are left out with a warning."""
    drawn_by = sheet.draw.by if sheet.draw else by
    by = by or drawn_by
    population = Population(graphs, sheet.draw.seed if sheet.draw else 0, [by, drawn_by])
    names, strata = population.groups(drawn_by)
    labels, left_out = _usable_labels(population, sheet, strata)
    is_covered = np.isin(strata, strata[labels >= 0])
    if not is_covered.all():
        lacking = ", ".join(names[n] for n in np.unique(strata[~is_covered]))
        left_out.append(
            f"no label counts in {excerpt(lacking, 200)}, so the figures cover only the other "
            f"{many(is_covered.sum(), 'reply', 'replies')}; add labels with --top-up"
        )
    rows = np.flatnonzero(labels[is_covered] >= 0)
    sample = Sample(
        threads=population.threads[is_covered],
        stances=population.stances[is_covered],
        probabilities=population.probabilities[is_covered],
        rows=rows,
        truth=labels[is_covered][rows],
    )
    strata = strata[is_covered]
    weights = sample_weights(strata, rows)
    comparison = None
    if by:
        names, groups = population.groups(by)
        groups = groups[is_covered]
        # Within each group, a simple random sample is one of that group too.
        comparison = compare(
            sample, by, names, groups, strata if drawn_by else groups, stance, width
        )
    return Audit(
        agreement=_table("measure", _agreement(sample.truth, sample.stances[rows], weights)),
        shares=_table("method", _shares(sample, weights)),
        labelled=len(rows),
        population=len(strata),
        warnings=[*population.notes(), *left_out, *_warnings(sheet, len(rows), population)],
        coverage=coverage(graphs),
        drawn_by=drawn_by,
        stance=stance,
        width=width,
        more_labels=_more_labels(sample, strata, stance, width) if width else None,
        comparison=comparison,
    )


def _usable_labels(
    population: Population, sheet: FilledSheet, strata: Array
) -> tuple[Array, list[str]]:
    """Each reply's label, or -1 without one that counts; and in words which labels do not."""
    # A sample of threads loses some when input is added, which leaves the other labels a sample.
    threads = {None, *population.graphs.thread_ids}
    present = [pair for pair in sheet.labels if pair[0].thread in threads or not pair[0].draw]
    by_node = _labels_by_node(population.graphs, present)
    nodes = [node for node in by_node if node in population.rows]
    items = population.items(np.array([population.rows[node] for node in nodes], int))
    labels = np.full(len(population), -1)
    for node, item in zip(nodes, items, strict=True):
        label, stance = by_node[node]
        if not sheet.was_edited(label, item):
            labels[population.rows[node]] = stance
    unused = by_node.keys() - population.rows.keys()
    counts = {
        "that the miner was trained or tuned on": len(unused & population.seen),
        "that have no stance in the graphs": len(unused - population.seen),
        "that were edited since the draw, or whose parent was": len(nodes) - (labels >= 0).sum(),
        "whose thread is no longer in the graphs": len(sheet.labels) - len(present),
    }
    left_out = [f"left out {many(n, 'label')} of replies {why}" for why, n in counts.items() if n]

    # Replies that came after the draw leave gaps in it. Until those are labelled too, the labels
    # beyond a gap would make the older replies count for too much.
    if sheet.draw:
        drawn = population.mask([row for row, _ in sheet.labels if row.draw])
        gaps = overdue(population.keys, strata, drawn) & (labels < 0)
        gaps &= ~population.mask(sheet.skipped)
        if gaps.sum() > sheet.deleted + HARMLESS_GAPS * drawn.sum():
            waiting = (labels >= 0) & ~before_gaps(population.keys, strata, gaps)
            labels[waiting] = -1
            left_out.append(
                f"the graphs hold replies that came after the draw, so {many(waiting.sum(), 'label')} "
                f"cannot count until {gaps.sum():,} more are labelled; --top-up adds the rows"
            )
    if (labels < 0).all():
        raise NothingToScoreError(
            f"no label is left to score: {'; '.join(left_out)}. Draw or top up from these graphs"
        )
    return labels, left_out


def _labels_by_node(
    graphs: GraphStore, labels: list[tuple[Label, int]]
) -> dict[Node, tuple[Label, int]]:
    find = NodeFinder(graphs, "comment", [label.id for label, _ in labels])
    by_node: dict[Node, tuple[Label, int]] = {}
    for label, stance in labels:
        thread, position = find(label.id, label.place, label.thread)
        if position == 0:
            raise DebateGraphError(
                f"{label.place}: {label.id!r} has no stance to check: it is a post"
            )
        if by_node.setdefault((thread, position), (label, stance))[1] != stance:
            raise DebateGraphError(f"{label.place}: {label.id!r} already has another label")
    return by_node


def _warnings(sheet: FilledSheet, labelled: int, population: Population) -> Iterator[str]:
    yield from sheet.warnings
    # A random sample of more of these replies is, without the others, one of the population too.
    fitting = {len(population), len(population) + len(population.seen), population.answering}
    if sheet.draw and sheet.draw.population not in fitting:
        yield (
            f"the sheet was drawn from {sheet.draw.population:,} replies, but these graphs have "
            f"{len(population):,}; if the corpus has grown, use --top-up"
        )
    if labelled < min(FEW_LABELS, len(population)):
        yield f"only {many(labelled, 'label')}: below {FEW_LABELS}, the intervals are rough"


def _agreement(truth: Array, predicted: Array, weights: Array) -> Iterator[_Figure]:
    rows = np.arange(len(truth))
    right = truth == predicted
    commonest = np.bincount(truth, weights).argmax()
    yield "accuracy", None, hit_rate(right, weights)
    yield "accuracy of the commonest label", None, hit_rate(truth == commonest, weights)
    kappa = with_interval(lambda r: cohen_kappa(truth[r], predicted[r], weights[r]), rows)
    f1 = with_interval(lambda r: macro_f1(truth[r], predicted[r], weights[r]), rows)
    yield "kappa", None, kappa
    yield "macro-F1", None, f1
    for k, stance in enumerate(STANCES):
        yield "precision", stance, hit_rate(right[predicted == k], weights[predicted == k])
        yield "recall", stance, hit_rate(right[truth == k], weights[truth == k])


def _shares(sample: Sample, weights: Array) -> Iterator[_Figure]:
    from_sample = sample_shares(sample.one_hot, weights)
    corrected = _corrected(sample, weights, weights)
    for k, stance in enumerate(STANCES):
        counted = float(np.mean(sample.stances == k))
        yield "model", stance, Score(counted, math.nan, math.nan, len(sample.stances))
        yield "sample", stance, from_sample[k]
        yield "corrected", stance, corrected[k]


def _corrected(sample: Sample, weights: Array, planned: Array) -> list[Score]:
    labelled, mean = sample.probabilities[sample.rows], sample.probabilities.mean(0)
    return corrected_shares(sample.one_hot, labelled, mean, weights, planned)


def _more_labels(sample: Sample, strata: Array, stance: str, width: float) -> int:
    """Any width can be reached, since labelling every reply leaves no doubt about this corpus."""
    weights = sample_weights(strata, sample.rows)
    for more, planned in larger_samples(strata, sample.rows):
        share = _corrected(sample, weights, planned)[STANCES.index(stance)]
        if share.high - share.low <= width:
            return more
    return len(strata) - len(sample.rows)


def _table(first_column: str, figures: Iterable[_Figure]) -> pa.Table:
    return with_empty_cells(
        [{first_column: name, "stance": stance, **vars(score)} for name, stance, score in figures]
    )
