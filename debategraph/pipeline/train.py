"""Graphs to a trained model."""

from collections.abc import Sequence
from contextlib import nullcontext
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
from debategraph.models.encoder import DebateEncoder
from debategraph.models.heads import Head
from debategraph.models.settings import EncoderSettings
from debategraph.outputs import partial_path, staged_folder
from debategraph.pipeline.predict import predict_nodes
from debategraph.splits import split_by_hash
from debategraph.storage import CARD, HEAD, MODEL
from debategraph.training.card import write_card
from debategraph.training.checkpoint import Checkpoint
from debategraph.training.graph_task import GraphTask
from debategraph.training.loop import History, fit, new_accelerator
from debategraph.training.registry import HeadChoice, LossSpec, make_objective
from debategraph.training.settings import TrainSettings, preset_named

SCALING_SAMPLE = 4096  # comments


def train(
    *graphs: str | Path | DebateDataset,
    output: str | Path,
    losses: Sequence[LossSpec] = (),
    preset: str | None = None,
    encoder: EncoderSettings | None = None,
    settings: TrainSettings | None = None,
    labels: LabelSettings | None = None,
    head: str = "ce",
    init: str | Path | None = None,
    held_out: DebateDataset | None = None,
    overwrite: bool = False,
) -> History:
    """Train an encoder on folders of graphs, or one dataset, and save it in ``output``.

    Args:
        losses: names with options, dicts, objectives or ``loss(embeddings, labels)`` callables.
            By default the preset's; with ``labels``, none but the head's.
        preset, encoder: the architecture; ``encoder`` replaces the preset's. The default is
            ``default``, or ``plain`` if ``losses`` or ``labels`` are given.
        labels, head: what a head learns, and by which loss.
        init: a saved model to start from, or ``bundled``, which brings its own architecture.
        held_out: graphs to validate on, instead of a share of the threads.
    """
    settings, dataset = settings or TrainSettings(), as_dataset(*graphs)
    if init and (preset or encoder):
        raise DebateGraphError(
            "a model to start from brings its own architecture; leave out the preset"
        )
    if settings.freeze and not (init and labels):
        raise DebateGraphError("--freeze trains a head alone, so it needs --init and --labels")
    set_seed(settings.seed)
    recipe = preset_named(preset, custom=bool(losses or labels))
    model = (
        DebateEncoder.from_pretrained(init)
        if init
        else DebateEncoder(dataset.features, encoder or recipe.encoder)
    )
    name, scratch = ", ".join(map(str, graphs)), TemporaryDirectory()
    dataset = dataset.suited_to(model.features, name, Path(scratch.name))
    held_out = held_out and held_out.suited_to(model.features, "the held-out graphs")
    usual = recipe.losses if preset else preset_named(None, custom=not model.blocks).losses
    objectives = [make_objective(spec) for spec in losses or (() if labels else usual)]
    if not model.blocks and (needy := [o.name for o in objectives if o.needs_blocks]):
        raise DebateGraphError(f"the loss {needy[0]!r} needs --preset default")
    model.requires_grad_(not settings.freeze)

    everything, layer, known = dataset.joined(held_out) if held_out else dataset, None, None
    if labels:
        choice = HeadChoice(head)
        known = label_nodes(everything, labels, choice.ordinal)
        parts = model.part_sizes(labels.node)
        layer, objectives = choice.make(known.classes.names, parts, labels.node, objectives)
    elif needy := [objective.name for objective in objectives if objective.needs_labels]:
        raise DebateGraphError(f"the loss {needy[0]!r} needs --labels")
    unlabelled_too = not all(objective.needs_labels for objective in objectives)
    training, validation = _split(
        everything, len(dataset), settings.validation, known, unlabelled_too
    )

    main, writes = (
        new_accelerator().is_main_process,
        (*MODEL.files, *CARD, *HEAD.files * bool(layer)),
    )
    staged = staged_folder(output, overwrite, writes, resumable=True)
    with scratch, staged if main else nullcontext(partial_path(Path(output))) as folder:
        if not init:
            sample = ThreadBatches(training, SCALING_SAMPLE)
            model.fit_inputs(sample.load(sample.plan(0)[0]))
        task = GraphTask(model, objectives, training, validation, settings.batch_size, layer)
        run = [
            settings,
            model.settings,
            losses,
            head,
            known and known.by_thread,
            everything.manifests,
        ]
        checkpoint = Checkpoint.of(folder, task, [run, training.thread_ids, validation.thread_ids])
        history = fit(task, settings, bool(init and not labels), checkpoint)
        if not main:
            return history
        for path in set(folder.iterdir()) - {checkpoint.path}:  # what a killed run began to save
            path.unlink()
        model.write(folder)
        if layer:
            layer.write(folder)
            history.metrics = _validation_metrics(validation, model, layer)
        data = f"{len(training):,} threads for training and {len(validation):,} for validation"
        used = [model.features.backbone, model.settings, settings]
        write_card(folder, "Debate encoder", data, history, used)
        checkpoint.path.unlink(missing_ok=True)
    return history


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
    dataset = dataset.with_transform(labels) if labels else dataset
    return dataset.subset(kept), dataset.subset(held)


def _validation_metrics(
    dataset: DebateDataset, encoder: DebateEncoder, head: Head
) -> dict[str, dict[str, float]]:
    predicted = predict_nodes(dataset, encoder, head) if len(dataset) else ()
    batches = [(p[y >= 0], y[y >= 0]) for _, p, y in predicted]
    if not any(len(y) for _, y in batches):
        return {}
    probabilities, truth = map(torch.cat, zip(*batches, strict=True))
    return beside_majority(truth.numpy(), head.choose(probabilities).numpy())
