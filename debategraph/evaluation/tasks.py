"""Downstream tasks: each names the comments that it needs, and scores vectors for them.

Given a ``record`` of what the vectors' model was trained on, a task leaves that out, and says so
in its ``notes``.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from sklearn.metrics.pairwise import cosine_similarity

from debategraph.data.dataset import DebateDataset
from debategraph.data.finder import Node, NodeFinder
from debategraph.data.labelling import NodeLabels, label_nodes
from debategraph.data.labels import Classes, Label
from debategraph.data.settings import LabelSettings
from debategraph.errors import DebateGraphError
from debategraph.evaluation.probes import classification_probe, pairwise_probe
from debategraph.evaluation.scores import Array, Score, mean_score
from debategraph.evaluation.unseen import labels_record, unseen_labels, unseen_threads
from debategraph.seen import NothingToScoreError, TrainingRecord

PARTICIPANT_THREADS = 60
PARTICIPANT_SIZES = range(20, 151)  # comments, without the post
NO_RECORD = TrainingRecord()


@dataclass
class LabelProbe:
    """If the labels name splits, the first ``training`` nodes fit the probe, and the rest test it."""

    nodes: list[Node]
    labels: list[int]
    groups: list[str]
    training: int = 0
    notes: list[str] = field(default_factory=list)
    name = "labels"
    measure = "macro-F1"

    @classmethod
    def of(
        cls, dataset: DebateDataset, settings: LabelSettings, record: TrainingRecord = NO_RECORD
    ) -> "LabelProbe":
        if settings.node != "comment":
            raise DebateGraphError(
                "evaluate probes the labels of comments; for others, use compare"
            )
        known = label_nodes(dataset, settings)
        tested = known.for_testing()
        if not tested.count:
            raise DebateGraphError(f"{settings.source}: no label has the split test")
        fitted = known.without(tested)
        scored, notes = unseen_labels(dataset, tested, record | labels_record(dataset, fitted))
        if known.splits:
            notes.insert(0, f"The test split has {tested.count:,} of the {known.count:,} labels")
        _check_any_left(scored.count, notes)
        labels = {
            (thread, position): y
            for thread, classes in [*fitted.by_thread.items(), *scored.by_thread.items()]
            for position, y in classes.items()
        }
        groups = [known.groups.get(thread, thread) for thread, _ in labels]
        return cls(list(labels), list(labels.values()), groups, fitted.count, notes)

    def score(self, x: Array) -> Score:
        return classification_probe(x, self.labels, self.groups, self.training)


@dataclass
class PairProbe:
    """``nodes`` are the winners, then the losers."""

    nodes: list[Node]
    notes: list[str] = field(default_factory=list)
    name = "pairs"
    measure = "accuracy"

    @classmethod
    def of(
        cls,
        dataset: DebateDataset,
        rows: Sequence[tuple[Label, Label]],
        record: TrainingRecord = NO_RECORD,
    ) -> "PairProbe":
        find = NodeFinder(dataset, "comment", [side.id for pair in rows for side in pair])
        pairs = [[find(side.id, side.place, side.thread) for side in pair] for pair in rows]
        labels = NodeLabels("comment", Classes(["winner", "loser"]))
        for pair in pairs:
            for side, (thread, position) in enumerate(pair):
                labels.by_thread.setdefault(thread, {})[position] = side
        unseen = unseen_labels(dataset, labels, record)[0].by_thread
        kept = [pair for pair in pairs if all(i in unseen.get(thread, ()) for thread, i in pair)]
        notes = record.notes(len(pairs) - len(kept), len(pairs), "pairs")
        _check_any_left(len(kept), notes)
        winners, losers = zip(*kept, strict=True)
        return cls([*winners, *losers], notes)

    def score(self, x: Array) -> Score:
        half = len(x) // 2
        return pairwise_probe(x[:half], x[half:], [thread for thread, _ in self.nodes[:half]])


@dataclass
class Participants:
    """Does a comment's vector find its author's other comments in the thread?"""

    nodes: list[Node]
    authors: list[str]
    notes: list[str] = field(default_factory=list)
    name = "participants"
    measure = "mean average precision"

    @classmethod
    def of(
        cls, dataset: DebateDataset, record: TrainingRecord = NO_RECORD
    ) -> "Participants | None":
        """On the first threads of a usual size by the SHA-256 of their id; None if nobody writes twice."""
        notes = record.notes(0, len(dataset), "threads")
        if record.encoded and len(dataset):
            dataset, notes = unseen_threads(dataset, record)
            _check_any_left(len(dataset), notes)
        ids, sizes = dataset.thread_ids, dataset.sizes
        usual = [i for i, size in enumerate(sizes) if size - 1 in PARTICIPANT_SIZES]
        small = [i for i, size in enumerate(sizes) if 3 < size <= PARTICIPANT_SIZES.stop]
        chosen = sorted(usual or small, key=lambda i: hashlib.sha256(ids[i].encode()).digest())
        authors = {}
        for i in chosen[:PARTICIPANT_THREADS]:
            for position, author in enumerate(dataset.text(i)["comment/author"]):
                if author:
                    authors[ids[i], position] = author
        participants = {(thread, author) for (thread, _), author in authors.items()}
        if len(participants) == len(authors):
            return None
        return cls(list(authors), list(authors.values()), notes)

    def score(self, x: Array) -> Score:
        return self.score_similarity(lambda rows: cosine_similarity(x[rows]))

    def score_similarity(self, similarity: Callable[[Array], Array]) -> Score:
        """``similarity`` gives the matrix for some of ``nodes``, which are those of one thread."""
        threads, values = zip(*self._precisions(similarity), strict=True)
        return mean_score(np.array(values), threads)

    def _precisions(self, similarity: Callable[[Array], Array]) -> Iterator[tuple[str, float]]:
        """Each comment's average precision, with its thread.

        Ties are ranked in the thread's order. scikit-learn would rank them all last, which is
        another figure for the baselines of the tree and of length, where most are ties.
        """
        threads = np.array([thread for thread, _ in self.nodes])
        authors = np.array(self.authors)
        for thread in np.unique(threads):
            rows = np.flatnonzero(threads == thread)
            for query, scores in enumerate(similarity(rows)):
                ranked = [i for i in np.argsort(-scores, kind="stable") if i != query]
                hits = np.flatnonzero(authors[rows[ranked]] == authors[rows[query]])
                if len(hits):
                    yield thread, float(np.mean(np.arange(1, len(hits) + 1) / (hits + 1)))


def _check_any_left(left: int, notes: list[str]) -> None:
    if not left:
        raise NothingToScoreError(f"nothing is left to score. {'. '.join(notes)}")


EvaluationTask = LabelProbe | PairProbe | Participants
