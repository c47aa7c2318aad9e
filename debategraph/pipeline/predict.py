"""A model with a head to a table of labels and probabilities."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa
import torch

from debategraph.data.dataset import DebateDataset
from debategraph.data.labelling import label_nodes
from debategraph.data.labels import Classes
from debategraph.data.links import with_candidates
from debategraph.data.scales import class_ranks
from debategraph.data.settings import Labelled, LabelSettings
from debategraph.data.stance_tables import TRAINED_ON_COLUMN
from debategraph.data.texts import read_texts
from debategraph.errors import DebateGraphError
from debategraph.evaluation.metrics import Metrics, Ranks, beside_majority
from debategraph.evaluation.scorable import scorable_labels
from debategraph.evaluation.unseen import learned_comments
from debategraph.models.encoder import DebateEncoder
from debategraph.models.folders import model_folder
from debategraph.models.heads import Head, HeadConfig, one_class
from debategraph.models.inference import Predicted, loaded, predict_nodes
from debategraph.pipeline.head_scores import baseline_metrics
from debategraph.progress import console, progress
from debategraph.seen import TrainingRecord, text_fingerprint
from debategraph.storage.formats import TRAINED_ON
from debategraph.storage.outputs import staged_file
from debategraph.storage.tables import TABLE_SUFFIXES, write_tables


@dataclass
class Prediction:
    """What :func:`predict` did.

    Attributes:
        rows: how many were written.
        metrics: of the ``model`` and of each baseline; empty if there was no label to score.
        notes: which labels were left out of the metrics, and why.
    """

    rows: int
    metrics: dict[str, Metrics] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass
class _Job:
    """The predictions to come, and what is known about their score beforehand.

    ``trained_on`` has the thread's id and the comment's for each label that the head learned.
    """

    batches: Iterator[Predicted]
    notes: list[str] = field(default_factory=list)
    baselines: dict[str, Metrics] = field(default_factory=dict)
    trained_on: set[tuple[str, str]] | None = None


def predict(
    *inputs: str | Path | DebateDataset,
    model: str | Path,
    output: str | Path,
    labels: LabelSettings | None = None,
    overwrite: bool = False,
    encoder: DebateEncoder | None = None,
) -> Prediction:
    """Write the label and the class probabilities that a trained head gives each item.

    A head of stances leaves the label empty where there is no parent to take a stance to. Its
    column ``trained_on`` marks the comments whose labels it learned, for ``build --stances``.

    Args:
        *inputs: Folders of graphs or datasets; or tables, for a model from :func:`train_text`.
        model: The folder of a model that was trained with labels.
        output: A Parquet, CSV or TSV file.
        labels: Labels to score on; for a table, ``column:NAME``. If they name splits, only the test
            split is scored. Whatever the model or the graphs' miner learned from is left out.
        overwrite: Whether to replace an earlier output.
        encoder: The model's encoder, already loaded, if it has modules of your own.

    Returns:
        The number of ``rows`` written, the ``metrics`` of the model and its baselines, and ``notes``
        on the labels that were left out of them.

    Example:
        >>> labels = dg.LabelSettings("column:score", bins=(5,))
        >>> _ = dg.train("graphs", output="votes", labels=labels, settings=dg.TrainSettings(epochs=1))
        >>> dg.predict("graphs", model="votes", output="votes.csv").rows
        66
    """
    model = model_folder(model)
    head = Head.from_pretrained(model)
    record = TrainingRecord.read(model, "model")
    classes = head.config.classes
    ranks = _ranks(head.config, labels)
    truth: list[int] = []
    guesses: list[int] = []
    chosen_classes: set[int] = set()
    if labels and (labels.node == "link") != (head.config.node == "link"):
        raise DebateGraphError(
            f"{model}: its head labels {head.config.node}s, which {labels.source} does not"
        )

    def tables(job: _Job) -> Iterator[pa.Table]:
        for ids, probabilities, true in job.batches:
            chosen, absent = head.choose(probabilities), probabilities[:, 0].isnan().numpy()
            chosen_classes.update(chosen[~absent].tolist())
            truth.extend(true[true >= 0].tolist())
            guesses.extend(chosen[true >= 0].tolist())
            names = pa.array(classes).take(pa.array(chosen.numpy(), mask=absent))
            table = ids.append_column("label", names)
            for name, column in zip(classes, probabilities.T, strict=True):
                table = table.append_column(f"p_{name}", pa.array(column.numpy(), mask=absent))
            if job.trained_on is not None:
                keys = zip(ids["thread_id"].to_pylist(), ids["id"].to_pylist(), strict=True)
                marks = np.array([key in job.trained_on for key in keys], bool)
                table = table.append_column(TRAINED_ON_COLUMN, pa.array(marks, mask=absent))
            yield table

    sources = [*inputs, labels and labels.source]
    with staged_file(output, overwrite, TABLE_SUFFIXES, sources) as stage:
        if head.config.node == "text":
            job = _of_texts(inputs, model, labels, record)
        else:
            dataset, body = loaded(inputs, encoder or model)
            job = _of_graphs(dataset, body, head, labels, record, ranks)
            if head.config.gives_stances and (model / TRAINED_ON.file).exists():
                job.trained_on = learned_comments(dataset, record)
        rows = write_tables(tables(job), stage)
    if rows > 1 and len(chosen_classes) == 1:
        console.print(f"Warning: {one_class(classes[chosen_classes.pop()])}.")
    if labels and truth:  # a dataset may bring a y of its own, which nothing has checked
        return Prediction(rows, beside_majority(truth, guesses, ranks) | job.baselines, job.notes)
    if labels:
        job.notes.append("No score: that needs test labels which the model has not seen")
    return Prediction(rows, notes=job.notes)


def _ranks(head: HeadConfig, labels: LabelSettings | None) -> Ranks:
    """``--classes`` can give an order to a head that was trained without one."""
    if labels and labels.classes:
        listed = Classes(labels.classes)
        order = [
            listed.index(name, "the head's classes against --classes") for name in head.classes
        ]
        return np.take(class_ranks(listed.names, declared=True) or [], order).tolist()
    return class_ranks(head.classes, head.ordered)


def _of_graphs(
    dataset: DebateDataset,
    encoder: DebateEncoder,
    head: Head,
    labels: LabelSettings | None,
    record: TrainingRecord,
    ranks: Ranks,
) -> _Job:
    config = head.config
    if not labels:
        asked = dataset.with_transform(with_candidates) if config.node == "link" else dataset
        return _Job(predict_nodes(asked, encoder, head))
    node = cast(Labelled, config.node)
    known = label_nodes(dataset, replace(labels, classes=config.classes, node=node))
    tested = replace(known.for_testing(), ranks=ranks)
    record |= encoder.trained_on | dataset.miner_record()
    scored, notes = scorable_labels(dataset, tested, record, config.gives_stances)
    if known.splits:
        notes.insert(0, f"The test split has {tested.count:,} of the {known.count:,} labels")

    def batches() -> Iterator[Predicted]:
        for ids, probabilities, true in predict_nodes(scored.on(dataset), encoder, head):
            seen = [thread not in scored.by_thread for thread in ids["thread_id"].to_pylist()]
            unscored = torch.tensor(seen, dtype=torch.bool) | probabilities[:, 0].isnan()
            yield ids, probabilities, true.masked_fill(unscored, -1)

    return _Job(batches(), notes, baseline_metrics(dataset, scored) if scored.count else {})


def _of_texts(
    tables: Sequence, folder: Path, labels: LabelSettings | None, record: TrainingRecord
) -> _Job:
    from debategraph.models.text_classifier import TextClassifier  # it imports transformers

    model = TextClassifier.from_pretrained(folder)
    column = labels.dump_column if labels else None
    if labels and not column:
        raise DebateGraphError("a table's labels are one of its columns: --labels column:NAME")
    rows = [row for path in tables for row in read_texts(path, model.columns, column)]
    classes, notes = Classes(model.head.config.classes), []
    true = torch.tensor([classes.index(row.label, row.place) for row in rows])
    if column:
        labelled = int((true >= 0).sum())
        true[[row.split in ("train", "validation") for row in rows]] = -1
        tested = int((true >= 0).sum())
        true[[text_fingerprint(*row.texts) in record.labelled for row in rows]] = -1
        if any(row.split for row in rows):
            notes.append(f"The test split has {tested:,} of the {labelled:,} labels")
        notes += record.notes(tested - int((true >= 0).sum()), tested, "labels")

    def batches() -> Iterator[Predicted]:
        with progress("Predicting", len(rows)) as advance:
            for start in range(0, len(rows), 512):
                part = rows[start : start + 512]
                probabilities = model.probabilities([row.texts for row in part])
                ids = pa.table({"id": [row.id for row in part]})
                yield ids, probabilities, true[start : start + 512]
                advance(len(part))

    return _Job(batches(), notes)
