"""The stage ``predict``: a model with a head to a table of labels and probabilities, and their score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import nn

from debategraph.building.stance_tables import TRAINED_ON_COLUMN
from debategraph.data.dataset import DebateDataset, Graphs, as_dataset
from debategraph.data.labelling import LabelSource, bin_names, label_file, resolve
from debategraph.data.levels import LEVELS
from debategraph.data.sources import model_folder
from debategraph.data.views import with_candidates
from debategraph.devices import seeded
from debategraph.errors import DebateGraphError
from debategraph.evaluation.baselines import baseline_guesses, commonest_label
from debategraph.evaluation.held_out import learned_comments, scorable, without_seen
from debategraph.evaluation.metrics import Guesses, Metrics, metrics_by_name
from debategraph.labels.classes import Classes
from debategraph.labels.files import read_texts
from debategraph.labels.settings import LabelSettings
from debategraph.labels.table import Labels, text_labels
from debategraph.models.embed import note_authors_without_vectors
from debategraph.models.heads import Head, one_class
from debategraph.models.inference import Predicted, predict_items
from debategraph.models.model import Model, model_for
from debategraph.models.provenance import training_record
from debategraph.progress import log, progress
from debategraph.seen import text_fingerprint
from debategraph.storage.formats import TEXT_MODEL
from debategraph.storage.outputs import staged_file
from debategraph.storage.tables import TABLE_SUFFIXES, write_tables

TEXTS_AT_ONCE = 512


@dataclass
class Prediction:
    """What :func:`predict` did.

    Attributes:
        rows: How many were written.
        metrics: Of the ``model`` and of each baseline; empty if there was no label to score.
        notes: Which labels were left out of the metrics, and why.
    """

    rows: int
    metrics: dict[str, Metrics] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass
class _Job:
    """The predictions to come, and what is known about their score beforehand.

    ``trained_on`` has the thread's id and the comment's for each label that the head learned.
    """

    head: Head
    batches: Iterator[Predicted]
    notes: list[str] = field(default_factory=list)
    baselines: Guesses = field(default_factory=dict)
    trained_on: set[tuple[str, str]] | None = None


@seeded()
def predict(
    *inputs: Graphs,
    model: str | Path | Model,
    output: str | Path,
    labels: LabelSource | None = None,
    overwrite: bool = False,
    encoder: nn.Module | None = None,
) -> Prediction:
    """Write the label and the class probabilities that a trained head gives each item.

    The probabilities are those for classes as common as in the training labels, so their sum counts
    a class. The label is chosen so that rare classes are found too, and need not be the likeliest.

    A head of stances leaves the label empty where there is no parent to take a stance to. Its
    column ``trained_on`` marks the comments whose labels it learned, for ``build --stances``.

    Args:
        *inputs: Folders of graphs or datasets; or tables, for a model from :func:`train_text`.
        model: A model that was trained with labels, or its folder.
        output: A Parquet, CSV or TSV file.
        labels: Labels to score on; for a table, ``column:NAME``. If they name splits, only the test
            split is scored. Whatever the model or the graphs' miner learned from is left out.
        overwrite: Whether to replace an earlier output.
        encoder: For a folder that was saved with your own modules: a module of that architecture.

    Returns:
        The number of ``rows`` written, the ``metrics`` of the model and its baselines, and ``notes``
        on the labels that were left out of them.

    Example:
        >>> labels = dg.LabelSettings("column:score", bins=(5,))
        >>> model = dg.train("graphs", labels=labels, settings=dg.TrainSettings(epochs=1))
        >>> dg.predict("graphs", model=model, output="votes.csv").rows
        66
    """
    if isinstance(labels, str | Path):
        labels = LabelSettings(labels)
    with staged_file(output, overwrite, TABLE_SUFFIXES, [*inputs, label_file(labels)]) as stage:
        if isinstance(model, str | Path) and TEXT_MODEL.describes(folder := model_folder(model)):
            job = _of_texts(inputs, folder, labels)
        else:
            dataset = as_dataset(*inputs)
            if not len(dataset):
                raise DebateGraphError("the dataset has no graphs to predict for")
            loaded = model_for(dataset, model, encoder)
            if not loaded.head:
                name = model if isinstance(model, str | Path) else "model"
                raise DebateGraphError(f"{name}: this model has no head; train it with `labels`")
            job = _of_graphs(dataset, loaded, loaded.head, labels)
        head, answers = job.head, []

        def tables() -> Iterator[pa.Table]:
            for batch in job.batches:
                answers.append(torch.stack([batch.chosen, batch.true]))
                yield _table(batch, head.classes.names, job.trained_on)

        rows = write_tables(tables(), stage)

    chosen, true = torch.cat(answers, dim=1).numpy()
    if rows > 1 and len(named := set(chosen[chosen >= 0])) == 1:
        log.warning(f"Warning: {one_class(head.classes.names[named.pop()])}.")
    if labels is None:
        return Prediction(rows)
    if not (true >= 0).any():
        note = "No score: that needs test labels which the model has not seen"
        return Prediction(rows, notes=[*job.notes, note])
    guesses = {"model": (true[true >= 0], chosen[true >= 0])} | job.baselines
    return Prediction(rows, metrics_by_name(guesses, _ranks(head, labels)), job.notes)


def _table(
    batch: Predicted, names: Sequence[str], trained_on: set[tuple[str, str]] | None
) -> pa.Table:
    table, absent = batch.ids, (batch.chosen < 0).numpy()
    chosen = pa.array(batch.chosen.numpy(), mask=absent)
    table = table.append_column("label", pa.array(names).take(chosen))
    for name, column in zip(names, batch.probabilities.T, strict=True):
        table = table.append_column(f"p_{name}", pa.array(column.numpy(), mask=absent))
    if trained_on is None:
        return table
    keys = zip(table["thread_id"].to_pylist(), table["id"].to_pylist(), strict=True)
    marks = np.array([key in trained_on for key in keys], bool)
    return table.append_column(TRAINED_ON_COLUMN, pa.array(marks, mask=absent))


def _ranks(head: Head, labels: LabelSettings | Labels) -> Sequence[int] | None:
    """The labels' classes can give an order to a head that was trained without one."""
    if not (isinstance(labels, LabelSettings) and labels.classes):
        return head.classes.ranks
    listed = Classes(labels.classes, ordered=True)
    order = [
        listed.index(name, "the head's classes against `classes`") for name in head.classes.names
    ]
    return np.take(listed.ranks or [], order).tolist()


def _of_graphs(
    dataset: DebateDataset, model: Model, head: Head, labels: LabelSettings | Labels | None
) -> _Job:
    encoder, level = model.encoder, LEVELS[head.level]
    record = training_record(encoder)
    if head.level == "author":
        note_authors_without_vectors(dataset, encoder)
    marked = head.gives_stances and bool(record.labelled)
    job = _Job(head, iter(()), trained_on=learned_comments(dataset, record) if marked else None)
    graphs = dataset.with_labels(None)
    if labels is None:
        graphs = graphs.with_transform(with_candidates) if level.is_structural else graphs
    else:
        record |= dataset.miner_record()
        known = _for_head(dataset, labels, head)
        scored, job.notes = scorable(dataset, known, record, stances=head.gives_stances)
        job.baselines = baseline_guesses(dataset, scored) if scored else {}
        graphs = dataset.with_labels(scored)
    job.batches = predict_items(model.with_text_outputs(graphs), encoder, head)
    return job


def _for_head(dataset: DebateDataset, labels: LabelSettings | Labels, head: Head) -> Labels:
    """The labels, with the head's numbers for their classes."""
    is_table = isinstance(labels, Labels)
    level = labels.level if isinstance(labels, Labels) else labels.node
    if level != head.level and (is_table or level != "comment" or head.level == "link"):
        raise DebateGraphError(f"the model: its head labels {head.level}s, and the labels do not")
    if isinstance(labels, LabelSettings):
        names = head.classes.names
        if labels.bins and names[0].startswith("under ") and list(names) != bin_names(labels.bins):
            raise DebateGraphError(f"the head learned other `bins`: {', '.join(names)}")
        settings: dict[str, Any] = {"classes": names, "node": head.level}
        return resolve(dataset, replace(labels, **settings))
    numbers = [head.classes.index(name, "the labels' classes") for name in labels.classes.names]
    items = tuple(replace(item, y=numbers[item.y]) for item in resolve(dataset, labels))
    return replace(labels, classes=head.classes, items=items)


def _of_texts(tables: Sequence[Any], folder: Path, labels: LabelSettings | Labels | None) -> _Job:
    from debategraph.models.text_classifier import TextClassifier  # it imports transformers

    if not all(isinstance(one, str | Path) and not Path(one).is_dir() for one in tables):
        raise DebateGraphError(f"{folder}: was trained on a table of texts, and reads no graphs")
    model = TextClassifier.from_pretrained(folder)
    record, columns = model.record, model.config.columns
    column = labels.dump_column if isinstance(labels, LabelSettings) else None
    if labels is not None and not column:
        raise DebateGraphError(
            """a table's labels are one of its columns: `labels="column:NAME"`"""
        )
    rows = [row for path in tables for row in read_texts(path, columns, column)]
    known = text_labels(rows, model.head.classes)
    seen = {
        item for item in known if text_fingerprint(*rows[item.position].texts) in record.labelled
    }
    scored, notes = without_seen(known, seen, record)
    true = torch.full((len(rows),), -1)
    true[[item.position for item in scored]] = torch.as_tensor(scored.y)

    def batches() -> Iterator[Predicted]:
        model.announce((row.texts for row in rows), "row")
        with progress("Predicting", len(rows)) as advance:
            for start in range(0, len(rows), TEXTS_AT_ONCE):
                part = rows[start : start + TEXTS_AT_ONCE]
                sample = model.sample([row.texts for row in part], advance)
                chosen, probabilities = model.head.predict(sample)
                ids, answers = pa.table({"id": [row.id for row in part]}), true[start:][: len(part)]
                yield Predicted(ids, chosen, probabilities, answers)

    return _Job(model.head, batches(), notes, commonest_label(scored) if scored else {})
