"""A table of labelled texts to a fine-tuned classifier."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from debategraph.data.labels import Classes
from debategraph.data.records import backbone_record
from debategraph.data.scales import class_ranks, found_classes
from debategraph.data.texts import TextRow, read_texts
from debategraph.devices import seeded
from debategraph.errors import DebateGraphError
from debategraph.losses.base import balanced_weights
from debategraph.models.text_classifier import TextClassifier, Texts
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
    held_out_rows = read_texts(held_out, columns, label) if held_out else []
    training_rows, validation_rows = _split(rows, held_out_rows, settings.validation)
    training, validation = _examples(training_rows, known), _examples(validation_rows, known)
    if not training:
        raise DebateGraphError(f"{table}: no labelled row to train on")

    staged = staged_folder(output, TEXT_MODEL, overwrite, (*HEAD.files, *CARD))
    with staged as folder, seeded(settings.seed):
        encoder = Backbone(BackboneSettings(backbone))
        truth = torch.tensor([y for _, y in training])
        weights = balanced_weights(truth, len(known.names)) if settings.balanced else None
        further = list(map(make_objective, losses))
        layer, objectives = choice.make(
            known.names, (encoder.dim,), "text", further, class_weights=weights
        )
        ordered = class_ranks(known.names, declared=bool(classes)) is not None
        layer.config = replace(layer.config, ordered=ordered)
        model = TextClassifier(encoder, layer, columns)
        task = TextTask(model, objectives, [training, validation], settings.batch_size)
        history = fit(task, settings)
        if choice.ordinal and settings.balanced:
            model.match_shares(training)
        if test_rows := sum(row.split == "test" for row in rows + held_out_rows):
            history.notes.append(f"Set aside {many(test_rows, 'row')} of the test split")
        model.write(folder)
        learned = frozenset(text_fingerprint(*texts) for texts, _ in training + validation)
        (backbone_record(backbone) | TrainingRecord(learned)).write(folder)
        unlabelled = len(training_rows + validation_rows) - len(training + validation)
        data = f"{len(training):,} rows for training and {len(validation):,} for validation"
        data += f" ({unlabelled:,} more had no label)"
        write_card(
            folder, f"Text classifier on {backbone}", data, history, [layer.config, settings]
        )
    return history


def _split(
    rows: list[TextRow], held_out: list[TextRow], share: float
) -> tuple[list[TextRow], list[TextRow]]:
    """The rows for training and for validation. If none is set apart, a ``share`` is drawn."""
    training = [row for row in rows if row.split in (None, "train")]
    validation = [row for row in rows if row.split == "validation"]
    validation += [row for row in held_out if row.split != "test"]
    if validation:
        return training, validation
    kept, drawn = split_by_hash([row.texts[0] for row in training], (1 - share, share))
    return [training[i] for i in kept], [training[i] for i in drawn]


def _examples(rows: list[TextRow], classes: Classes) -> list[tuple[Texts, int]]:
    """The texts and the class of each row that has a label."""
    examples = [(row.texts, classes.index(row.label, row.place)) for row in rows]
    return [(texts, y) for texts, y in examples if y >= 0]
