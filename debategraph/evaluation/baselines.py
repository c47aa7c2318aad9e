"""What a user has without us: a comment's length and counts, a sentence encoder, and the bare reply tree."""

from functools import partial

import numpy as np

from debategraph.data.dataset import DebateDataset
from debategraph.data.labelling import Node
from debategraph.evaluation.probes import Array, Score
from debategraph.evaluation.tasks import Participants, Task
from debategraph.text.counts import COUNT_NAMES
from debategraph.text.sentence_encoder import SENTENCE_ENCODER, sentence_vectors


def baseline_scores(
    task: Task, dataset: DebateDataset, text_model: str | None = SENTENCE_ENCODER
) -> dict[str, Score]:
    """With no ``text_model``, the text's vector is the mean that the graphs hold already."""
    wanted, texts, stored = {thread for thread, _ in task.nodes}, {}, {}
    parents: dict[Node, Node] = {}
    counts, features = {}, dataset.features
    first = features.summary_size
    for index, thread in enumerate(dataset.thread_ids):
        if thread in wanted:
            data = dataset[index]
            parents |= {
                (thread, a): (thread, b) for a, b in data["RepliesTo"].edge_index.T.tolist()
            }
            for position, text in enumerate(data["comment"].text):
                texts[thread, position] = text
                x = data["comment"].x[position].numpy()
                stored[thread, position] = x[: features.dim].copy()
                counts[thread, position] = x[first : first + len(COUNT_NAMES)].copy()
    needed = list(dict.fromkeys([*task.nodes, *(parents[n] for n in task.nodes if n in parents)]))
    if text_model:
        stored = dict(
            zip(needed, sentence_vectors([texts[n] for n in needed], text_model), strict=True)
        )
    own = np.stack([stored[node] for node in task.nodes])
    above = np.stack([stored[parents[n]] if n in parents else 0 * stored[n] for n in task.nodes])
    length = np.log1p([[len(texts[node].split())] for node in task.nodes])
    lineages = [_lineage(node, parents) for node in task.nodes]

    if isinstance(task, Participants):
        by_length = task.score_similarity(lambda rows: -np.abs(length[rows] - length[rows].T))
        by_tree = task.score_similarity(partial(_walk_similarity, lineages))
    else:
        depths = np.array([[len(lineage) - 1] for lineage in lineages])
        by_length = task.score(length)
        by_tree = task.score(np.hstack([np.log1p(depths), depths % 2]))
    plain = np.stack([counts[node] for node in task.nodes])
    with_parent = task.score(np.hstack([own, above]))
    return {
        "length": by_length,
        "counts": task.score(plain - plain.mean(0)),
        "text": task.score(own),
        "text with parent": with_parent,
        "tree": by_tree,
    }


def _lineage(node: Node, parents: dict[Node, Node]) -> set[Node]:
    lineage = {node}
    while node in parents:
        lineage.add(node := parents[node])
    return lineage


def _walk_similarity(lineages: list[set[Node]], rows: Array) -> Array:
    """People take turns, so even walks come first, above all those with even legs; then short ones."""
    up = np.array([[len(lineages[a] - lineages[b]) for b in rows] for a in rows])
    walks = up + up.T
    return -(walks + (2 * (walks % 2) + up % 2) * (walks.max() + 1))
