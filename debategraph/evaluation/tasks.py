"""Downstream tasks: each names the items that it needs, and scores a matrix with a row for each.

Given a ``record`` of what the vectors' model was trained on, a task leaves that out, and says so
in its ``notes``.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

import numpy as np
from sklearn.metrics.pairwise import cosine_similarity

from debategraph.data.dataset import DebateDataset
from debategraph.data.levels import LEVELS, CommentLevel
from debategraph.errors import DebateGraphError
from debategraph.evaluation.held_out import scorable, stored_threads, unseen_threads
from debategraph.evaluation.probes import classification_probe, few_shot_probe, pairwise_probe
from debategraph.labels.classes import Classes
from debategraph.labels.files import Label
from debategraph.labels.table import Item, Labels
from debategraph.scores import Array, Score, mean_score
from debategraph.seen import NothingToScoreError, TrainingRecord

PARTICIPANT_THREADS = 60
PARTICIPANT_SIZES = range(20, 151)  # comments, without the post
NO_RECORD = TrainingRecord()
_UNUSED = Classes(("no", "yes"))  # of a table that only lists items


@dataclass
class EvaluationTask:
    """A measure of some vectors.

    Attributes:
        labels: The items that it needs, in the order of the rows that ``score`` takes.
        blocks: The projection heads that are meant for it.
    """

    labels: Labels
    notes: list[str] = field(default_factory=list, kw_only=True)
    blocks: ClassVar[tuple[str, ...]] = ()

    @property
    def name(self) -> str:
        """What is scored, with the measure in brackets."""
        raise NotImplementedError

    def score(self, x: Array) -> Score:
        raise NotImplementedError

    def score_baseline(self, name: str, x: Array) -> Score:
        return self.score(x)


@dataclass
class LabelProbe(EvaluationTask):
    """A linear probe predicts the labels.

    Attributes:
        training: If the labels name splits, so many of the first items fit it, and the rest test it.
        shots: If given, it learns from only so many labels, over repeated draws.
    """

    training: int = 0
    shots: int | None = None

    @property
    def name(self) -> str:
        return f"labels, {self.shots} shots (macro-F1)" if self.shots else "labels (macro-F1)"

    @classmethod
    def of(
        cls, dataset: DebateDataset, labels: Labels, record: TrainingRecord = NO_RECORD
    ) -> "LabelProbe":
        if LEVELS[labels.level].is_structural:
            raise DebateGraphError(
                "links are held out while a head trains; score them with compare"
            )
        fitted = labels.in_split("train", "validation")
        if len(fitted) == len(labels):
            raise DebateGraphError("no label has the split test")
        scored, notes = scorable(dataset, labels, record, fitted)
        _check_any_left(len(scored), notes)
        return cls(replace(labels, items=fitted.items + scored.items), len(fitted), notes=notes)

    def score(self, x: Array) -> Score:
        y, units = self.labels.y, np.array([item.unit for item in self.labels])
        if self.shots:
            return few_shot_probe(x, y, units, self.shots, self.training)
        return classification_probe(x, y, units, self.training)


@dataclass
class PairProbe(EvaluationTask):
    """A probe tells winners from losers. ``pairs`` has their places among the items, ``[pairs, 2]``."""

    pairs: Array
    name = "pairs (accuracy)"

    @classmethod
    def of(
        cls,
        dataset: DebateDataset,
        rows: Sequence[tuple[Label, Label]],
        record: TrainingRecord = NO_RECORD,
    ) -> "PairProbe":
        sides = [
            item for item, _ in CommentLevel.locate(dataset, [s for pair in rows for s in pair])
        ]
        every = Labels("comment", _UNUSED, tuple(dict.fromkeys(sides)))
        unseen, _ = scorable(dataset, every, record)
        place = {item: i for i, item in enumerate(unseen)}
        pairs = np.array([place.get(item, -1) for item in sides]).reshape(-1, 2)
        kept = pairs[(pairs >= 0).all(1)]
        notes = record.notes(len(pairs) - len(kept), len(pairs), "pairs")
        _check_any_left(len(kept), notes)
        return cls(unseen, kept, notes=notes)

    def score(self, x: Array) -> Score:
        winners, losers = self.pairs.T
        return pairwise_probe(x[winners], x[losers], [self.labels.items[i].thread for i in winners])


@dataclass
class Participants(EvaluationTask):
    """Does a comment's vector find its author's other comments in the thread?

    An item's ``unit`` is its author. ``lineages`` has each one's position with its ancestors'.
    """

    lineages: list[set[int]] = field(default_factory=list)
    name = "participants (mean average precision)"
    blocks = ("speaker",)

    @classmethod
    def of(cls, dataset: DebateDataset, record: TrainingRecord = NO_RECORD) -> "Participants":
        """On the first threads of a usual size, by the SHA-256 of their id."""
        notes = record.notes(0, len(dataset), "threads")
        if record.encoded and len(dataset):
            dataset, notes = unseen_threads(dataset, record)
            _check_any_left(len(dataset), notes)
        ids, sizes = dataset.thread_ids, dataset.sizes
        usual = [i for i, size in enumerate(sizes) if size - 1 in PARTICIPANT_SIZES]
        small = [i for i, size in enumerate(sizes) if 3 < size <= PARTICIPANT_SIZES.stop]
        chosen = sorted(usual or small, key=lambda i: hashlib.sha256(ids[i].encode()).digest())
        items, lineages = [], []
        for thread in stored_threads(dataset.subset(chosen[:PARTICIPANT_THREADS])):
            lineage: dict[int, set[int]] = {-1: set()}
            for position, parent in enumerate(thread.parents()):
                lineage[position] = lineage[parent] | {position}
                if author := thread.comments[position].author:
                    items.append(Item(thread.id, position, 0, unit=author))
                    lineages.append(lineage[position])
        if len({(item.thread, item.unit) for item in items}) == len(items):
            raise NothingToScoreError(
                "nothing to evaluate: no author writes twice in a thread that the model has not "
                "seen; give `labels` or `pairs`"
            )
        return cls(Labels("comment", _UNUSED, tuple(items)), lineages, notes=notes)

    def score(self, x: Array) -> Score:
        return self._score(lambda rows: cosine_similarity(x[rows]))

    def score_baseline(self, name: str, x: Array) -> Score:
        """A cosine says nothing of one number, nor of two places in a tree."""
        if name == "length":
            return self._score(lambda rows: -np.abs(x[rows] - x[rows].T))
        if name == "tree":
            return self._score(partial(_walk_similarity, self.lineages))
        if name == "raw features":  # its columns have different scales
            return self.score((x - x.mean(0)) / (x.std(0) + 1e-6))
        return self.score(x)

    def _score(self, similarity: Callable[[Array], Array]) -> Score:
        """``similarity`` gives the matrix for some of the items, which are those of one thread."""
        threads, values = zip(*self._precisions(similarity), strict=True)
        return mean_score(np.array(values), threads)

    def _precisions(self, similarity: Callable[[Array], Array]) -> Iterator[tuple[str, float]]:
        """Each comment's average precision, with its thread.

        Ties are ranked in the thread's order. scikit-learn would rank them all last, which is
        another figure for the baselines of the tree and of length, where most are ties.
        """
        threads = np.array([item.thread for item in self.labels])
        authors = np.array([item.unit for item in self.labels])
        for thread in np.unique(threads):
            rows = np.flatnonzero(threads == thread)
            for query, scores in enumerate(similarity(rows)):
                ranked = [i for i in np.argsort(-scores, kind="stable") if i != query]
                hits = np.flatnonzero(authors[rows[ranked]] == authors[rows[query]])
                if len(hits):
                    yield thread, float(np.mean(np.arange(1, len(hits) + 1) / (hits + 1)))


def _walk_similarity(lineages: list[set[int]], rows: Array) -> Array:
    """Ranks pairs of comments by the walk between them: up the tree, then down.

    People take turns, so walks of even length come first, above all those with an even number of
    steps up. Among equals, the shorter comes first.
    """
    steps_up = np.array([[len(lineages[a] - lineages[b]) for b in rows] for a in rows])
    length = steps_up + steps_up.T
    parity = 2 * (length % 2) + steps_up % 2
    return -(parity * (length.max() + 1) + length)


def _check_any_left(left: int, notes: list[str]) -> None:
    if not left:
        raise NothingToScoreError(f"nothing is left to score. {'. '.join(notes)}")
