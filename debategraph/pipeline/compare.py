"""Named models on one labelled dataset: the same splits, several seeds, and the baselines."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeGuard

import pyarrow as pa
import torch
from accelerate.utils import set_seed
from torch import Tensor

from debategraph.data.dataset import DebateDataset, as_dataset
from debategraph.data.labelling import NodeLabels, label_nodes
from debategraph.data.settings import LabelSettings
from debategraph.errors import DebateGraphError, check_known
from debategraph.evaluation.metrics import Metrics, ranked_metrics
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
from debategraph.training.splitting import ComparisonData, split_for_comparison
from debategraph.training.tracking import Tracker, tracking

PROBES = {"probe on counts": ("counts",), "probe on text": ("text",), "probe on all inputs": ()}
Models = Sequence[str] | Mapping[str, str | Callable[[], DebateEncoder] | Mapping[str, Any]]
Arguments = dict[str, Any]  # of train; the encoder may be a function that makes one
CHOICES = ("preset", "encoder", "init", "losses", "head", "settings")
Measures = Callable[[Tensor, Tensor], Metrics]  # of the true and the predicted classes


def compare(
    *graphs: str | Path | DebateDataset,
    labels: LabelSettings,
    models: Models = ("bundled",),
    seeds: int = 3,
    settings: TrainSettings | None = None,
    output: str | Path | None = None,
    overwrite: bool = False,
    trackers: Sequence[Tracker] = (),
) -> pa.Table:
    """Train several models on the same splits, and score them on the test threads beside baselines.

    The splits are the labels' ``split`` column, which must keep each thread whole, or else are fixed
    by a hash of the threads, their groups, or the labelled authors. Every row is scored on the same
    test labels: those that no starting model, nor the graphs' miner, was trained or tuned on.

    Args:
        *graphs: Folders written by ``build``, or datasets.
        labels: What the heads learn.
        models: Each as ``NAME:key=value,...``. A name is a preset, ``bundled`` or a saved model, and
            a key is ``head``, ``loss``, or a field of :class:`EncoderSettings` or
            :class:`TrainSettings`. A mapping names its rows itself, and may hold functions that
            make a new encoder, or dicts of :func:`train`'s arguments with such an ``encoder``.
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
    dataset = as_dataset(*graphs)
    settings = replace(settings or TrainSettings(), probe=False)
    recipes = model_recipes(models, seeds, settings)
    record = dataset.miner_record()
    # Each is made now, so that a typo does not wait for the models before it.
    for recipe in recipes.values():
        record |= starting_encoder(dataset, recipe).trained_on
    ordinal = any(HeadChoice(recipe["head"]).ordinal for recipe in recipes.values())
    data = unseen_comparison(dataset, label_nodes(dataset, labels, ordinal), record)
    rows: list[dict[str, Any]] = []
    staged = (
        staged_file(output, overwrite, TABLE_SUFFIXES, [labels.source]) if output else nullcontext()
    )
    with staged as stage, tracking(trackers, Path(output or "compare")) as tracked:
        for row in runs(recipes, seeds, data, settings.balanced):
            metrics = {name: value for name, value in row.items() if isinstance(value, float)}
            tracked.log({row["model"]: metrics}, row["seed"] or 0)
            rows.append(row)
        table = pa.Table.from_pylist(rows)
        if stage:
            write_tables([table], stage)
    return table


def model_recipes(models: Models, seeds: int, settings: TrainSettings) -> dict[str, Arguments]:
    """The arguments of ``train`` for each model, by its name."""
    if seeds < 1 or not models:
        raise DebateGraphError("name at least one model and one seed")
    if not isinstance(models, Mapping):
        models = {spec: spec for spec in models}
    recipes = {}
    for name, spec in models.items():
        if isinstance(spec, str):
            spec = parse_model_spec(spec, settings)
        elif callable(spec):
            spec = {"encoder": spec}
        check_known("argument", spec, CHOICES)
        recipes[name] = {"head": None, "settings": settings} | dict(spec)
    return recipes


def seeded(recipe: Arguments, seeds: int) -> Iterator[Arguments]:
    """The recipe for each seed, with a new encoder if a function makes that."""
    for run in range(seeds):
        settings = replace(recipe["settings"], seed=recipe["settings"].seed + run)
        set_seed(settings.seed)
        make = recipe.get("encoder")
        yield recipe | {"settings": settings} | ({"encoder": make()} if _is_maker(make) else {})


def _is_maker(encoder: Any) -> TypeGuard[Callable[[], DebateEncoder]]:
    return callable(encoder) and not isinstance(encoder, DebateEncoder)


def starting_encoder(dataset: DebateDataset, recipe: Arguments) -> DebateEncoder:
    """The encoder that training would start from."""
    choices = {key: value for key, value in next(seeded(recipe, 1)).items() if key != "head"}
    return resolve(dataset, supervised=True, **choices).encoder


def unseen_comparison(
    dataset: DebateDataset, labels: NodeLabels, record: TrainingRecord, split: str = "test"
) -> ComparisonData:
    """With the test labels that nothing has seen, not even as a copy among the training threads."""
    data = split_for_comparison(dataset, labels)
    record |= labels_record(data.known, data.learnable)
    stances = are_stances(data.training, data.learnable)
    unseen, notes = scorable_labels(data.test, data.tested, record, stances)
    if not unseen.count:
        raise NothingToScoreError(f"no {split} label is left to score. {'. '.join(notes)}")
    for note in notes:
        console.print(f"{split.capitalize()} split: {note}.")
    return replace(data, test=unseen.threads_of(data.test), tested=unseen)


def runs(
    recipes: dict[str, Arguments],
    seeds: int,
    data: ComparisonData,
    balanced: bool,
    measures: Measures = lambda truth, guess: {},
) -> Iterator[dict[str, Any]]:
    """A row for each model and seed, and for each baseline: ``measures``, then the usual metrics."""
    labels, test = data.learnable, data.tested.on(data.test)

    def row(name: str, seed: int | None, truth: Tensor, guess: Tensor) -> dict[str, Any]:
        if not len(truth):
            raise DebateGraphError("the test threads have too few relations to hold any out")
        metrics = measures(truth, guess) | ranked_metrics(truth, guess, labels.ranks)
        return {"model": name, "seed": seed} | metrics

    for name, recipe in recipes.items():
        for run in seeded(recipe, seeds):
            encoder, head = _trained(run, data)
            labelled = [(p[y >= 0], y[y >= 0]) for _, p, y in predict_nodes(test, encoder, head)]
            probabilities, truth = map(torch.cat, zip(*labelled, strict=True))
            yield row(name, run["settings"].seed, truth, head.choose(probabilities))
    # The probes read only the inputs, which any untrained encoder can sort for them.
    shape = with_extras(EncoderSettings(weighted=False), data.test)
    untrained = DebateEncoder(test.features, shape)
    seen = Sample.of(labels.on(data.known), untrained, labels.node, most=MOST_LABELS)
    unseen = Sample.of(test, untrained, labels.node, most=None)
    truth = unseen.labels
    for name, groups in PROBES.items():
        probe = seen.probe(len(labels.classes.names), *groups, balanced=balanced)
        yield row(name, None, truth, unseen.probed(probe, *groups).argmax(1))
    for name, metrics in baseline_metrics(data.test, data.tested, data.known).items():
        yield {"model": name, "seed": None} | metrics
    yield row("commonest label", None, truth, seen.labels.mode()[0].expand(len(truth)))


def _trained(recipe: Arguments, data: ComparisonData) -> tuple[DebateEncoder, Head]:
    start = recipe.get("init") or recipe.get("encoder")
    with TemporaryDirectory() as folder:
        labels, held_out = data.learnable, data.validation
        train(data.training, held_out=held_out, labels=labels, output=folder, **recipe)
        if not isinstance(start, DebateEncoder):
            return DebateEncoder.from_pretrained(folder), Head.from_pretrained(folder)
        encoder = deepcopy(start)  # a folder cannot make the user's own modules
        if recipe["settings"].fine_tune:
            encoder.attach_backbone()
        load_weights(encoder, Path(folder, "model.safetensors"))
        return encoder, Head.from_pretrained(folder)
