"""Downstream tasks: each names the comments that it needs, and scores vectors for them."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from debategraph.errors import DebateGraphError
from debategraph.evaluation.probes import (
    Array,
    Score,
    classification_probe,
    mean_score,
    pairwise_probe,
)
from debategraph.formats.labels import read_pairs
from debategraph.graph.dataset import DebateDataset
from debategraph.graph.labelling import Node, NodeFinder, label_nodes
from debategraph.graph.settings import LabelSettings

PARTICIPANT_THREADS, PARTICIPANT_SIZES = 60, range(20, 151)


@dataclass
class LabelProbe:
    nodes: list[Node]
    labels: list[int]
    groups: list[str]
    name, measure = "labels", "macro-F1"

    @classmethod
    def of(cls, dataset: DebateDataset, settings: LabelSettings) -> "LabelProbe":
        if settings.node != "comment":
            raise DebateGraphError(
                "evaluate probes the labels of comments; for others, use compare"
            )
        known = label_nodes(dataset, settings)
        labels = {
            (t, position): y for t, own in known.by_thread.items() for position, y in own.items()
        }
        return cls(list(labels), list(labels.values()), [known.groups.get(t, t) for t, _ in labels])

    def score(self, x: Array) -> Score:
        return classification_probe(x, self.labels, self.groups)


@dataclass
class PairProbe:
    """``nodes`` are the winners, then the losers."""

    nodes: list[Node]
    name, measure = "pairs", "accuracy"

    @classmethod
    def of(cls, dataset: DebateDataset, path: Path) -> "PairProbe":
        pairs = read_pairs(path)
        find = NodeFinder(dataset, "comment", [side.id for pair in pairs for side in pair])
        return cls(
            [find(s.id, s.place, s.thread) for side in zip(*pairs, strict=True) for s in side]
        )

    def score(self, x: Array) -> Score:
        half = len(x) // 2
        return pairwise_probe(x[:half], x[half:], [thread for thread, _ in self.nodes[:half]])


@dataclass
class Participants:
    """Does a comment's vector find its author's other comments in the thread?"""

    nodes: list[Node]
    authors: list[str]
    name, measure = "participants", "mean average precision"

    @classmethod
    def of(cls, dataset: DebateDataset) -> "Participants | None":
        """On the first threads of a usual size by the SHA-256 of their id; None if nobody writes twice."""
        ids, sizes = dataset.thread_ids, dataset.sizes
        usual = [i for i, size in enumerate(sizes) if size - 1 in PARTICIPANT_SIZES]
        small = [i for i, size in enumerate(sizes) if 3 < size <= PARTICIPANT_SIZES.stop]
        chosen = sorted(usual or small, key=lambda i: hashlib.sha256(ids[i].encode()).digest())
        written = {
            (ids[i], position): author
            for i in chosen[:PARTICIPANT_THREADS]
            for position, author in enumerate(dataset.text(i)["comment/author"])
            if author
        }
        repeats = len({(thread, author) for (thread, _), author in written.items()}) < len(written)
        return cls(list(written), list(written.values())) if repeats else None

    def score(self, x: Array) -> Score:
        unit = x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
        return self.score_similarity(lambda rows: unit[rows] @ unit[rows].T)

    def score_similarity(self, similarity: Callable[[Array], Array]) -> Score:
        """``similarity`` gives the matrix for some of ``nodes``, which are those of one thread."""
        threads, values = zip(*self._precisions(similarity), strict=True)
        return mean_score(np.array(values), threads)

    def _precisions(self, similarity: Callable[[Array], Array]) -> Iterator[tuple[str, float]]:
        threads, authors = np.array([t for t, _ in self.nodes]), np.array(self.authors)
        for thread in np.unique(threads):
            rows = np.flatnonzero(threads == thread)
            for query, scores in enumerate(similarity(rows)):
                ranked = [i for i in np.argsort(-scores, kind="stable") if i != query]
                hits = np.flatnonzero(authors[rows[ranked]] == authors[rows[query]])
                if len(hits):
                    yield thread, float(np.mean(np.arange(1, len(hits) + 1) / (hits + 1)))


Task = LabelProbe | PairProbe | Participants
