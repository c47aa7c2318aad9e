"""Graphs to a trained model."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from accelerate.utils import set_seed

from debategraph.errors import DebateGraphError
from debategraph.evaluation.metrics import beside_majority
from debategraph.graph.batching import ThreadBatches
from debategraph.graph.dataset import DebateDataset, as_dataset
from debategraph.graph.labelling import NodeLabels, label_nodes
from debategraph.graph.settings import LabelSettings
from debategraph.legacy.blocks import LegacyBlocks
from debategraph.models.encoder import DebateEncoder
from debategraph.models.heads import Head
from debategraph.models.settings import EncoderSettings
from debategraph.outputs import partial_path, staged_folder
from debategraph.pipeline.encoding import Model, encode_all
from debategraph.pipeline.predict import SPLITS_UNUSED, one_class
from debategraph.pipeline.probing import Sample, settle_head
from debategraph.splits import split_by_hash
from debategraph.storage import CARD, HEAD, MODEL
from debategraph.training.card import write_card
from debategraph.training.checkpoint import Checkpoint
from debategraph.training.graph_task import ANCESTORS, GraphTask
from debategraph.training.loop import History, fit, new_accelerator
from debategraph.training.objectives import Objective
from debategraph.training.registry import HeadChoice, LossSpec, make_objective
from debategraph.training.settings import LEGACY_LOSSES, TrainSettings, preset_named
from debategraph.training.start import restore_objectives, save_objectives, with_extras
from debategraph.training.tracking import Tracker, tracking

SCALING_SAMPLE = 4096  # comments
LEAST_STEPS, LEAST_BATCH = 8, 32  # of an epoch on labels, which are often in few threads


def train(
    *graphs: str | Path | DebateDataset,
    output: str | Path,
    losses: Sequence[LossSpec] = (),
    preset: str | None = None,
    encoder: EncoderSettings | DebateEncoder | None = None,
    settings: TrainSettings | None = None,
    labels: LabelSettings | NodeLabels | None = None,
    head: str = "ce",
    init: Model | None = None,
    held_out: DebateDataset | None = None,
    overwrite: bool = False,
    trackers: Sequence[Tracker] = (),
) -> History:
    """Train an encoder on folders of graphs, or one dataset, and save it in ``output``.

    Args:
        losses: names with options, dicts, objectives or ``loss(embeddings, labels)`` callables.
            By default the preset's; with ``labels``, none but the head's.
        preset, encoder: the architecture; ``encoder`` replaces the preset's, and may be a new
            :class:`DebateEncoder`. The default is ``default``, or ``plain`` if ``losses`` are given.
        labels, head: what a head learns, and by which loss. With nothing else, training starts
            from the bundled model if that can read the graphs, and else from ``plain``.
        init: a trained model to start from, or ``bundled``, which brings its own architecture.
        held_out: graphs to validate on, instead of a share of the threads.
        trackers: accelerate's, by name or as objects.
    """
    settings, dataset = settings or TrainSettings(), as_dataset(*graphs)
    if init and (preset or encoder):
        raise DebateGraphError(
            "a model to start from brings its own architecture; leave out the preset"
        )
    recipe = preset_named(preset, custom=bool(losses or labels))
    if not isinstance(encoder, DebateEncoder) and not init:
        chosen, encoder = (
            preset or encoder or losses,
            with_extras(encoder or recipe.encoder, dataset),
        )
        if labels and not chosen and encoder == recipe.encoder:
            init = DebateEncoder.bundled_for(dataset.features)
    if settings.freeze and not (init and labels):
        raise DebateGraphError("--freeze trains a head alone, so it needs --init and --labels")
    set_seed(settings.seed)
    model = _model(init or encoder, dataset, settings)
    start = (
        init
        if isinstance(init, str | Path)
        else "the one given"
        if model.fitted
        else "random weights"
    )
    name, scratch = ", ".join(map(str, graphs)), TemporaryDirectory()
    dataset = dataset.suited_to(model.features, name, Path(scratch.name))
    if held_out and held_out.transform not in (None, dataset.transform):
        warnings.warn("held_out gets the training graphs' transform, not its own", stacklevel=2)
    held_out = held_out and held_out.suited_to(model.features, "the held-out graphs")
    usual = recipe.losses if preset else _usual_losses(model)
    objectives = _objectives(losses or (() if labels else usual), model, bool(labels))

    everything, choice = dataset.joined(held_out) if held_out else dataset, HeadChoice(head)
    if isinstance(labels, LabelSettings):
        labels = label_nodes(everything, labels, choice.ordinal)
    unlabelled_too = not all(objective.needs_labels for objective in objectives)
    training, validation = _split(
        everything, len(dataset), settings.validation, labels, unlabelled_too
    )
    if labels and model.settings.causal:
        size = max(sum(training.sizes) // LEAST_STEPS, LEAST_BATCH)
        settings = replace(settings, batch_size=min(settings.batch_size, size))

    main = new_accelerator().is_main_process
    writes = (*CARD, *HEAD.files) if labels else CARD
    staged = staged_folder(output, MODEL, overwrite, writes, resumable=True)
    with (
        scratch,
        staged if main else nullcontext(partial_path(Path(output))) as folder,
        tracking(trackers, Path(output), model.settings, settings) as tracked,
    ):
        if not model.fitted:
            sample = ThreadBatches(training, SCALING_SAMPLE, ancestors=ANCESTORS)
            model.fit_inputs(sample.load(sample.plan(0)[0]).to(model.info.mean.device))
        layer = None
        if labels:
            layer, objectives = _head(choice, labels, model, training, objectives)
        if model.folder:
            restore_objectives(objectives, model.folder)
        task = GraphTask(model, objectives, training, validation, settings, layer)
        run = [settings, model.settings, losses, head, labels and labels.by_thread]
        threads = [everything.manifests, training.thread_ids, validation.thread_ids]
        checkpoint = Checkpoint.of(folder, task, [run, threads])
        history = fit(task, settings, bool(init and not labels), checkpoint, tracked.epoch)
        if not main:
            return history
        for path in set(folder.iterdir()) - {checkpoint.path}:  # what a killed run began to save
            path.unlink()
        if labels:
            history.notes.append(f"The encoder started from {start}")
            history.notes += [f"Warning: {SPLITS_UNUSED}"] * bool(labels.splits)
        model.write(folder)
        save_objectives(objectives, folder)
        if layer and labels:
            parts = (_labelled(part, labels) for part in (training, validation))
            known, held = (
                Sample.of(part, model, labels.node, layer, settings.freeze) for part in parts
            )
            _judge(layer, known, held, choice.ordinal, settings, bool(held_out), history)
            tracked.log(history.metrics, history.best)
            layer.write(folder)
        data = f"{len(training):,} threads for training and {len(validation):,} for validation"
        used = [model.features.backbone, model.settings, settings]
        write_card(folder, "Debate encoder", data, history, used)
        checkpoint.path.unlink(missing_ok=True)
    return history


def _model(
    start: Model | EncoderSettings | None, dataset: DebateDataset, settings: TrainSettings
) -> DebateEncoder:
    if isinstance(start, str | Path):
        start = DebateEncoder.from_pretrained(start)
    model = start if isinstance(start, DebateEncoder) else DebateEncoder(dataset.features, start)
    if settings.freeze:
        return model.requires_grad_(False)
    return model.attach_backbone() if settings.fine_tune else model


def _usual_losses(model: DebateEncoder) -> Sequence[str]:
    if isinstance(model.blocks, LegacyBlocks):
        return LEGACY_LOSSES
    return preset_named(None, custom=not model.blocks).losses


def _objectives(specs: Sequence[LossSpec], model: DebateEncoder, labels: bool) -> list[Objective]:
    objectives = list(map(make_objective, specs))
    for objective in objectives:
        if objective.needs_blocks and not model.blocks:
            raise DebateGraphError(f"the loss {objective.name!r} needs --preset default")
        if objective.needs_labels and not labels:
            raise DebateGraphError(f"the loss {objective.name!r} needs --labels")
    return objectives


@torch.no_grad()
def _head(
    choice: HeadChoice,
    labels: NodeLabels,
    model: DebateEncoder,
    training: DebateDataset,
    others: list[Objective],
) -> tuple[Head, list[Objective]]:
    """Its sizes are read off the smallest thread."""
    smallest = training.subset([training.sizes.index(min(training.sizes))])
    [batch, *_] = encode_all(smallest, model, "Preparing", labels.node)
    items = batch.items(labels.node)
    sizes = tuple(part.shape[1] for part in items.parts())
    return choice.make(labels.classes.names, sizes, labels.node, others, items.additive)


def _labelled(dataset: DebateDataset, labels: NodeLabels) -> DebateDataset:
    return dataset.subset([i for i, t in enumerate(dataset.thread_ids) if t in labels.by_thread])


def _judge(
    head: Head,
    known: Sample,
    held: Sample,
    ordinal: bool,
    settings: TrainSettings,
    held_out: bool,
    history: History,
) -> None:
    if not len(known.labels):
        raise DebateGraphError("no label is left to train on")
    if settings.probe and (settings.validation or held_out):
        predicted = settle_head(head, known, held, ordinal, settings.freeze, history)
    else:
        predicted = head.choose((known + held).predicted)
        if len(held.labels):
            history.metrics = beside_majority(held.labels, head.choose(held.predicted))
    if len(classes := predicted.unique()) == 1:
        history.notes.append(f"Warning: {one_class(head.config.classes[classes[0]])}")


def _split(
    dataset: DebateDataset,
    given: int,
    share: float,
    labels: NodeLabels | None,
    unlabelled_too: bool,
) -> tuple[DebateDataset, DebateDataset]:
    """Hold out the threads after the first ``given``, or a share of labelled and unlabelled ones."""
    ids = dataset.thread_ids
    labelled = labels.by_thread if labels else {}
    groups = labels.groups if labels else {}
    kept: list[int] = []
    held: list[int] = []
    for has_labels in (True, False)[: 1 + unlabelled_too]:
        members = [i for i, name in enumerate(ids) if (name in labelled) == has_labels]
        parts = split_by_hash([groups.get(ids[i], ids[i]) for i in members], (1 - share, share))
        aside = (
            {members[k] for k in parts[1] if parts[0]}
            if given == len(ids)
            else range(given, len(ids))
        )
        kept += [i for i in members if i not in aside]
        held += [i for i in members if i in aside]
    if not kept:
        raise DebateGraphError("no thread is left to train on")
    dataset = labels.on(dataset) if labels else dataset
    return dataset.subset(kept), dataset.subset(held)
