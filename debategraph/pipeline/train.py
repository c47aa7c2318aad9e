"""The stage ``train``: graphs, and perhaps labels, to a saved model."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from accelerate.utils import set_seed

from debategraph.data.dataset import DebateDataset, as_dataset
from debategraph.data.labelling import NodeLabels, label_nodes
from debategraph.data.settings import LabelSettings
from debategraph.models.inference import Model
from debategraph.pipeline.head_scores import baseline_metrics
from debategraph.storage.formats import CARD, HEAD, MODEL
from debategraph.storage.outputs import partial_path, staged_folder
from debategraph.training.card import write_card
from debategraph.training.loop import History, new_accelerator
from debategraph.training.miner_adjustment import challenge_head
from debategraph.training.recipe import Architecture, resolve
from debategraph.training.registry import HeadChoice, LossSpec
from debategraph.training.settings import TrainSettings
from debategraph.training.splitting import split_for_training
from debategraph.training.tracking import Tracker, tracking
from debategraph.training.trainer import Trainer
from debategraph.wording import many


def train(
    *graphs: str | Path | DebateDataset,
    output: str | Path,
    losses: Sequence[LossSpec] = (),
    preset: str | None = None,
    encoder: Architecture | None = None,
    settings: TrainSettings | None = None,
    labels: LabelSettings | NodeLabels | None = None,
    head: str | None = None,
    init: Model | None = None,
    held_out: DebateDataset | None = None,
    overwrite: bool = False,
    trackers: Sequence[Tracker] = (),
) -> History:
    """Train an encoder on graphs, and with labels a head, and save them in ``output``.

    Nothing that is passed in changes. An encoder or an objective is trained as a copy, and
    ``DebateEncoder.from_pretrained(output)`` loads the result. An interrupted run goes on from its
    last epoch when it is started again.

    Args:
        *graphs: Folders written by ``build``, or datasets.
        output: The folder to write.
        losses: The objectives: names with options such as ``"supcon:on=thread"``, dicts of the
            same, :class:`Objective` instances, or ``loss(embeddings, labels)`` callables. The
            default is the preset's losses or, with ``labels``, the head's loss alone.
        preset: An architecture with its losses: ``default``, ``plain`` or ``contradebate``. With
            ``losses`` or ``labels`` the default is ``plain``.
        encoder: An architecture in place of the preset's, as :class:`EncoderSettings` or as a new
            :class:`DebateEncoder`; or a dict of the settings to change in the preset's.
        settings: The settings of the training loop.
        labels: What a head learns. Labels whose ``split`` is ``test`` are never used, and those
            with ``validation`` choose the epoch. If no architecture or loss is named, training
            starts from the bundled model, provided that it takes these graphs' features.
        head: What predicts: a network under the loss ``ce``, ``oll``, ``soft``, ``emd``, ``wkl``,
            ``coral`` or ``sslcl``; or ``linear``, a logistic regression. By default validation
            chooses ``ce``, ``linear`` or the mean of the two.
        init: A trained model to start from, or ``bundled``. It brings its own architecture.
        held_out: Graphs to validate on, instead of a share of the threads.
        overwrite: Whether to replace an earlier model in ``output``.
        trackers: Experiment trackers of ``accelerate``, by name or as objects.

    Returns:
        The history of the run: the losses of its ``epochs`` (epoch 0 is before training), the
        ``best`` epoch whose weights were kept, a head's validation ``metrics``, and ``notes``.

    Example:
        >>> settings = dg.TrainSettings(epochs=1)
        >>> history = dg.train("graphs", output="trained", losses=["supcon"], settings=settings)
        >>> list(history.epochs[1].train)
        ['supcon']
    """
    settings = settings or TrainSettings()
    dataset = as_dataset(*graphs)
    set_seed(settings.seed)
    recipe = resolve(dataset, settings, labels is not None, preset, encoder, init, losses)
    head_choice = HeadChoice(head)

    held_out_ids = set()
    if held_out:
        recipe.encoder.check(held_out.features, "the held-out graphs")
        if held_out.transform not in (None, dataset.transform):
            warnings.warn("held_out gets the training graphs' transform, not its own", stacklevel=2)
        held_out_ids = set(held_out.thread_ids)
        dataset = as_dataset(dataset, held_out)
    if isinstance(labels, LabelSettings):
        labels = label_nodes(dataset, labels, head_choice.ordinal)
    unlabelled_too = not all(objective.needs_labels for objective in recipe.objectives)
    data = split_for_training(dataset, held_out_ids, settings.validation, labels, unlabelled_too)
    trainer = Trainer(recipe, data, head_choice, settings)

    is_main = new_accelerator().is_main_process
    writes = (*CARD, *HEAD.files) if labels else CARD
    staged = staged_folder(output, MODEL, overwrite, writes, resumable=True)
    with (
        staged if is_main else nullcontext(partial_path(Path(output))) as folder,
        tracking(trackers, Path(output), recipe.encoder.settings, trainer.settings) as tracked,
    ):
        history = trainer.fit(folder, tracked.epoch)
        if not is_main:
            return history
        trainer.save_encoder(folder)
        if labels:
            test_labels = labels.in_split("test").count
            if test_labels:
                history.notes.append(f"Set aside {many(test_labels, 'label')} of the test split")
            scored = trainer.save_head(folder, history, bool(settings.validation or held_out))
            if history.metrics:
                history.metrics |= baseline_metrics(data.validation, scored, data.training)
            is_chosen = bool(preset or encoder or losses or init or settings.fine_tune)
            may_replace = not is_chosen and head is None and settings.probe is not False
            challenge_head(folder, data, scored, history, may_replace)
            tracked.log(history.metrics, history.best)
        about = f"{len(data.training):,} threads for training and {len(data.validation):,} for validation"
        used = [recipe.encoder.features.backbone, recipe.encoder.settings, trainer.settings]
        write_card(folder, "Debate encoder", about, history, used)
        trainer.checkpoint.path.unlink(missing_ok=True)
    return history
