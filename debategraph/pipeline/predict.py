"""A model with a head to a table of labels and probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
import torch
from torch import Tensor

from debategraph.errors import DebateGraphError
from debategraph.evaluation.metrics import beside_majority
from debategraph.formats.labels import Classes
from debategraph.formats.results import TABLE_SUFFIXES, write_tables
from debategraph.formats.texts import read_texts
from debategraph.graph.dataset import DebateDataset
from debategraph.graph.labelling import label_nodes
from debategraph.graph.links import with_candidates
from debategraph.graph.schema import PAIR
from debategraph.graph.settings import LabelSettings
from debategraph.models.encoder import DebateEncoder
from debategraph.models.folders import model_folder
from debategraph.models.heads import Head
from debategraph.models.items import Items
from debategraph.models.text_classifier import TextClassifier
from debategraph.outputs import staged_file
from debategraph.pipeline.encoding import encode_all, loaded
from debategraph.progress import console, progress
from debategraph.reader.hub import best_device

Predicted = tuple[pa.Table, Tensor, Tensor]  # ids, probabilities, true classes or -1
SPLITS_UNUSED = "every label is used, whatever its split column says; only compare reads that"
PAIRS_AT_ONCE = 8192


@dataclass
class Prediction:
    """How many rows were written and, if labels were given, the metrics beside their baseline."""

    rows: int
    metrics: dict[str, dict[str, float]] = field(default_factory=dict)


def predict(
    *inputs: str | Path | DebateDataset,
    model: str | Path,
    output: str | Path,
    labels: LabelSettings | None = None,
    overwrite: bool = False,
    encoder: DebateEncoder | None = None,
) -> Prediction:
    """Label the nodes, edges or threads of graphs, or the rows of tables for a model from ``train_text``.

    The output is Parquet, or CSV or TSV by its suffix. For a table, ``labels`` is ``column:NAME``.
    ``encoder`` is the model's, already loaded, if it has modules of your own.
    """
    head = Head.from_pretrained(model := model_folder(model))
    classes, truth, guesses, seen = head.config.classes, [], [], set[int]()
    if head.config.node == "text":
        batches = _of_texts(inputs, TextClassifier.from_pretrained(model), labels)
    else:
        dataset, encoder = loaded(inputs, encoder or model)
        if labels and (labels.node == "link") != (head.config.node == "link"):
            raise DebateGraphError(
                f"{model}: its head labels {head.config.node}s, which {labels.source} does not"
            )
        if labels:
            known = replace(labels, classes=classes, node=head.config.node)
            dataset = (found := label_nodes(dataset, known)).on(dataset)
            if found.splits:
                console.print(f"Warning: {SPLITS_UNUSED}.")
        elif head.config.node == "link":
            dataset = dataset.with_transform(with_candidates)
        batches = predict_nodes(dataset, encoder, head)

    def tables() -> Iterator[pa.Table]:
        for ids, probabilities, true in batches:
            chosen = head.choose(probabilities)
            seen.update(chosen.tolist())
            truth.extend(true[true >= 0].tolist())
            guesses.extend(chosen[true >= 0].tolist())
            table = ids.append_column("label", pa.array(classes).take(chosen.numpy()))
            for name, column in zip(classes, probabilities.T, strict=True):
                table = table.append_column(f"p_{name}", pa.array(column.numpy()))
            yield table

    with staged_file(
        output, overwrite, TABLE_SUFFIXES, [*inputs, labels and labels.source]
    ) as stage:
        rows = write_tables(tables(), stage)
    if rows > 1 and len(seen) == 1:
        console.print(f"Warning: {one_class(classes[seen.pop()])}.")
    return Prediction(rows, beside_majority(truth, guesses) if truth else {})


@torch.no_grad()
def predict_nodes(
    dataset: DebateDataset, encoder: DebateEncoder, head: Head
) -> Iterator[Predicted]:
    node = head.to(best_device()).config.node
    for batch in encode_all(dataset, encoder, "Predicting", node):
        for items in _in_parts(batch.items(node)):
            probabilities, owned = head.predict(items, encoder.features), items.owned
            yield batch.ids(node), probabilities[owned].float().cpu(), items.labels[owned].cpu()


def _in_parts(items: Items) -> Iterator[Items]:
    """A thread's candidate links are many. Each part takes their place in the batch."""
    if items.kind != "link" or "y" in items.data[PAIR]:
        yield items
        return
    for part in items.ends.split(PAIRS_AT_ONCE, dim=1):
        items.data[PAIR].edge_index = part
        yield items


def one_class(name: str) -> str:
    return f"the head predicts {name!r} for everything; it needs more labels, or more training"


def _of_texts(
    tables: tuple, model: TextClassifier, labels: LabelSettings | None
) -> Iterator[Predicted]:
    if labels and not labels.dump_column:
        raise DebateGraphError("a table's labels are one of its columns: --labels column:NAME")
    rows = [
        row
        for path in tables
        for row in read_texts(path, model.columns, labels.dump_column if labels else None)
    ]
    classes = Classes(model.head.config.classes)
    true = torch.tensor([classes.index(row.label, row.place) for row in rows])
    with progress("Predicting", len(rows)) as advance:
        for start in range(0, len(rows), 512):
            part = rows[start : start + 512]
            ids = pa.table({"id": [row.id for row in part]})
            yield ids, model.probabilities([row.texts for row in part]), true[start : start + 512]
            advance(len(part))
