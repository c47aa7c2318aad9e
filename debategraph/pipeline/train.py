"""Graphs to a trained model."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import torch
from accelerate.utils import set_seed
from torch import nn

from debategraph._stored.blocks import LegacyBlocks
from debategraph.data.batching import ThreadBatches
from debategraph.data.dataset import DebateDataset, as_dataset
from debategraph.data.labelling import NodeLabels, label_nodes
from debategraph.data.settings import LabelSettings
from debategraph.errors import DebateGraphError
from debategraph.evaluation.metrics import Ranks, beside_majority
from debategraph.evaluation.unseen import labels_record, stored_threads
from debategraph.models.encoder import DebateEncoder
from debategraph.models.heads import Head
from debategraph.models.settings import EncoderSettings
from debategraph.pipeline.encoding import Model, encode_all
from debategraph.pipeline.head_scores import are_stances, baseline_metrics, scorable_labels
from debategraph.pipeline.predict import one_class
from debategraph.pipeline.probing import Sample, settle_head
from debategraph.seen import TrainingRecord
from debategraph.splits import split_by_hash
from debategraph.storage.formats import CARD, HEAD, MODEL
from debategraph.storage.outputs import partial_path, staged_folder
from debategraph.training.card import write_card
from debategraph.training.checkpoint import Checkpoint
from debategraph.training.graph_task import ANCESTORS, GraphTask
from debategraph.training.loop import History, fit, new_accelerator
from debategraph.training.objectives import Objective
from debategraph.training.registry import HeadChoice, LossSpec, make_objective
from debategraph.training.settings import LEGACY_LOSSES, TrainSettings, preset_named
from debategraph.training.start import restore_objectives, save_objectives, with_extras
from debategraph.training.tracking import Tracker, tracking
from debategraph.wording import many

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

    Nothing that is passed in changes: an encoder or an objective is trained as a copy, which
    ``DebateEncoder.from_pretrained(output)`` loads. Threads whose labels have the split ``test``
    are not used, and those with ``validation`` choose the epoch.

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
    origin, losses = _copies(init or encoder, losses)
    model = _model(origin, dataset, settings)
    start = (
        init
        if isinstance(init, str | Path)
        else "the one given"
        if model.fitted
        else "random weights"
    )
    model.check(dataset.features, ", ".join(map(str, graphs)))
    if held_out and held_out.transform not in (None, dataset.transform):
        warnings.warn("held_out gets the training graphs' transform, not its own", stacklevel=2)
    if held_out:
        model.check(held_out.features, "the held-out graphs")
    usual = recipe.losses if preset else _usual_losses(model)
    objectives = _objectives(losses or (() if labels else usual), model, bool(labels))

    everything, choice = as_dataset(dataset, held_out) if held_out else dataset, HeadChoice(head)
    if isinstance(labels, LabelSettings):
        labels = label_nodes(everything, labels, choice.ordinal)
    unlabelled_too = not all(objective.needs_labels for objective in objectives)
    training, validation = _split(
        everything, len(dataset), settings.validation, labels, unlabelled_too
    )
    inherited = model.trained_on | everything.miner_record()
    if labels and model.settings.causal:
        size = max(sum(training.sizes) // LEAST_STEPS, LEAST_BATCH)
        settings = replace(settings, batch_size=min(settings.batch_size, size))

    parts = [labels.on(part) if labels else part for part in (training, validation)]
    main = new_accelerator().is_main_process
    writes = (*CARD, *HEAD.files) if labels else CARD
    staged = staged_folder(output, MODEL, overwrite, writes, resumable=True)
    with (
        staged if main else nullcontext(partial_path(Path(output))) as folder,
        tracking(trackers, Path(output), model.settings, settings) as tracked,
    ):
        if not model.fitted:
            sample = ThreadBatches(parts[0], SCALING_SAMPLE, ancestors=ANCESTORS)
            model.fit_inputs(sample.load(sample.plan(0)[0]).to(model.info.mean.device))
        layer = None
        if labels:
            layer, objectives = _head(choice, labels, model, training, objectives)
        if model.folder:
            restore_objectives(objectives, model.folder)
        task = GraphTask(model, objectives, parts[0], parts[1], settings, layer)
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
        if labels and labels.splits and (tests := labels.for_testing().count):
            history.notes.append(f"Set aside {many(tests, 'label')} of the test split")
        both = training.joined(validation)
        model.trained_on = inherited | TrainingRecord.of_encoded(stored_threads(both))
        if labels:
            model.trained_on |= labels_record(both, labels)
        model.write(folder)
        save_objectives(objectives, folder)
        if layer and labels:
            record = inherited | labels_record(training, labels)
            unseen, notes = scorable_labels(validation, labels, record, layer.config.gives_stances)
            history.notes += [f"Validation: {note}" for note in notes if len(validation)]
            probe = settings.probe and bool(settings.validation or held_out)
            known, held = (
                Sample.of(own.on(own.threads_of(both)), model, own.node, layer, settings.freeze)
                for own in (_without(labels, unseen), unseen)
            )
            _judge(
                layer, known, held, choice.ordinal, labels.ranks, probe, settings.freeze, history
            )
            if history.metrics:
                history.metrics |= baseline_metrics(validation, unseen, training)
            tracked.log(history.metrics, history.best)
            layer.write(folder)
        data = f"{len(training):,} threads for training and {len(validation):,} for validation"
        used = [model.features.backbone, model.settings, settings]
        write_card(folder, "Debate encoder", data, history, used)
        checkpoint.path.unlink(missing_ok=True)
    return history


def _copies(
    start: Model | EncoderSettings | None, losses: Sequence[LossSpec]
) -> tuple[Model | EncoderSettings | None, list[LossSpec]]:
    """The caller's modules are copied together, so that a loss that holds the encoder holds its copy."""
    memo: dict[int, object] = {}
    return deepcopy(start, memo), [
        deepcopy(loss, memo) if isinstance(loss, nn.Module) else loss for loss in losses
    ]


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
    [batch, *_] = encode_all(labels.on(smallest), model, "Preparing", labels.node)
    items = batch.items(labels.node)
    sizes = tuple(part.shape[1] for part in items.parts())
    head, objectives = choice.make(labels.classes.names, sizes, labels.node, others, items.additive)
    head.config = replace(head.config, ordered=labels.ranks is not None)
    if head.config.gives_stances:
        head.config = replace(head.config, parentless=not are_stances(training, labels))
    return head, objectives


def _without(labels: NodeLabels, others: NodeLabels) -> NodeLabels:
    by_thread = {t: own for t, own in labels.by_thread.items() if t not in others.by_thread}
    for thread, taken in others.by_thread.items():
        if rest := {i: y for i, y in labels.by_thread[thread].items() if i not in taken}:
            by_thread[thread] = rest
    return replace(labels, by_thread=by_thread)


def _judge(
    head: Head,
    known: Sample,
    held: Sample,
    ordinal: bool,
    ranks: Ranks,
    probe: bool,
    frozen: bool,
    history: History,
) -> None:
    if not len(known.labels):
        raise DebateGraphError("no label is left to train on")
    if probe:
        predicted = settle_head(head, known, held, ordinal, ranks, frozen, history)
    else:
        predicted = head.choose((known + held).predicted)
        if len(held.labels):
            history.metrics = beside_majority(held.labels, head.choose(held.predicted), ranks)
    if len(classes := predicted.unique()) == 1:
        history.notes.append(f"Warning: {one_class(head.config.classes[classes[0]])}")


def _split(
    dataset: DebateDataset,
    given: int,
    share: float,
    labels: NodeLabels | None,
    unlabelled_too: bool,
) -> tuple[DebateDataset, DebateDataset]:
    """The graphs for training and for validation. Those of the test split are in neither.

    Validation has the threads after the first ``given`` and those of its split. If there are none,
    it has a ``share`` of the labelled threads and of the unlabelled ones.
    """
    ids = dataset.thread_ids
    labelled = labels.by_thread if labels else {}
    groups, splits = (labels.groups, labels.splits) if labels else ({}, {})
    named = {i for i, name in enumerate(ids) if i >= given or splits.get(name) == "validation"}
    usable = [i for i, name in enumerate(ids) if splits.get(name) != "test"]
    kept: list[int] = []
    held: list[int] = []
    for has_labels in (True, False) if unlabelled_too else (True,):
        members = [i for i in usable if (ids[i] in labelled) == has_labels]
        parts = split_by_hash([groups.get(ids[i], ids[i]) for i in members], (1 - share, share))
        aside = named or {members[k] for k in parts[1] if parts[0]}
        kept += [i for i in members if i not in aside]
        held += [i for i in members if i in aside]
    if not kept or (labels and not any(ids[i] in labelled for i in kept)):
        why = ": no label has the split train" if splits else ""
        raise DebateGraphError(f"no thread is left to train on{why}")
    return dataset.subset(kept), dataset.subset(held)
