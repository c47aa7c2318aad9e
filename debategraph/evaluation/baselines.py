"""The baselines of a task: a comment's length and counts, a sentence encoder, and the reply tree."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from debategraph.data.arrays import feature_block
from debategraph.data.dataset import DebateDataset
from debategraph.data.finder import Node
from debategraph.evaluation.scores import Array, Score
from debategraph.evaluation.tasks import EvaluationTask, Participants
from debategraph.text.sentence_encoder import SENTENCE_ENCODER, sentence_vectors


@dataclass
class _CommentInputs:
    """What the baselines know of one comment."""

    text: str
    vector: Array
    counts: Array
    parent: Node | None


def baseline_scores(
    task: EvaluationTask, dataset: DebateDataset, text_model: str | None = SENTENCE_ENCODER
) -> dict[str, Score]:
    """With no ``text_model``, a text's vector is the one that the graphs hold already."""
    by_node = _comments(dataset, {thread for thread, _ in task.nodes})
    comments = [by_node[node] for node in task.nodes]
    if text_model:
        needed = list(dict.fromkeys([*task.nodes, *(c.parent for c in comments if c.parent)]))
        encoded = sentence_vectors([by_node[node].text for node in needed], text_model)
        for node, vector in zip(needed, encoded, strict=True):
            by_node[node].vector = vector
    vectors = np.stack([c.vector for c in comments])
    parent_vectors = np.stack(
        [by_node[c.parent].vector if c.parent else np.zeros_like(c.vector) for c in comments]
    )
    counts = np.stack([c.counts for c in comments])
    length = np.log1p([[len(c.text.split())] for c in comments])
    lineages = [_lineage(node, by_node) for node in task.nodes]

    if isinstance(task, Participants):
        by_length = task.score_similarity(lambda rows: -np.abs(length[rows] - length[rows].T))
        by_tree = task.score_similarity(partial(_walk_similarity, lineages))
    else:
        depths = np.array([[len(lineage) - 1] for lineage in lineages])
        by_length = task.score(length)
        by_tree = task.score(np.hstack([np.log1p(depths), depths % 2]))
    return {
        "length": by_length,
        "counts": task.score(counts - counts.mean(0)),
        "text": task.score(vectors),
        "text with parent": task.score(np.hstack([vectors, parent_vectors])),
        "tree": by_tree,
    }


def _comments(dataset: DebateDataset, threads: set[str]) -> dict[Node, _CommentInputs]:
    comments = {}
    for index, thread in enumerate(dataset.thread_ids):
        if thread not in threads:
            continue
        data = dataset[index]
        parents = {i: (thread, parent) for i, parent in data["RepliesTo"].edge_index.T.tolist()}
        vectors = data["comment"].x[:, : dataset.features.dim].numpy().copy()
        counts = feature_block(data, dataset.features, "comment", "counts").copy()
        for i, text in enumerate(data["comment"].text):
            comments[thread, i] = _CommentInputs(text, vectors[i], counts[i], parents.get(i))
    return comments


def _lineage(node: Node | None, comments: dict[Node, _CommentInputs]) -> set[Node]:
    """A comment and its ancestors."""
    lineage = set()
    while node:
        lineage.add(node)
        node = comments[node].parent
    return lineage


def _walk_similarity(lineages: list[set[Node]], rows: Array) -> Array:
    """Ranks pairs of comments by the walk between them: up the tree, then down.

    People take turns, so walks of even length come first, above all those with an even number of
    steps up. Among equals, the shorter comes first.
    """
    steps_up = np.array([[len(lineages[a] - lineages[b]) for b in rows] for a in rows])
    length = steps_up + steps_up.T
    parity = 2 * (length % 2) + steps_up % 2
    return -(parity * (length.max() + 1) + length)
