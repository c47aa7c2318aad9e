"""The stage ``compare``: models on one labelled dataset, with the same splits, seeds and baselines."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch
from torch import nn

from debategraph.data.dataset import DebateDataset, Graphs, as_dataset
from debategraph.data.labelling import LabelSource, label_file, resolve
from debategraph.data.levels import LEVELS
from debategraph.devices import seeded
from debategraph.errors import DebateGraphError, check_known
from debategraph.evaluation.baselines import baseline_guesses, probe_guesses
from debategraph.evaluation.held_out import are_stances, scorable
from debategraph.evaluation.metrics import Metrics, ranked_metrics
from debategraph.labels.table import Labels
from debategraph.models.inference import predict_items
from debategraph.models.provenance import training_record
from debategraph.progress import log
from debategraph.scores import Array
from debategraph.seen import NothingToScoreError
from debategraph.storage.outputs import staged_file
from debategraph.storage.tables import TABLE_SUFFIXES, write_tables
from debategraph.training.recipe import Recipe, parse_model_spec
from debategraph.training.reporting import Tracker, tracking
from debategraph.training.settings import TextModelSettings, TrainSettings
from debategraph.training.train import train

Models = Sequence[str] | Mapping[str, str | nn.Module | Callable[[], nn.Module] | Mapping[str, Any]]
Arguments = dict[str, Any]  # of train
CHOICES = ("preset", "encoder", "init", "losses", "head", "settings", "text_model")
Measures = Callable[[Array, Array], Metrics]  # of the true and the predicted classes


@seeded()
def compare(
    *graphs: Graphs,
    labels: LabelSource,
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
            a key is ``head``, ``loss``, ``text_model``, or a field of :class:`EncoderSettings` or
            :class:`TrainSettings`. A mapping names its rows itself. It may also hold any encoder, a
            function that makes a new one for each seed, or a dict of :func:`train`'s arguments.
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
    inputs = [label_file(labels)]
    staged = staged_file(output, overwrite, TABLE_SUFFIXES, inputs) if output else nullcontext()
    rows: list[dict[str, Any]] = []
    with staged as stage, tracking(trackers, Path(output or "compare")) as track:
        for row in runs(dataset, resolve(dataset, labels), recipes, seeds, settings.balanced):
            metrics = {name: value for name, value in row.items() if isinstance(value, float)}
            track({row["model"]: metrics}, row["seed"] or 0)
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
        listed = [models] if isinstance(models, str) else models
        models = {_name(model): model for model in listed}
        if len(models) < len(listed):
            raise DebateGraphError("two of the models have one name; pass a dict, by their names")
    recipes = {}
    for name, spec in models.items():
        if isinstance(spec, str):
            spec = parse_model_spec(spec, settings)
        elif not isinstance(spec, Mapping):
            spec = {"encoder" if callable(spec) else "init": spec}
        check_known("argument", spec, CHOICES)
        own = spec.get("settings") or settings
        own = replace(own, probe=settings.probe if own.probe is None else own.probe)
        recipes[name] = {"head": None} | dict(spec) | {"settings": own}
    return recipes


def _name(model: object) -> str:
    return model if isinstance(model, str) else getattr(model, "__name__", type(model).__name__)


def with_seeds(arguments: Arguments, seeds: int) -> Iterator[Arguments]:
    """The arguments of each run."""
    settings = arguments["settings"]
    for run in range(seeds):
        yield arguments | {"settings": replace(settings, seed=settings.seed + run)}


def runs(
    dataset: DebateDataset,
    labels: Labels,
    recipes: dict[str, Arguments],
    seeds: int,
    balanced: bool,
    measures: Measures = lambda truth, guess: {},
    split: str = "test",
) -> Iterator[dict[str, Any]]:
    """A row for each model and seed, and for each baseline: ``measures``, then the usual metrics.

    The labels of ``split`` are scored, and those of the splits before it are learned.
    """
    record = dataset.miner_record()
    for arguments in recipes.values():  # so that a typo does not wait for the models before it
        others = {name: value for name, value in arguments.items() if name != "text_model"}
        recipe = Recipe.of(dataset, supervised=True, **others)
        record |= training_record(recipe.encoder)
        if text_model := arguments.get("text_model"):
            from debategraph.training.text.learner import inherited_record  # slow to import

            record |= inherited_record(TextModelSettings.of(text_model).name)
        if recipe.head.ordinal:
            labels.classes.check_ordered()
    labels, learned = _split(labels, split)
    scored, notes = scorable(dataset, labels, record, learned, are_stances(dataset, learned), split)
    if not scored:
        raise NothingToScoreError(f"no {split} label is left to score. {'. '.join(notes)}")
    for note in notes:
        log.warning(f"{split.capitalize()} split: {note}.")

    def row(name: str, seed: int | None, truth: Array, guess: Array) -> dict[str, Any]:
        metrics = measures(truth, guess) | ranked_metrics(truth, guess, labels.classes.ranks)
        return {"model": name, "seed": seed} | metrics

    test = dataset.of_threads(scored.by_thread).with_labels(scored)
    for name, arguments in recipes.items():
        for run in with_seeds(arguments, seeds):
            model = train(dataset.of_threads(learned.by_thread), labels=learned, **run)
            assert model.head
            graphs, shares = model.with_text_outputs(test), {name: model.head.text_share}
            if model.text_model:
                shares[f"{name}, text model alone"] = 1.0
            for title, model.head.text_share in shares.items():
                parts = [
                    (p.true, p.chosen) for p in predict_items(graphs, model.encoder, model.head)
                ]
                truth, guess = (torch.cat(column).numpy() for column in zip(*parts, strict=True))
                yield row(title, run["settings"].seed, truth[truth >= 0], guess[truth >= 0])
    guesses = probe_guesses(dataset, scored, learned, balanced)
    for name, (truth, guess) in (guesses | baseline_guesses(dataset, scored, learned)).items():
        yield row(name, None, truth, guess)


def _split(labels: Labels, scored: str) -> tuple[Labels, Labels]:
    """The labels with a split for each, and those of them that are learned."""
    if labels.shared_threads and not LEVELS[labels.level].spans_threads:
        raise DebateGraphError(
            f"thread {min(labels.shared_threads)} has labels in several splits, but compare scores "
            "whole threads; keep each thread in one split, or use train and predict"
        )
    labels = labels if labels.has_splits else labels.split()
    learned = labels.in_split(*{"train", "validation"} - {scored})
    if not (labels.in_split("train") and labels.in_split(scored)):
        purpose = "testing" if labels.in_split("train") else "training"
        raise DebateGraphError(
            f"labels in {len(labels.by_thread)} threads leave none for {purpose}"
        )
    return labels, learned
