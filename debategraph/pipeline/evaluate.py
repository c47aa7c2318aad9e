"""A model's vectors on downstream tasks, always beside the baselines."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from debategraph.errors import DebateGraphError
from debategraph.evaluation.baselines import SENTENCE_ENCODER, baseline_scores
from debategraph.evaluation.probes import Array, Score
from debategraph.evaluation.tasks import LabelProbe, PairProbe, Participants, Task
from debategraph.graph.dataset import DebateDataset
from debategraph.graph.labelling import Node
from debategraph.graph.settings import LabelSettings
from debategraph.models.blocks import Blocks
from debategraph.models.encoder import DebateEncoder
from debategraph.outputs import staged_file
from debategraph.pipeline.encoding import Model, encoded_threads, loaded
from debategraph.storage import write_json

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

    The graphs should be of threads that the model was not trained on. ``output`` gets JSON.
    """
    inputs = [pairs, labels and labels.source]
    with staged_file(output, overwrite, (".json",), inputs) if output else nullcontext() as stage:
        scores = _scores(*loaded(graphs, model), labels, pairs, text_model)
        if stage:
            header = {"format": "debategraph.evaluation", "version": 1}
            write_json(stage, header | {"scores": as_json(scores)})
    return scores


def _scores(
    dataset: DebateDataset,
    encoder: DebateEncoder,
    labels: LabelSettings | None,
    pairs: str | Path | None,
    text_model: str | None,
) -> Scores:
    tasks: list[Task] = [LabelProbe.of(dataset, labels)] if labels else []
    tasks += [PairProbe.of(dataset, Path(pairs))] if pairs else []
    if not tasks and (participants := Participants.of(dataset)):
        tasks.append(participants)
    if not tasks:
        raise DebateGraphError(
            "nothing to evaluate: no author writes twice in a thread; give --labels or --pairs"
        )
    return {
        f"{task.name} ({task.measure})": {"model": model_score(task, dataset, encoder)}
        | baseline_scores(task, dataset, text_model)
        for task in tasks
    }


def as_json(scores: Scores) -> dict[str, Any]:
    return {
        task: {name: asdict(score) for name, score in own.items()} for task, own in scores.items()
    }


def model_score(task: Task, dataset: DebateDataset, encoder: DebateEncoder) -> Score:
    """Participants are found by the speaker block, where the vector does not hold that already."""
    block = (
        "speaker" if isinstance(task, Participants) and isinstance(encoder.blocks, Blocks) else None
    )
    return task.score(node_vectors(dataset, encoder, task.nodes, block))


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
