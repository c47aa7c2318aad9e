"""The stage ``evaluate``: any vectors on a downstream task, always beside the baselines."""

from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from debategraph.data.dataset import DebateDataset, Graphs, as_dataset, without_labels
from debategraph.data.labelling import LabelSource, label_file, resolve
from debategraph.devices import seeded
from debategraph.errors import DebateGraphError
from debategraph.evaluation.baselines import baseline_inputs
from debategraph.evaluation.tasks import EvaluationTask, LabelProbe, PairProbe, Participants
from debategraph.evaluation.vectors import Matrices, OwnVectors, encoder_vectors
from debategraph.labels.files import read_pairs
from debategraph.models.embed import note_authors_without_vectors
from debategraph.models.interface import block_names, untrained_twin
from debategraph.models.model import ModelSource, model_for
from debategraph.models.participants import authors_of
from debategraph.models.provenance import training_record
from debategraph.progress import log
from debategraph.scores import Score
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import write_json
from debategraph.storage.outputs import staged_file
from debategraph.text.settings import SENTENCE_ENCODER

Scores = dict[str, dict[str, Score]]  # by task, then by what was scored


@seeded()
def evaluate(
    *graphs: Graphs,
    model: ModelSource | None = None,
    vectors: Any = None,
    labels: LabelSource | None = None,
    shots: int | Sequence[int] = (),
    pairs: str | Path | None = None,
    text_model: str | None = SENTENCE_ENCODER,
    output: str | Path | None = None,
    overwrite: bool = False,
) -> Scores:
    """Score a model's vectors, or your own, on a task, beside simple baselines.

    With neither ``labels`` nor ``pairs``, the task is ``participants``: a comment's vector should
    find its author's other comments in the thread. Labels that the model or the graphs' miner
    learned are left out, and for participants the threads that the encoder was trained on.

    Args:
        *graphs: Folders written by ``build``, or datasets.
        model: Any encoder, a model's folder, or by default ``bundled``.
        vectors: In the place of a model: a file as ``embed`` writes it, or a matrix with a row for
            each comment in the order of the graphs; or for each ADU, thread or author that way.
        labels: Labels of comments, ADUs, authors, relations or threads, which a linear probe must
            predict. A thread gets the mean vector of its comments, and so does an author, unless the
            model has author vectors.
        shots: Label budgets, such as ``(20, 100)``. Each is a further task, in which the probe learns
            from that many labels in all, over ten random draws.
        pairs: A table with the ids of a ``winner`` and a ``loser``, which a probe must tell apart.
        text_model: The sentence encoder of the text baselines. None takes the graphs' own vectors.
        output: A JSON file to write the scores to as well.
        overwrite: Whether to replace that file if it is there.

    Returns:
        Scores by task, and then by what was scored: the ``model``, the same ``untrained``, the
        ``raw features`` that it reads, the other baselines, and for participants the ``speaker
        block``. A score has a ``value``, the ends ``low`` and ``high`` of its 95% interval, and the
        ``count`` of its items.

    Raises:
        DebateGraphError: If nothing is left to score.

    Example:
        >>> scores = dg.evaluate("graphs", text_model=None)
        >>> scores["participants (mean average precision)"]["model"]
        Score(value=0..., low=0..., high=0..., count=...)
    """
    budgets = [int(budget) for budget in np.atleast_1d(shots)]
    if budgets and labels is None:
        raise DebateGraphError("`shots` needs `labels`")
    if model is not None and vectors is not None:
        raise DebateGraphError("give `model` or `vectors`, and not both")
    inputs = [pairs, label_file(labels), vectors if isinstance(vectors, str | Path) else None]
    with staged_file(output, overwrite, (".json",), inputs) if output else nullcontext() as stage:
        dataset = as_dataset(*graphs)
        dataset = dataset if labels is not None or pairs else without_labels(dataset)
        encoder = None
        record = TrainingRecord.unrecorded("model")
        if vectors is None:
            loaded = model_for(dataset, "bundled" if model is None else model)
            encoder, record = loaded.encoder, training_record(loaded.encoder)
        scores, notes = {}, {}
        for task in _tasks(dataset, record, labels, pairs):
            if encoder is not None and task.labels.level == "author":
                task.notes += learned_from_notes(encoder, task.labels.by_thread)
                note_authors_without_vectors(dataset.of_threads(task.labels.by_thread), encoder)
            for note in task.notes:
                log.warning(f"{task.name.partition(' ')[0].capitalize()}: {note}.")
            if encoder is None:
                ours = {"model": OwnVectors(vectors, dataset, task.labels.level).of(task.labels)}
            else:
                needed = loaded.with_text_outputs(dataset.of_threads(task.labels.by_thread))
                ours = model_vectors(needed, task, encoder)
            baselines = baseline_inputs(dataset, task.labels, text_model)
            for variant in _with_budgets(task, budgets):
                scores[variant.name] = {name: variant.score(x) for name, x in ours.items()}
                scores[variant.name] |= {
                    n: variant.score_baseline(n, x) for n, x in baselines.items()
                }
                notes[variant.name] = task.notes
        if stage:
            header = {"format": "debategraph.evaluation", "version": 2}
            write_json(stage, header | {"scores": as_json(scores), "notes": notes})
    return scores


def model_vectors(dataset: DebateDataset, task: EvaluationTask, encoder: nn.Module) -> Matrices:
    """Those of the ``model``, of its blocks that are meant for the task, and of its untrained twin."""
    blocks = [name for name in task.blocks if name in block_names(encoder)]
    found = {}
    for prefix, one in (("", encoder), ("untrained ", None)):
        vectors = encoder_vectors(dataset, task.labels, one or untrained_twin(encoder), blocks)
        found[prefix.strip() or "model"] = vectors.pop("model")
        found |= {f"{prefix}{n} block" if n in blocks else n: x for n, x in vectors.items()}
    return found


def learned_from_notes(encoder: nn.Module, threads: Collection[str]) -> list[str]:
    """Author vectors learn no label, so their threads may be scored. Such a score is no forecast."""
    authors = authors_of(encoder)
    if not (count := sum(map(authors.learned_from, threads)) if authors else 0):
        return []
    share = f"{count:,} of these {len(threads):,} threads"
    return [f"The author vectors have seen the replies, but no label, of {share}"]


def as_json(scores: Scores) -> dict[str, Any]:
    return {
        task: {name: asdict(score) for name, score in by_method.items()}
        for task, by_method in scores.items()
    }


def _tasks(
    dataset: DebateDataset,
    record: TrainingRecord,
    labels: LabelSource | None,
    pairs: str | Path | None,
) -> list[EvaluationTask]:
    with_miner = record | dataset.miner_record()
    tasks: list[EvaluationTask] = []
    if labels is not None:
        tasks.append(LabelProbe.of(dataset, resolve(dataset, labels), with_miner))
    if pairs:
        tasks.append(PairProbe.of(dataset, read_pairs(pairs), with_miner))
    return tasks or [Participants.of(dataset, record)]


def _with_budgets(task: EvaluationTask, budgets: list[int]) -> list[EvaluationTask]:
    if not isinstance(task, LabelProbe):
        return [task]
    return [*(replace(task, shots=budget) for budget in budgets), task]
