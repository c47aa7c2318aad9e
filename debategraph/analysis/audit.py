"""Check the model's stances against the user's own labels of a random sample of replies."""

import hashlib
import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from debategraph.analysis.audit_sheets import Filled, Item
from debategraph.analysis.coverage import coverage
from debategraph.analysis.intervals import corrected_shares, hit_rate, sample_shares
from debategraph.analysis.replies import Reply, replies, title
from debategraph.analysis.tables import each_thread
from debategraph.data.dataset import DebateDataset
from debategraph.data.labelling import Node, NodeFinder, answers_parent
from debategraph.data.labels import Label
from debategraph.errors import DebateGraphError
from debategraph.evaluation.probes import Array, Score, macro_f1, with_interval
from debategraph.progress import console
from debategraph.seen import NothingToScoreError, ThreadFingerprints
from debategraph.threads import STANCES, Thread
from debategraph.wording import many

FEW_LABELS = 50


@dataclass(frozen=True)
class Audit:
    """Every figure has its 95% interval in ``low`` and ``high``.

    Attributes:
        agreement: ``measure``, ``value``, and the ``count`` of labels behind it: accuracy, kappa
            and macro-F1, the accuracy of the commonest label, and each ``stance``'s precision and recall.
        shares: of each ``stance`` in the population, by ``method``: as the ``model`` counts it (which
            has no interval), from the ``sample`` alone, and ``corrected``.
        labelled, population: how many replies have a label, and how many they were drawn from.
            The population is the replies with a stance that the miner was not trained or tuned on.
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

    They have a stance, and the miner did not learn their label. The
    other replies of a thread that it learned from stay, since the audit is of this very corpus.

    Attributes:
        size: how many were yielded.
        seen: the replies that are left out since the miner learned their label.
        answering: how many replies have a text and answer one, with a stance or without.
    """

    def __init__(self, dataset: DebateDataset) -> None:
        self.dataset, self.record = dataset, dataset.miner_record()
        self.size, self.answering, self.seen = 0, 0, set[Node]()

    def __iter__(self) -> Iterator[tuple[Thread, Reply]]:
        for data, thread in each_thread(self.dataset, "Reading replies"):
            fingerprints = ThreadFingerprints(thread).comments
            self.answering += int(answers_parent(data).sum())
            for reply in replies(thread):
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


def draw(dataset: DebateDataset, size: int, seed: int) -> tuple[list[Item], int]:
    """A simple random sample, and how many replies it was drawn from.

    It is in random order, so that its first rows are such a sample too. It depends on the ids and
    the seed alone, and a larger one begins with the smaller.
    """
    if size < 1:
        raise DebateGraphError(f"the size of a sample must be at least 1, not {size}")
    population = _Population(dataset)

    def items() -> Iterator[Item]:
        for thread, reply in population:
            own, parent = thread.comments[reply.index], thread.comments[reply.parent]
            yield Item(thread.id, own.id, title(thread), parent.text, own.text)

    def lot(item: Item) -> bytes:
        return hashlib.sha256(f"{seed}:{item.thread_id}:{item.id}".encode()).digest()

    drawn = heapq.nsmallest(size, items(), lot)
    for note in population.notes():
        console.print(f"{note}.")
    return drawn, population.size


def score(dataset: DebateDataset, sheet: Filled) -> Audit:
    """Labels of replies that the miner learned, or that have no stance, are counted and left out."""
    find = NodeFinder(dataset, "comment", [label.id for label, _ in sheet.labels])
    given: dict[Node, tuple[Label, int]] = {}
    for label, stance in sheet.labels:
        if (
            given.setdefault(find(label.id, label.place, label.thread), (label, stance))[1]
            != stance
        ):
            raise DebateGraphError(f"{label.place}: {label.id!r} already has another label")
    truth, sampled, counts, chances = [], [], np.zeros(len(STANCES)), np.zeros(len(STANCES))
    audited = _Population(dataset)
    for thread, reply in audited:
        counts[STANCES.index(reply.stance)] += 1
        chances += reply.chances
        if found := given.pop((thread.id, reply.index), None):
            truth.append(found[1])
            sampled.append(reply)
    left_out = list(_left_out(given, audited))
    if not truth:
        raise NothingToScoreError(
            f"no label is left to score: {'; '.join(left_out)}. Draw a new sheet from these graphs"
        )
    population, y = int(counts.sum()), np.array(truth)
    one_hot, guess = np.eye(len(STANCES))[y], np.array([reply.chances for reply in sampled])
    shares = {
        "model": [Score(n / population, np.nan, np.nan, population) for n in counts],
        "sample": sample_shares(one_hot, population),
        "corrected": corrected_shares(one_hot, guess, chances / population, population),
    }
    return Audit(
        _table(
            "measure", list(_agreement(y, np.array([STANCES.index(r.stance) for r in sampled])))
        ),
        _table(
            "method", [(m, s, own[k]) for k, s in enumerate(STANCES) for m, own in shares.items()]
        ),
        len(y),
        population,
        [*audited.notes(), *left_out, *_warnings(sheet, len(y), audited)],
        coverage(dataset),
    )


def _left_out(unused: dict[Node, tuple[Label, int]], audited: _Population) -> Iterator[str]:
    for (_, position), (label, _) in unused.items():
        if not position:
            raise DebateGraphError(
                f"{label.place}: {label.id!r} has no stance to check: it is a post"
            )
    if seen := len(unused.keys() & audited.seen):
        yield f"left out {many(seen, 'label')} of replies that the miner was trained or tuned on"
    if stanceless := len(unused) - seen:
        yield f"left out {many(stanceless, 'label')} of replies that have no stance in the graphs"


def _warnings(sheet: Filled, labelled: int, audited: _Population) -> Iterator[str]:
    yield from sheet.warnings
    population = audited.size
    # A random sample of more of these replies is, without the others, one of the population too.
    for other in sheet.populations - {
        population,
        population + len(audited.seen),
        audited.answering,
    }:
        yield (
            f"the sheet was drawn from {other:,} replies, but these graphs have {population:,}; the "
            "shares hold only for the graphs that it was drawn from"
        )
    if labelled < min(FEW_LABELS, population):
        yield f"only {many(labelled, 'label')}: below {FEW_LABELS}, the intervals are rough"


def _agreement(truth: Array, guess: Array) -> Iterator[tuple[str, str | None, Score]]:
    rows = np.arange(len(truth))
    yield "accuracy", None, hit_rate(truth == guess)
    yield "accuracy of the commonest label", None, hit_rate(truth == np.bincount(truth).argmax())
    yield "kappa", None, with_interval(lambda r: _kappa(truth[r], guess[r]), rows)
    yield "macro-F1", None, with_interval(lambda r: macro_f1(truth[r], guess[r]), rows)
    for k, stance in enumerate(STANCES):
        yield "precision", stance, hit_rate(truth[guess == k] == k)
        yield "recall", stance, hit_rate(guess[truth == k] == k)


def _kappa(truth: Array, guess: Array) -> float:
    """Cohen's; 0 where both sides only ever say one thing."""
    first, second = (np.bincount(side, minlength=len(STANCES)) for side in (truth, guess))
    by_chance = first @ second / len(truth) ** 2
    return float(((truth == guess).mean() - by_chance) / (1 - by_chance)) if by_chance < 1 else 0.0


def _table(name: str, rows: Sequence[tuple[str, str | None, Score]]) -> pa.Table:
    names, stances, scores = zip(*rows, strict=True)
    figures = {
        key: pa.array(np.array([getattr(score, key) for score in scores]), from_pandas=True)
        for key in ("value", "low", "high", "count")
    }
    return pa.table({name: names, "stance": stances} | figures)
