"""A model's vectors on downstream tasks, always beside the baselines."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from debategraph.data.dataset import DebateDataset
from debategraph.data.labelling import Node
from debategraph.data.settings import LabelSettings
from debategraph.evaluation.baselines import SENTENCE_ENCODER, baseline_scores
from debategraph.evaluation.probes import Array, Score
from debategraph.evaluation.tasks import LabelProbe, PairProbe, Participants, Task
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
    """Score a probe on ``labels``, a probe on ``pairs`` of winner and loser, or else participants.

    The row ``model`` is of the vectors that ``embed`` writes; participants also has the
    ``speaker block``. ``output`` gets JSON. Labels that the model or the graphs' miner learned are
    left out, and for participants the threads that the encoder was trained on. If that leaves
    nothing, it raises ``NothingToScoreError``.
    """
    inputs = [pairs, labels and labels.source]
    with staged_file(output, overwrite, (".json",), inputs) if output else nullcontext() as stage:
        dataset, encoder = loaded(graphs, model)
        scores, notes = {}, {}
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
) -> list[Task]:
    record = encoder.trained_on | dataset.miner_record()
    tasks: list[Task] = [LabelProbe.of(dataset, labels, record)] if labels else []
    tasks += [PairProbe.of(dataset, Path(pairs), record)] if pairs else []
    if not tasks and (participants := Participants.of(dataset, encoder.trained_on)):
        tasks.append(participants)
    if not tasks:
        raise NothingToScoreError(
            "nothing to evaluate: no author writes twice in a thread that the model has not seen; "
            "give --labels or --pairs"
        )
    return tasks


def as_json(scores: Scores) -> dict[str, Any]:
    return {
        task: {name: asdict(score) for name, score in own.items()} for task, own in scores.items()
    }


def _model_scores(task: Task, dataset: DebateDataset, encoder: DebateEncoder) -> dict[str, Score]:
    scores = {"model": task.score(node_vectors(dataset, encoder, task.nodes))}
    if isinstance(task, Participants) and encoder.blocks:
        scores["speaker block"] = task.score(node_vectors(dataset, encoder, task.nodes, "speaker"))
    return scores


def node_vectors(
    dataset: DebateDataset, encoder: DebateEncoder, nodes: Sequence[Node], block: str | None = None
) -> Array:
    wanted = set(nodes)
    threads = {thread for thread, _ in wanted}
    needed = dataset.subset([i for i, name in enumerate(dataset.thread_ids) if name in threads])
    found = {
        (table["thread_id"][0].as_py(), position): vector.copy()
        for table, vectors in encoded_threads(needed, encoder, "comment", block)
        for position, vector in enumerate(vectors)
        if (table["thread_id"][0].as_py(), position) in wanted
    }
    return np.stack([found[node] for node in nodes])
