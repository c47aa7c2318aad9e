"""The stage ``train``: graphs, and perhaps labels, to a trained model."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from torch import Tensor

from debategraph.data.dataset import DebateDataset, Graphs, as_dataset, without_labels
from debategraph.data.labelling import LabelSource, resolve
from debategraph.devices import seeded
from debategraph.errors import DebateGraphError
from debategraph.evaluation.held_out import unseen_threads
from debategraph.ingestion.settings import ReadSettings
from debategraph.models.model import ModelSource
from debategraph.models.participants import authors_of
from debategraph.models.provenance import training_record
from debategraph.participants.history import as_dumps, cut_off, read_history
from debategraph.storage.formats import CARD, HEAD, MODEL
from debategraph.storage.outputs import partial_path, staged_folder
from debategraph.training.checkpoint import saving_into
from debategraph.training.loop import new_accelerator
from debategraph.training.recipe import Architecture, Recipe
from debategraph.training.registry import LossSpec
from debategraph.training.reporting import Tracker, tracking
from debategraph.training.settings import TextModelSettings, TrainSettings
from debategraph.training.trainer import TrainedModel, Trainer
from debategraph.wording import many


def train(
    *graphs: Graphs,
    output: str | Path | None = None,
    losses: Sequence[LossSpec] = (),
    preset: str | None = None,
    encoder: Architecture | None = None,
    settings: TrainSettings | None = None,
    labels: LabelSource | None = None,
    head: str | None = None,
    text_model: str | TextModelSettings | None = None,
    init: ModelSource | None = None,
    held_out: Graphs | None = None,
    overwrite: bool = False,
    trackers: Sequence[Tracker] = (),
    history: Any = (),
    reading: ReadSettings | Mapping[str, Any] | None = None,
    until: str | None = None,
) -> TrainedModel:
    """Train an encoder and author vectors on graphs, and with labels a head.

    Nothing that is passed in changes: an encoder or an objective is trained as a copy, and the random
    generators are left as they were.

    Args:
        *graphs: Folders written by ``build``, or datasets.
        output: A folder to save the model in. An interrupted run then goes on from its last epoch
            when it is started again.
        losses: The objectives: names with options such as ``"supcon:on=thread"``, dicts of the
            same, :class:`Objective` instances, or ``loss(embeddings, labels)`` callables. The
            default is the preset's losses or, with ``labels``, the head's loss alone.
        preset: An architecture with its losses: ``default``, ``plain`` or ``contradebate``. With
            ``losses`` or ``labels`` the default is ``plain``.
        encoder: Any module whose ``forward(data)``, or ``forward(x_dict, edge_index_dict)``, gives a
            tensor for each node type, or a function that makes a new one. Or the architecture of a
            :class:`DebateEncoder`: :class:`EncoderSettings`, or a dict of the preset's to change.
        settings: The settings of the training loop.
        labels: What a head learns: a file, :class:`LabelSettings`, or a dataset's ``labels``. Those
            whose ``split`` is ``test`` are never used, and those with ``validation`` choose the
            epoch. If no architecture or loss is named, training starts from the bundled model,
            provided that it takes these graphs' features.
        head: What predicts: a network under the loss ``ce``, ``oll``, ``soft``, ``emd``, ``wkl``,
            ``coral`` or ``sslcl``; or ``linear``, a logistic regression. By default validation
            chooses ``ce``, ``linear`` or the mean of the two.
        text_model: ``large``, any Hugging Face encoder, or :class:`TextModelSettings`: a language model
            that learns the labels first, by an adapter. The encoder and the head read its outputs.
        init: A trained model to start from, its folder, or ``bundled``. It brings its architecture.
            Its head stays only if no more than author vectors are learned.
        held_out: Graphs to validate on, instead of a share of the threads. If they have no
            transform, they get that of the training graphs.
        overwrite: Whether to replace an earlier model in ``output``.
        trackers: Experiment trackers of ``accelerate``, by name or as objects.
        history: Dumps or corpora, from whose replies the loss ``authors`` learns as well as from the
            graphs. Unless you name a preset, a loss or a setting of the loop, nothing else is trained:
            the vectors are added to ``init``, or to the bundled model if it takes these graphs.
        reading: How the history is read, and which of its threads are kept.
        until: A date. Author vectors learn from the comments before it, and everything else from the
            threads that had ended by then.

    Returns:
        The trained :class:`Model`, with its ``encoder`` and its ``head``. It also has the history of
        the run: the losses of its ``epochs`` (epoch 0 is before training), the ``best`` epoch whose
        weights were kept, a head's validation ``metrics``, the ``author_check``, and ``notes``.

    Example:
        >>> model = dg.train("graphs", losses=["supcon"], settings=dg.TrainSettings(epochs=1))
        >>> list(model.epochs[1].train), type(model.encoder).__name__
        (['supcon'], 'DebateEncoder')
        >>> model.save_pretrained("trained")
    """
    settings = settings or TrainSettings()
    dataset, history = as_dataset(*graphs), as_dumps(history)
    reading = ReadSettings(**reading) if isinstance(reading, Mapping) else reading
    validating: list[str] = []
    if held_out:
        validation = as_dataset(held_out)
        if dataset.transform and not validation.transform:
            validation = validation.with_transform(dataset.transform)
        dataset, validating = as_dataset(dataset, validation), validation.thread_ids
    dataset = without_labels(dataset) if labels is None else dataset

    with seeded(settings.seed):
        supervised = labels is not None
        recipe = Recipe.of(
            dataset, settings, supervised, preset, encoder, init, losses, head, bool(history)
        )
        table = None if labels is None else resolve(dataset, labels)
        if table and recipe.head.ordinal:
            table.classes.check_ordered()
        past = _past(dataset, until, reading, recipe, init) if until else dataset
        table = table and table.only(past.thread_ids)
        arguments = recipe, past, settings, table, set(validating)
        if text_model:
            from debategraph.training.text.graphs import TextModelTrainer  # it imports transformers

        trainer = TextModelTrainer(text_model, *arguments) if text_model else Trainer(*arguments)

        saves = output is not None and new_accelerator().is_main_process
        staged: AbstractContextManager[Path | None]
        staged = nullcontext(None if output is None else partial_path(Path(output)))
        if output is not None and saves:
            writes = (*CARD, *HEAD.files) if supervised or recipe.earlier_head else CARD
            staged = staged_folder(output, MODEL, overwrite, writes, resumable=True)
        shape = getattr(recipe.encoder, "settings", None)
        run = tracking(trackers, Path(output or "train"), shape, trainer.settings)
        with staged as folder, run as log:
            authors = None
            if recipe.authors:
                stored = dataset.untransformed()
                replies = read_history(
                    stored,
                    dumps=history,
                    settings=reading,
                    until=until,
                    scratch=folder if saves else None,
                )
                replies = replies.without(validating) if validating else replies
                authors = recipe.authors.fit(replies, settings.seed)
            model = trainer.fit(
                folder,
                lambda e: log({"train": e.train, "validation": e.validation}, e.epoch),
                authors,
            )
            if model.metrics:
                log(model.metrics, model.best)
            if folder and saves:
                with saving_into(folder):
                    model._write(folder)
    return model


def _past(
    dataset: DebateDataset,
    until: str,
    reading: ReadSettings | None,
    recipe: Recipe,
    init: ModelSource | None,
) -> DebateDataset:
    """The threads that had ended by then. Refuses a starting model that has seen later ones."""
    if authors_of(recipe.encoder) and not recipe.authors:
        raise DebateGraphError(
            "the model's author vectors may have seen later comments; give `history` to learn them anew"
        )
    end = cut_off(until, reading)
    ended = [_is_before(data["comment"].created_utc, end) for data in dataset.untransformed()]
    later = dataset.subset([i for i, has_ended in enumerate(ended) if not has_ended])
    if init and init != "bundled":
        unseen, _ = unseen_threads(later, training_record(recipe.encoder))
        if seen := len(later) - len(unseen):
            raise DebateGraphError(
                f"the model of `init` was trained on {many(seen, 'thread')} that had not ended by "
                "`until`; start from one that was not"
            )
    if not any(ended) and recipe.objectives:
        raise DebateGraphError("no thread of the graphs had ended by `until`")
    return dataset.subset([i for i, has_ended in enumerate(ended) if has_ended])


def _is_before(times: Tensor, end: float) -> bool:
    """A placeholder has no time, but a thread with none at all may be of any date."""
    return bool((times < end).any() and not (times >= end).any())
