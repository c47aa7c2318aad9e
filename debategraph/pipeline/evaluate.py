"""A model's vectors on downstream tasks, always beside the baselines."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from debategraph.data.dataset import DebateDataset
from debategraph.data.finder import Node
from debategraph.data.labels import read_pairs
from debategraph.data.settings import LabelSettings
from debategraph.evaluation.baselines import SENTENCE_ENCODER, baseline_scores
from debategraph.evaluation.scores import Array, Score
from debategraph.evaluation.tasks import EvaluationTask, LabelProbe, PairProbe, Participants
from debategraph.models.encoder import DebateEncoder
from debategraph.models.inference import Model, encoded_threads, loaded
from debategraph.progress import console
from debategraph.seen import NothingToScoreError
from debategraph.storage.formats import write_json
from debategraph.storage.outputs import staged_file

Scores = dict[str, dict[str, Score]]  # by task, then by what was scored


def evaluate(
    *graphs: str | Path | DebateDataset,
    model: Model = "bundled",
    labels: LabelSettings | None = None,
    pairs: str | Path | None = None,
    text_model: str | None = SENTENCE_ENCODER,
    output: str | Path | None = None,
    overwrite: bool = False,
) -> Scores:
    """Score the vectors that ``embed`` writes on a task, beside simple baselines.

    With neither ``labels`` nor ``pairs``, the task is ``participants``: a comment's vector should
    find its author's other comments in the thread. Labels that the model or the graphs' miner
    learned are left out, and for participants the threads that the encoder was trained on.

    Args:
        graphs: folders written by ``build``, or datasets.
        model: an encoder, its folder, or ``bundled``.
        labels: labels of comments, which a linear probe must predict.
        pairs: a table with the ids of a ``winner`` and a ``loser``, which a probe must tell apart.
        text_model: the sentence encoder of the text baselines. None takes the graphs' own vectors.
        output: a JSON file to write the scores to as well.
        overwrite: replace that file if it is there.

    Returns:
        Scores by task, and then by what was scored: the ``model``, each baseline, and for
        participants the ``speaker block``. A score has a ``value``, the ends ``low`` and ``high``
        of its 95% interval, and the ``count`` of its items.

    Raises:
        DebateGraphError: if nothing is left to score.

    Example:
        >>> scores = dg.evaluate("graphs", text_model=None)
        >>> scores["participants (mean average precision)"]["model"]
        Score(value=0..., low=0..., high=0..., count=...)
    """
    inputs = [pairs, labels and labels.source]
    with staged_file(output, overwrite, (".json",), inputs) if output else nullcontext() as stage:
        dataset, encoder = loaded(graphs, model)
        scores = {}
        notes = {}
        for task in _tasks(dataset, encoder, labels, pairs):
            name = f"{task.name} ({task.measure})"
            for note in task.notes:
                console.print(f"{task.name.capitalize()}: {note}.")
            notes[name] = task.notes
            scores[name] = _model_scores(task, dataset, encoder)
            scores[name] |= baseline_scores(task, dataset, text_model)
        if stage:
            header = {"format": "debategraph.evaluation", "version": 2}
            write_json(stage, header | {"scores": as_json(scores), "notes": notes})
    return scores


def _tasks(
    dataset: DebateDataset,
    encoder: DebateEncoder,
    labels: LabelSettings | None,
    pairs: str | Path | None,
) -> list[EvaluationTask]:
    record = encoder.trained_on | dataset.miner_record()
    tasks: list[EvaluationTask] = []
    if labels:
        tasks.append(LabelProbe.of(dataset, labels, record))
    if pairs:
        tasks.append(PairProbe.of(dataset, read_pairs(Path(pairs)), record))
    if tasks:
        return tasks
    participants = Participants.of(dataset, encoder.trained_on)
    if not participants:
        raise NothingToScoreError(
            "nothing to evaluate: no author writes twice in a thread that the model has not seen; "
            "give --labels or --pairs"
        )
    return [participants]


def as_json(scores: Scores) -> dict[str, Any]:
    return {
        task: {name: asdict(score) for name, score in by_method.items()}
        for task, by_method in scores.items()
    }


def _model_scores(
    task: EvaluationTask, dataset: DebateDataset, encoder: DebateEncoder
) -> dict[str, Score]:
    scores = {"model": task.score(node_vectors(dataset, encoder, task.nodes))}
    if isinstance(task, Participants) and encoder.blocks:
        scores["speaker block"] = task.score(node_vectors(dataset, encoder, task.nodes, "speaker"))
    return scores


def node_vectors(
    dataset: DebateDataset, encoder: DebateEncoder, nodes: Sequence[Node], block: str | None = None
) -> Array:
    """The vectors of these comments, ``[nodes, size]``."""
    wanted = set(nodes)
    threads = {thread for thread, _ in wanted}
    needed = dataset.subset([i for i, name in enumerate(dataset.thread_ids) if name in threads])
    by_node = {}
    for rows, vectors in encoded_threads(needed, encoder, "comment", block):
        thread = rows["thread_id"][0].as_py()
        for position, vector in enumerate(vectors):
            if (thread, position) in wanted:
                by_node[thread, position] = vector.copy()  # a view would keep the whole thread's
    return np.stack([by_node[node] for node in nodes])
