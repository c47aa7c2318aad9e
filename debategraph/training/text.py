"""The stage ``train_text``: a table of labelled texts to a fine-tuned classifier."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import nn

from debategraph.data.sources import backbone_record
from debategraph.devices import seeded
from debategraph.errors import DebateGraphError
from debategraph.evaluation.metrics import metrics_by_name
from debategraph.labels.classes import Classes
from debategraph.labels.files import read_texts
from debategraph.labels.table import text_labels
from debategraph.models.classifiers import Sample
from debategraph.models.text_classifier import TextClassifier, Texts
from debategraph.seen import TrainingRecord, text_fingerprint
from debategraph.storage.formats import CARD, HEAD, TEXT_MODEL
from debategraph.storage.outputs import staged_folder
from debategraph.text.backbone import Backbone
from debategraph.text.settings import NLI_BACKBONE, BackboneSettings
from debategraph.text.windows import Window
from debategraph.training.loop import History, Task, Terms, fit, shuffled_batches
from debategraph.training.objectives import Objective, Step, weighted_terms
from debategraph.training.registry import HeadChoice, LossSpec, make_objective
from debategraph.training.reporting import write_card
from debategraph.training.selection import Selection
from debategraph.training.settings import TEXT_TRAINING, TrainSettings
from debategraph.wording import many

Batch = list[tuple[list[Window], int]]
HEAD_RATE = 5.0  # a new head needs larger steps than a trained backbone


class TextTask(Task):
    def __init__(
        self,
        model: TextClassifier,
        objectives: Sequence[Objective],
        split: Sequence[Sequence[tuple[Texts, int]]],
        batch_size: int,
    ) -> None:
        super().__init__()
        self.model, self.objectives, self.batch_size = model, nn.ModuleList(objectives), batch_size
        self.train_set, self.validation_set = (
            list(zip(model.windows([t for t, _ in part]), [y for _, y in part], strict=True))
            if part
            else []
            for part in split
        )

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        new = [*self.model.head.parameters(), *self.objectives.parameters()]
        return [(list(self.model.backbone.parameters()), 1.0), (new, HEAD_RATE)]

    def training_batches(self, seed: int) -> list[Batch]:
        return shuffled_batches(self.train_set, self.batch_size, seed)

    def validation_batches(self) -> list[Batch]:
        return shuffled_batches(self.validation_set, self.batch_size, 0)

    def forward(self, batch: Batch) -> Terms:
        vectors = self.model([windows for windows, _ in batch])
        labels = torch.tensor([label for _, label in batch], device=vectors.device)
        network = self.model.head.network
        assert network
        views, nobody = network.views([vectors]), torch.full_like(labels, -1)
        step = Step(vectors, nobody, nobody, nobody, labels, views, network(views[-1]))
        return weighted_terms(self.objectives, step)


SAMPLED_ROWS = 1024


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

    staged = staged_folder(output, TEXT_MODEL, overwrite, (*HEAD.files, *CARD))
    with staged as folder, seeded(settings.seed):
        encoder = Backbone(BackboneSettings(backbone))
        further = list(map(make_objective, losses))
        layer, objectives = choice.make(training, (encoder.dim,), further, settings.balanced)
        model = TextClassifier(encoder, layer, columns)
        examples = [
            [(rows[i.position].texts, i.y) for i in part] for part in (training, validation)
        ]
        history = fit(TextTask(model, objectives, examples, settings.batch_size), settings)
        selection = Selection(layer, choice, settings.balanced)
        selection.on_samples(*(_sample(model, part) for part in examples))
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
        model.write(folder)
        texts = frozenset(text_fingerprint(*rows[item.position].texts) for item in learned)
        (backbone_record(backbone) | TrainingRecord(texts)).write(folder)
        data = f"{len(training):,} rows for training and {len(validation):,} for validation"
        data += f" ({len(rows) - len(labels):,} more had no label)"
        write_card(folder, f"Text classifier on {backbone}", data, history, [settings])
    return history


def _sample(model: TextClassifier, examples: list[tuple[Texts, int]]) -> Sample:
    """What the head reads of some of the rows, which are enough to set its cuts and calibrate it."""
    drawn = Random(0).sample(examples, min(len(examples), SAMPLED_ROWS))
    if not drawn:
        return Sample()
    [vectors] = model.sample([texts for texts, _ in drawn]).parts
    return Sample([vectors.cpu()], y=torch.tensor([y for _, y in drawn]))
