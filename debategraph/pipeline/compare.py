"""Named models on one labelled dataset: the same splits, several seeds, and the baselines."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import torch
from accelerate.utils import set_seed

from debategraph.data.dataset import DebateDataset, as_dataset
from debategraph.data.labelling import NodeLabels, label_nodes
from debategraph.data.settings import LabelSettings
from debategraph.errors import DebateGraphError
from debategraph.evaluation.metrics import ranked_metrics
from debategraph.evaluation.scorable import are_stances, scorable_labels
from debategraph.evaluation.unseen import labels_record
from debategraph.models.encoder import DebateEncoder
from debategraph.models.heads import Head
from debategraph.models.inference import predict_nodes
from debategraph.models.settings import EncoderSettings
from debategraph.pipeline.head_scores import baseline_metrics
from debategraph.pipeline.train import train
from debategraph.progress import console
from debategraph.seen import NothingToScoreError, TrainingRecord
from debategraph.storage.outputs import staged_file
from debategraph.storage.tables import TABLE_SUFFIXES, write_tables
from debategraph.storage.weights import load_weights
from debategraph.training.head_selection import MOST_LABELS, Sample
from debategraph.training.recipe import parse_model_spec, resolve, with_extras
from debategraph.training.registry import HeadChoice
from debategraph.training.settings import TrainSettings
from debategraph.training.splitting import split_for_comparison
from debategraph.training.tracking import Tracker, tracking

PROBES = {"probe on counts": ("counts",), "probe on text": ("text",), "probe on all inputs": ()}
Maker = Callable[[], DebateEncoder]


def compare(
    *graphs: str | Path | DebateDataset,
    labels: LabelSettings,
    models: Sequence[str] | Mapping[str, str | Maker] = ("bundled",),
    seeds: int = 3,
    settings: TrainSettings | None = None,
    output: str | Path | None = None,
    overwrite: bool = False,
    trackers: Sequence[Tracker] = (),
) -> pa.Table:
    """Train several models on the same splits, and score them on the test threads beside baselines.

    The splits are the labels' ``split`` column, which must keep each thread whole, or else are fixed
    by a hash of the threads or their groups. Every row is scored on the same test labels: those that
    no starting model, nor the graphs' miner, was trained or tuned on.

    Args:
        *graphs: Folders written by ``build``, or datasets.
        labels: What the heads learn.
        models: Each as ``NAME:key=value,...``. A name is a preset, ``bundled`` or a saved model, and
            a key is ``head``, ``loss``, or a field of :class:`EncoderSettings` or
            :class:`TrainSettings`. A mapping names its rows itself, and may hold functions that
            make a new encoder.
        seeds: The number of runs of each model.
        settings: The settings of the training loop, unless a model changes them.
        output: A Parquet, CSV or TSV file to write the result to as well.
        overwrite: Whether to replace an earlier output.
        trackers: Experiment trackers of ``accelerate``, by name or as objects.

    Returns:
        An Arrow table with ``model``, ``seed`` and the metrics, and a row for each run and baseline.

    Example:
        >>> labels = dg.LabelSettings("column:score", bins=(5,))
        >>> quick = dg.TrainSettings(epochs=1)
        >>> runs = dg.compare("graphs", labels=labels, models=["plain"], seeds=1, settings=quick)
        >>> runs["model"].to_pylist()
        ['plain', 'probe on counts', 'probe on text', 'probe on all inputs', 'commonest label']
    """
    if seeds < 1 or not models:
        raise DebateGraphError("compare needs at least one model and one seed")
    dataset = as_dataset(*graphs)
    settings = replace(settings or TrainSettings(), probe=False)
    if not isinstance(models, Mapping):
        models = {spec: spec for spec in models}
    recipes: dict[str, dict[str, Any]] = {}
    record = dataset.miner_record()
    for name, spec in models.items():
        if callable(spec):
            recipes[name] = {"head": None, "settings": settings, "encoder": spec}
            record |= spec().trained_on
        else:  # resolved now, so that a typo does not wait for the models before it
            recipes[name] = parse_model_spec(spec, settings)
            choices = {key: value for key, value in recipes[name].items() if key != "head"}
            record |= resolve(dataset, supervised=True, **choices).encoder.trained_on
    ordinal = any(HeadChoice(recipe["head"]).ordinal for recipe in recipes.values())
    known = label_nodes(dataset, labels, ordinal)
    splits = split_for_comparison(dataset, known)
    scored = _test_labels(record, known, *splits)
    rows: list[dict[str, Any]] = []
    staged = (
        staged_file(output, overwrite, TABLE_SUFFIXES, [labels.source]) if output else nullcontext()
    )
    with staged as stage, tracking(trackers, Path(output or "compare")) as tracked:
        for row in _runs(recipes, seeds, settings.balanced, known, scored, *splits):
            metrics = {name: value for name, value in row.items() if isinstance(value, float)}
            tracked.log({row["model"]: metrics}, row["seed"] or 0)
            rows.append(row)
        table = pa.Table.from_pylist(rows)
        if stage:
            write_tables([table], stage)
    return table


def _test_labels(record: TrainingRecord, labels: NodeLabels, *splits: DebateDataset) -> NodeLabels:
    """Those that nothing has seen, not even as a copy among the training threads."""
    training, validation, test = splits
    record |= labels_record(training.joined(validation), labels)
    unseen, notes = scorable_labels(test, labels, record, are_stances(training, labels))
    if not unseen.count:
        raise NothingToScoreError(f"no test label is left to score. {'. '.join(notes)}")
    for note in notes:
        console.print(f"Test split: {note}.")
    return unseen


def _runs(
    recipes: dict[str, dict[str, Any]],
    seeds: int,
    balanced: bool,
    labels: NodeLabels,
    scored: NodeLabels,
    *splits: DebateDataset,
) -> Iterator[dict[str, Any]]:
    training, validation, test = splits
    test = scored.threads_of(test)
    known = training.joined(validation)

    def row(
        name: str, seed: int | None, truth: torch.Tensor, guess: torch.Tensor
    ) -> dict[str, Any]:
        if not len(truth):
            raise DebateGraphError("the test threads have too few relations to hold any out")
        return {"model": name, "seed": seed} | ranked_metrics(truth, guess, labels.ranks)

    for name, recipe in recipes.items():
        for run in range(seeds):
            settings = replace(recipe["settings"], seed=recipe["settings"].seed + run)
            encoder, head = _trained(recipe | {"settings": settings}, labels, training, validation)
            batches = predict_nodes(scored.on(test), encoder, head)
            labelled = [(p[y >= 0], y[y >= 0]) for _, p, y in batches]
            probabilities, truth = map(torch.cat, zip(*labelled, strict=True))
            yield row(name, settings.seed, truth, head.choose(probabilities))
    # The probes read only the inputs, which any untrained encoder can sort for them.
    untrained = DebateEncoder(test.features, with_extras(EncoderSettings(weighted=False), test))
    seen = Sample.of(labels.on(known), untrained, labels.node, most=MOST_LABELS)
    unseen = Sample.of(scored.on(test), untrained, labels.node, most=None)
    truth = unseen.labels
    for name, groups in PROBES.items():
        probe = seen.probe(len(labels.classes.names), *groups, balanced=balanced)
        yield row(name, None, truth, unseen.probed(probe, *groups).argmax(1))
    for name, metrics in baseline_metrics(test, scored, known).items():
        yield {"model": name, "seed": None} | metrics
    yield row("commonest label", None, truth, seen.labels.mode()[0].expand(len(truth)))


def _trained(
    recipe: dict[str, Any], labels: NodeLabels, training: DebateDataset, validation: DebateDataset
) -> tuple[DebateEncoder, Head]:
    make = recipe.get("encoder")
    if callable(make):
        set_seed(recipe["settings"].seed)
        recipe = recipe | {"encoder": make()}
    with TemporaryDirectory() as folder:
        train(training, held_out=validation, labels=labels, output=folder, **recipe)
        if not callable(make):
            return DebateEncoder.from_pretrained(folder), Head.from_pretrained(folder)
        encoder = deepcopy(recipe["encoder"])  # a folder cannot make the user's own modules
        if recipe["settings"].fine_tune:
            encoder.attach_backbone()
        load_weights(encoder, Path(folder, "model.safetensors"))
        return encoder, Head.from_pretrained(folder)
