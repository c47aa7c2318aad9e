"""A table of labelled texts to a fine-tuned classifier."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from accelerate.utils import set_seed

from debategraph.data.label_splits import table_splits
from debategraph.data.labels import Classes
from debategraph.data.records import backbone_record
from debategraph.data.scales import class_ranks, found_classes
from debategraph.data.texts import TextRow, read_texts
from debategraph.errors import DebateGraphError
from debategraph.losses.base import balanced_weights
from debategraph.models.text_classifier import TextClassifier
from debategraph.seen import TrainingRecord, text_fingerprint
from debategraph.splits import split_by_hash
from debategraph.storage.formats import CARD, HEAD, TEXT_MODEL
from debategraph.storage.outputs import staged_folder
from debategraph.text.backbone import Backbone
from debategraph.text.settings import NLI_BACKBONE, BackboneSettings
from debategraph.training.card import write_card
from debategraph.training.loop import History, fit
from debategraph.training.registry import HeadChoice, LossSpec, make_objective
from debategraph.training.settings import TEXT_TRAINING, TrainSettings
from debategraph.training.text_task import TextTask
from debategraph.wording import many


def train_text(
    table: str | Path,
    *,
    output: str | Path,
    columns: Sequence[str] = ("text",),
    label: str = "label",
    classes: Sequence[str] = (),
    head: str = "ce",
    losses: Sequence[LossSpec] = (),
    backbone: str = NLI_BACKBONE,
    settings: TrainSettings = TEXT_TRAINING,
    held_out: str | Path | None = None,
    overwrite: bool = False,
) -> History:
    """Fine-tune a language model with a head on a table of texts, or of pairs of texts.

    Rows whose ``split`` is ``test`` are not used. Those with ``validation`` choose the epoch; if there
    are none, and no ``held_out``, a share of the distinct texts does.

    Args:
        table: A CSV, TSV or Parquet file.
        output: The folder to write, which :func:`predict` takes as its ``model``.
        columns: The column of text, or the two columns of a pair.
        label: The column of labels.
        classes: The classes in their order. By default they are those that the table has.
        head: The head's loss: ``ce``, ``oll``, ``soft``, ``emd``, ``wkl``, ``coral`` or ``sslcl``.
        losses: Further objectives, as for :func:`train`.
        backbone: The model to fine-tune: a name on the Hugging Face hub, or a folder.
        settings: The settings of the training loop.
        held_out: A second table to validate on.
        overwrite: Whether to replace an earlier model in ``output``.

    Returns:
        The history of the run, as for :func:`train`.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("reviews.csv").write_text("text,label\\nDreadful.,1\\nWonderful!,2\\n")
        >>> tiny = "google/bert_uncased_L-2_H-128_A-2"
        >>> history = dg.train_text("reviews.csv", output="stars", backbone=tiny)
        >>> list(history.epochs[1].train)
        ['ce']
    """
    if len(columns) not in (1, 2):
        raise DebateGraphError(f"name one text column or two, not {len(columns)}")
    choice = HeadChoice(head)
    if choice.is_linear:
        raise DebateGraphError(
            "the linear head reads graphs; train-text fine-tunes, with another head"
        )
    rows = read_texts(table, columns, label)
    known = Classes(classes) if classes else found_classes((r.label for r in rows), choice.ordinal)
    by_split: dict[str, list[TextRow]] = {"train": [], "validation": [], "test": []}
    for row, name in zip(rows, table_splits(table, columns, label), strict=True):
        by_split[name or "train"].append(row)
    if held_out:
        others = read_texts(held_out, columns, label)
        for row, name in zip(others, table_splits(held_out, columns, label), strict=True):
            by_split["test" if name == "test" else "validation"].append(row)
    parts = [by_split["train"], by_split["validation"]]
    if not by_split["validation"]:
        rows = by_split["train"]
        shares = (1 - settings.validation, settings.validation)
        drawn = split_by_hash([row.texts[0] for row in rows], shares)
        parts = [[rows[i] for i in positions] for positions in drawn]
    split = []
    for part in parts:
        examples = [(row.texts, known.index(row.label, row.place)) for row in part]
        split.append([(texts, y) for texts, y in examples if y >= 0])
    if not split[0]:
        raise DebateGraphError(f"{table}: no labelled row to train on")

    with staged_folder(output, TEXT_MODEL, overwrite, (*HEAD.files, *CARD)) as folder:
        set_seed(settings.seed)
        encoder = Backbone(BackboneSettings(backbone))
        truth = torch.tensor([y for _, y in split[0]])
        weights = balanced_weights(truth, len(known.names)) if settings.balanced else None
        further = list(map(make_objective, losses))
        layer, objectives = choice.make(
            known.names, (encoder.dim,), "text", further, class_weights=weights
        )
        ordered = class_ranks(known.names, declared=bool(classes)) is not None
        layer.config = replace(layer.config, ordered=ordered)
        model = TextClassifier(encoder, layer, columns)
        history = fit(TextTask(model, objectives, split, settings.batch_size), settings)
        if choice.ordinal and settings.balanced:
            model.match_shares(split[0])
        if by_split["test"]:
            history.notes.append(
                f"Set aside {many(len(by_split['test']), 'row')} of the test split"
            )
        model.write(folder)
        learned = frozenset(text_fingerprint(*texts) for part in split for texts, _ in part)
        (backbone_record(backbone) | TrainingRecord(learned)).write(folder)
        unlabelled = sum(map(len, parts)) - sum(map(len, split))
        data = f"{len(split[0]):,} rows for training and {len(split[1]):,} for validation"
        data += f" ({unlabelled:,} more had no label)"
        write_card(
            folder, f"Text classifier on {backbone}", data, history, [layer.config, settings]
        )
    return history
