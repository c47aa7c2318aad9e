"""A table of labelled texts to a fine-tuned classifier."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from accelerate.utils import set_seed

from debategraph.data.label_splits import table_splits
from debategraph.data.labels import Classes
from debategraph.data.records import backbone_record
from debategraph.data.scales import class_ranks, found_classes
from debategraph.data.texts import TextRow, read_texts
from debategraph.errors import DebateGraphError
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
    """Fine-tune ``backbone`` with a head on one text column or two, and save it in ``output``.

    Rows whose ``split`` is ``test`` are not used. Those with ``validation``, and those of the table
    ``held_out``, choose the epoch; if there are none, a share of the distinct texts does.
    """
    if len(columns) not in (1, 2):
        raise DebateGraphError(f"name one text column or two, not {len(columns)}")
    choice, rows = HeadChoice(head), read_texts(table, columns, label)
    known = Classes(classes) if classes else found_classes((r.label for r in rows), choice.ordinal)
    by_split: dict[str, list[TextRow]] = {"train": [], "validation": [], "test": []}
    for row, name in zip(rows, table_splits(table, columns, label), strict=True):
        by_split[name or "train"].append(row)
    if held_out:
        others = read_texts(held_out, columns, label)
        for row, name in zip(others, table_splits(held_out, columns, label), strict=True):
            by_split["test" if name == "test" else "validation"].append(row)
    parts = [by_split["train"], by_split["validation"]]
    if not parts[1]:
        rows, shares = parts[0], (1 - settings.validation, settings.validation)
        parts = [[rows[i] for i in p] for p in split_by_hash([r.texts[0] for r in rows], shares)]
    split = [
        [(r.texts, y) for r in part if (y := known.index(r.label, r.place)) >= 0] for part in parts
    ]
    if not split[0]:
        raise DebateGraphError(f"{table}: no labelled row to train on")

    with staged_folder(output, TEXT_MODEL, overwrite, (*HEAD.files, *CARD)) as folder:
        set_seed(settings.seed)
        encoder = Backbone(BackboneSettings(backbone))
        layer, objectives = choice.make(
            known.names, (encoder.dim,), "text", list(map(make_objective, losses))
        )
        ordered = class_ranks(known.names, declared=bool(classes)) is not None
        layer.config = replace(layer.config, ordered=ordered)
        model = TextClassifier(encoder, layer, columns)
        history = fit(TextTask(model, objectives, split, settings.batch_size), settings)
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
