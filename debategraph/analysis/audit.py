"""Check the model's stances against the user's own labels of a random sample of replies."""

import hashlib
import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from debategraph.analysis.audit_sheets import FilledSheet, Item
from debategraph.analysis.coverage import coverage
from debategraph.analysis.intervals import corrected_shares, hit_rate, sample_shares
from debategraph.analysis.replies import Reply, replies, title
from debategraph.analysis.tables import each_thread
from debategraph.data.finder import Node, NodeFinder
from debategraph.data.store import GraphStore
from debategraph.errors import DebateGraphError
from debategraph.evaluation.scores import Array, Score, cohen_kappa, macro_f1, with_interval
from debategraph.progress import console
from debategraph.seen import NothingToScoreError, ThreadFingerprints
from debategraph.stances import reasons_for_no_stance
from debategraph.threads import STANCES, Thread
from debategraph.wording import many

FEW_LABELS = 50
_WITHOUT_TWO_TEXTS = ("no_text", "parent_unknown", "parent_has_no_text")
_Figure = tuple[str, str | None, Score]  # a measure or a method, a stance if it has one, its score


@dataclass(frozen=True)
class Audit:
    """The result of an audit. Every figure has its 95% interval in ``low`` and ``high``.

    Attributes:
        agreement: ``measure``, ``value``, and the ``count`` of labels behind it: accuracy, kappa
            and macro-F1, the accuracy of the commonest label, and each ``stance``'s precision and recall.
        shares: of each ``stance`` in the population, by ``method``: as the ``model`` counts it (which
            has no interval), from the ``sample`` alone, and ``corrected``.
        labelled: how many replies have a label.
        population: how many they were drawn from: the replies with a stance that the miner was
            not trained or tuned on.
        warnings: what was left out, and why the intervals may not hold.
        coverage: which of the input's threads the graphs hold, in words.
    """

    agreement: pa.Table
    shares: pa.Table
    labelled: int
    population: int
    warnings: list[str]
    coverage: str


class _Population:
    """Yields the replies to audit, once, and counts as it goes.

    They have a stance, and the miner did not learn their label. The other replies of a thread that
    it learned from stay, since the audit is of this very corpus.

    Attributes:
        size: how many were yielded.
        seen: the replies that are left out since the miner learned their label.
        answering: how many replies have a text and answer one, with a stance or without.
    """

    def __init__(self, graphs: GraphStore) -> None:
        self.graphs = graphs
        self.record = graphs.miner_record()
        self.size = 0
        self.seen = set[Node]()
        self.answering = 0

    def __iter__(self) -> Iterator[tuple[Thread, Reply]]:
        for _, thread in each_thread(self.graphs, "Reading replies"):
            fingerprints = ThreadFingerprints(thread).comments
            no_stance = reasons_for_no_stance(thread)
            self.answering += len(thread.comments) - 1
            self.answering -= sum(reason in _WITHOUT_TWO_TEXTS for reason in no_stance.values())
            for reply in replies(thread, no_stance):
                if fingerprints[reply.index] in self.record.labelled:
                    self.seen.add((thread.id, reply.index))
                else:
                    self.size += 1
                    yield thread, reply
        if self.seen and not self.size:
            raise NothingToScoreError(
                "nothing to audit: the miner was trained or tuned on every reply in the graphs"
            )
        if not self.size:
            raise DebateGraphError("nothing to audit: the graphs hold no reply to a text")

    def notes(self) -> list[str]:
        notes = self.record.notes(len(self.seen), self.size + len(self.seen), "replies", "miner")
        if self.seen:
            notes[0] += f"; the accuracy and the shares cover the other {self.size:,}"
        return notes


def draw(graphs: GraphStore, size: int, seed: int) -> tuple[list[Item], int]:
    """A simple random sample, and how many replies it was drawn from.

    It is in random order, so that its first rows are such a sample too. It depends on the ids and
    the seed alone, and a larger one begins with the smaller.
    """
    if size < 1:
        raise DebateGraphError(f"the size of a sample must be at least 1, not {size}")
    population = _Population(graphs)

    def items() -> Iterator[Item]:
        for thread, reply in population:
            comment = thread.comments[reply.index]
            parent = thread.comments[reply.parent]
            yield Item(thread.id, comment.id, title(thread), parent.text, comment.text)

    def random_key(item: Item) -> bytes:
        return hashlib.sha256(f"{seed}:{item.thread_id}:{item.id}".encode()).digest()

    drawn = heapq.nsmallest(size, items(), random_key)
    for note in population.notes():
        console.print(f"{note}.")
    return drawn, population.size


def score(graphs: GraphStore, sheet: FilledSheet) -> Audit:
    """Labels of replies that the miner learned, or that have no stance, are counted and left out."""
    labels = _labels_by_node(graphs, sheet)
    population = _Population(graphs)
    stance_counts = np.zeros(len(STANCES))
    probability_sums = np.zeros(len(STANCES))
    sample: dict[Node, Reply] = {}
    for thread, reply in population:
        stance_counts[STANCES.index(reply.stance)] += 1
        probability_sums += reply.probabilities
        if (thread.id, reply.index) in labels:
            sample[thread.id, reply.index] = reply
    left_out = list(_left_out(labels.keys() - sample.keys(), population))
    if not sample:
        raise NothingToScoreError(
            f"no label is left to score: {'; '.join(left_out)}. Draw a new sheet from these graphs"
        )

    size = population.size
    truth = np.array([labels[node] for node in sample])
    predicted = np.array([STANCES.index(reply.stance) for reply in sample.values()])
    probabilities = np.array([reply.probabilities for reply in sample.values()])
    one_hot = np.eye(len(STANCES))[truth]
    from_sample = sample_shares(one_hot, size)
    corrected = corrected_shares(one_hot, probabilities, probability_sums / size, size)
    shares: list[_Figure] = []
    for k, stance in enumerate(STANCES):
        shares.append(("model", stance, Score(stance_counts[k] / size, np.nan, np.nan, size)))
        shares.append(("sample", stance, from_sample[k]))
        shares.append(("corrected", stance, corrected[k]))
    return Audit(
        agreement=_table("measure", list(_agreement(truth, predicted))),
        shares=_table("method", shares),
        labelled=len(sample),
        population=size,
        warnings=[*population.notes(), *left_out, *_warnings(sheet, len(sample), population)],
        coverage=coverage(graphs),
    )


def _labels_by_node(graphs: GraphStore, sheet: FilledSheet) -> dict[Node, int]:
    find = NodeFinder(graphs, "comment", [label.id for label, _ in sheet.labels])
    stances: dict[Node, int] = {}
    for label, stance in sheet.labels:
        thread, position = find(label.id, label.place, label.thread)
        if position == 0:
            raise DebateGraphError(
                f"{label.place}: {label.id!r} has no stance to check: it is a post"
            )
        if stances.setdefault((thread, position), stance) != stance:
            raise DebateGraphError(f"{label.place}: {label.id!r} already has another label")
    return stances


def _left_out(unused: set[Node], population: _Population) -> Iterator[str]:
    seen = len(unused & population.seen)
    stanceless = len(unused) - seen
    if seen:
        yield f"left out {many(seen, 'label')} of replies that the miner was trained or tuned on"
    if stanceless:
        yield f"left out {many(stanceless, 'label')} of replies that have no stance in the graphs"


def _warnings(sheet: FilledSheet, labelled: int, population: _Population) -> Iterator[str]:
    yield from sheet.warnings
    # A random sample of more of these replies is, without the others, one of the population too.
    fitting = {population.size, population.size + len(population.seen), population.answering}
    for other in sheet.populations - fitting:
        yield (
            f"the sheet was drawn from {other:,} replies, but these graphs have "
            f"{population.size:,}; the shares hold only for the graphs that it was drawn from"
        )
    if labelled < min(FEW_LABELS, population.size):
        yield f"only {many(labelled, 'label')}: below {FEW_LABELS}, the intervals are rough"


def _agreement(truth: Array, predicted: Array) -> Iterator[_Figure]:
    rows = np.arange(len(truth))
    yield "accuracy", None, hit_rate(truth == predicted)
    yield "accuracy of the commonest label", None, hit_rate(truth == np.bincount(truth).argmax())
    yield "kappa", None, with_interval(lambda r: cohen_kappa(truth[r], predicted[r]), rows)
    yield "macro-F1", None, with_interval(lambda r: macro_f1(truth[r], predicted[r]), rows)
    for k, stance in enumerate(STANCES):
        yield "precision", stance, hit_rate(truth[predicted == k] == k)
        yield "recall", stance, hit_rate(predicted[truth == k] == k)


def _table(first_column: str, figures: Sequence[_Figure]) -> pa.Table:
    names, stances, scores = zip(*figures, strict=True)
    columns = {first_column: names, "stance": stances}
    for key in ("value", "low", "high", "count"):
        values = np.array([getattr(score, key) for score in scores])
        columns[key] = pa.array(values, from_pandas=True)  # which makes NaN an empty cell
    return pa.table(columns)
