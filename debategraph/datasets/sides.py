"""Telling allies from opponents among a thread's authors: the measure, and its baselines."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from torch import nn

from debategraph.analysis.replies import Reply, replies
from debategraph.analysis.sides import camps
from debategraph.data.dataset import DebateDataset
from debategraph.evaluation.scores import Array
from debategraph.models.interface import block_names
from debategraph.pipeline.embed import level_vectors
from debategraph.threads import Thread

Sides = Mapping[str, Any]  # a number or a vector for each author of one thread


def side_aucs(crowd: Mapping[str, Mapping[str, int]], sides: Mapping[str, Sides]) -> Array:
    """By thread: how well the inner product of two labelled authors' sides tells that they share one.

    ``crowd`` has the true side of authors, by their name in lower case. A thread counts if it has both
    allies and opponents, and an author who was given no side gets 0.
    """
    aucs = []
    for thread, known in crowd.items():
        truth = np.array(list(known.values()))
        a, b = np.triu_indices(len(truth), 1)
        if len(set(truth[a] == truth[b])) == 2:
            by_author = {author.casefold(): side for author, side in sides[thread].items()}
            nowhere = 0 * next(iter(by_author.values()), 0)
            side = np.array([np.atleast_1d(by_author.get(author, nowhere)) for author in known])
            aucs.append(roc_auc_score(truth[a] == truth[b], (side[a] * side[b]).sum(-1)))
    return np.array(aucs)


def encoder_sides(dataset: DebateDataset, encoder: nn.Module) -> dict[str, Sides]:
    """By thread, each participant's last vector at unit length: the ``stance`` block, if there is one."""
    block = "stance" if block_names(encoder) else None
    sides: dict[str, dict[str, Array]] = defaultdict(dict)
    for rows, vectors in level_vectors(dataset, encoder, "participant", block):
        for row, vector in zip(rows.to_pylist(), vectors, strict=True):  # in the order of rounds
            sides[row["thread_id"]][row["id"]] = normalize(vector[None])[0]
    return dict(sides)


def text_sides(dataset: DebateDataset) -> dict[str, Sides]:
    """By thread, the mean of each author's text vectors, at unit length."""
    sides: dict[str, Sides] = {}
    for data in dataset:
        node = data["comment"]
        sums: dict[str, Any] = defaultdict(float)
        for author, vector in zip(node.author, node.x[:, : dataset.features.dim], strict=True):
            sums[author] += vector.numpy()
        sides[data.thread_id] = {name: normalize(total[None])[0] for name, total in sums.items()}
    return sides


def tables_sides(thread: Thread) -> Sides:
    """The column ``side`` of the tables: a signed network of the miner's stances."""
    return camps(thread, replies(thread)).sides


def sides_without_text(thread: Thread) -> Sides:
    """The same model, told that every reply disagrees."""
    opposed = [Reply(r.index, r.parent, "disagree", (1, 0, 0), True) for r in replies(thread)]
    return camps(thread, opposed).sides


def spectral_sides(thread: Thread) -> Sides:
    """Whoever replies to someone opposes them, and that network is cut spectrally."""
    names = list(dict.fromkeys(c.author for c in thread.comments if c.author))
    ties = np.zeros((len(names), len(names)))
    for comment, parent in zip(thread.comments[1:], thread.parents()[1:], strict=True):
        source, target = comment.author, thread.comments[parent].author
        if source and target and source != target and not comment.orphan:
            ties[names.index(source), names.index(target)] += 1
    ties += ties.T
    scale = np.maximum(ties.sum(1), 1) ** -0.5
    return dict(zip(names, np.linalg.eigh(scale[:, None] * ties * scale)[1][:, 0], strict=True))


BASELINES: dict[str, Callable[[Thread], Sides]] = {
    "side, of the tables": tables_sides,
    "no text, the same model": sides_without_text,
    "no text, cut spectrally": spectral_sides,
}
