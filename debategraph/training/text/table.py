"""The stage ``train_text``: a table of labelled texts to a fine-tuned classifier."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from debategraph.devices import seeded
from debategraph.errors import DebateGraphError
from debategraph.evaluation.metrics import metrics_by_name
from debategraph.labels.classes import Classes
from debategraph.labels.files import read_texts
from debategraph.labels.table import text_labels
from debategraph.models.text_classifier import TextConfig
from debategraph.storage.formats import CARD, HEAD, TEXT_MODEL
from debategraph.storage.outputs import staged_folder
from debategraph.text.settings import NLI_BACKBONE
from debategraph.training.checkpoint import saving_into
from debategraph.training.loop import History
from debategraph.training.registry import HeadChoice, LossSpec
from debategraph.training.reporting import write_card
from debategraph.training.selection import Selection
from debategraph.training.settings import ADAPTER_TRAINING, TEXT_TRAINING, TrainSettings
from debategraph.training.text.learner import TextLearner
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
    text_model: str | None = None,
    backbone: str | None = None,
    settings: TrainSettings | None = None,
    held_out: str | Path | None = None,
    overwrite: bool = False,
) -> History:
    """Fine-tune a language model with a head on a table of texts, or of pairs of texts.

    Rows whose ``split`` is ``test`` are not used. Those with ``validation`` choose the epoch; if there
    are none, and no ``held_out``, a share of the distinct texts does. An interrupted run goes on when
    it is started again.

    Args:
        table: A CSV, TSV or Parquet file.
        output: The folder to write, which :func:`predict` takes as its ``model``.
        columns: The column of text, or the two columns of a pair.
        label: The column of labels.
        classes: The classes in their order. By default they are those that the table has.
        head: The head's loss: ``ce``, ``oll``, ``soft``, ``emd``, ``wkl``, ``coral`` or ``sslcl``.
        losses: Further objectives, as for :func:`train`.
        text_model: The model to train an adapter on: ``large``, a name on the Hugging Face hub, or
            a folder.
        backbone: Instead, the model to fine-tune as a whole. The default is a small one.
        settings: The settings of the training loop. By default an adapter gets one pass at a rate of
            5e-4 in batches of 16, and a whole model four at 5e-5 in batches of 32.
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
    if text_model and backbone:
        raise DebateGraphError("give `text_model` for an adapter or `backbone`, and not both")
    settings = settings or (ADAPTER_TRAINING if text_model else TEXT_TRAINING)
    choice = HeadChoice(head)
    if choice.is_linear:
        raise DebateGraphError(
            "the linear head reads graphs; train-text fine-tunes, with another head"
        )
    rows = read_texts(table, columns, label)
    first_held_out = len(rows)
    if held_out:
        rows += read_texts(held_out, columns, label)
    known = Classes(classes, True) if classes else Classes.found_in(row.value for row in rows)
    if choice.ordinal:
        known.check_ordered()
    labels = text_labels(rows, known, validating_from=first_held_out)
    learned = labels.for_training(settings.validation)
    training, validation = learned.in_split("train"), learned.in_split("validation")
    if not training:
        raise DebateGraphError(f"{table}: no labelled row to train on")

    staged = staged_folder(output, TEXT_MODEL, overwrite, (*HEAD.files, *CARD), resumable=True)
    with staged as folder, seeded(settings.seed):
        name = text_model or backbone or NLI_BACKBONE
        learner = TextLearner(name, bool(text_model), TextConfig(tuple(columns)), settings)
        examples = [
            [(rows[i.position].texts, i.y) for i in part] for part in (training, validation)
        ]
        history = learner.fit(
            *examples, choice=choice, labels=training, losses=losses, folder=folder
        )
        model = learner.model
        selection = Selection(model.head, choice, settings.balanced)
        selection.on_samples(*map(learner.sample, examples))
        if validation:
            truth, _ = selection.guesses["model"]
            commonest = {
                "commonest label": (truth, np.full_like(truth, np.bincount(truth).argmax()))
            }
            guesses = selection.guesses | commonest
            history.metrics = metrics_by_name(guesses, known.ranks)
        history.notes += selection.notes
        if tests := len(labels.in_split("test")):
            history.notes.append(f"Set aside {many(tests, 'row')} of the test split")
        data = f"{len(training):,} rows for training and {len(validation):,} for validation"
        data += f" ({len(rows) - len(labels):,} more had no label)"
        with saving_into(folder):
            model.write(folder)
            title = f"Text classifier on {model.backbone.settings.name}"
            write_card(folder, title, data, history, [settings])
    return history
