"""A table of labelled texts to a fine-tuned classifier."""

from collections.abc import Sequence
from pathlib import Path

from accelerate.utils import set_seed

from debategraph.errors import DebateGraphError
from debategraph.formats.labels import Classes
from debategraph.formats.texts import read_texts
from debategraph.models.text_classifier import TextClassifier
from debategraph.outputs import staged_folder
from debategraph.reader.backbone import Backbone
from debategraph.reader.settings import NLI_BACKBONE, BackboneSettings
from debategraph.splits import split_by_hash
from debategraph.storage import CARD, HEAD, TEXT_MODEL
from debategraph.training.card import write_card
from debategraph.training.loop import History, fit
from debategraph.training.registry import HeadChoice, LossSpec, make_objective
from debategraph.training.settings import TEXT_TRAINING, TrainSettings
from debategraph.training.text_task import TextTask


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

    ``held_out`` is a table to validate on; otherwise a share of the distinct texts is set aside.
    """
    if len(columns) not in (1, 2):
        raise DebateGraphError(f"name one text column or two, not {len(columns)}")
    choice, rows = HeadChoice(head), read_texts(table, columns, label)
    known = (
        Classes(classes) if classes else Classes.found_in((r.label for r in rows), choice.ordinal)
    )
    if held_out:
        parts = [rows, read_texts(held_out, columns, label)]
    else:
        shares = (1 - settings.validation, settings.validation)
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
        model = TextClassifier(encoder, layer, columns)
        history = fit(TextTask(model, objectives, split, settings.batch_size), settings)
        model.write(folder)
        unlabelled = sum(map(len, parts)) - sum(map(len, split))
        data = f"{len(split[0]):,} rows for training and {len(split[1]):,} for validation"
        data += f" ({unlabelled:,} more had no label)"
        write_card(
            folder, f"Text classifier on {backbone}", data, history, [layer.config, settings]
        )
    return history
