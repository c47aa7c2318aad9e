"""Named models on one labelled dataset: the same splits, several seeds, and the baselines."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import torch
from accelerate.utils import set_seed

from debategraph.data.dataset import DebateDataset, as_dataset
from debategraph.data.label_splits import SPLITS
from debategraph.data.labelling import NodeLabels, label_nodes
from debategraph.data.settings import LabelSettings
from debategraph.errors import DebateGraphError, unknown
from debategraph.evaluation.metrics import ranked_metrics
from debategraph.evaluation.unseen import labels_record
from debategraph.models.encoder import DebateEncoder
from debategraph.models.folders import model_folder
from debategraph.models.heads import Head
from debategraph.models.settings import EncoderSettings
from debategraph.pipeline.head_scores import are_stances, baseline_metrics, scorable_labels
from debategraph.pipeline.predict import predict_nodes
from debategraph.pipeline.probing import MOST_LABELS, Sample
from debategraph.pipeline.train import train
from debategraph.progress import console
from debategraph.seen import NothingToScoreError, TrainingRecord
from debategraph.settings import updated
from debategraph.splits import split_by_hash
from debategraph.storage.outputs import staged_file
from debategraph.storage.tables import TABLE_SUFFIXES, write_tables
from debategraph.storage.weights import load_weights
from debategraph.training.registry import HeadChoice, make_objective, parse_spec
from debategraph.training.settings import PRESETS, TrainSettings
from debategraph.training.start import with_extras
from debategraph.training.tracking import Tracker, tracking

SHARES = (0.7, 0.1, 0.2)  # of SPLITS
PROBES = {"probe on counts": ("counts",), "probe on text": ("text",), "probe on all inputs": ()}
Maker = Callable[[], DebateEncoder]
Row = dict[str, Any]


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
    """Train each model once for each seed, and score it on the test threads. A row for each run.

    The splits are the labels' ``split`` column, or else fixed by a hash of the threads or groups.
    All rows are scored on the same test labels: those that no starting model, nor the graphs'
    miner, was trained or tuned on.

    Args:
        models: ``NAME:key=value,...``. A name is a preset, ``bundled``, or a saved model; a key is
            ``head``, ``loss``, or a field of ``EncoderSettings`` or ``TrainSettings``. A mapping
            names its rows itself, and may hold functions that make a new encoder.
    """
    if seeds < 1 or not models:
        raise DebateGraphError("compare needs at least one model and one seed")
    dataset, settings = as_dataset(*graphs), replace(settings or TrainSettings(), probe=False)
    named = models.items() if isinstance(models, Mapping) else zip(models, models, strict=True)
    recipes = {name: _recipe(spec, settings, dataset) for name, spec in named}
    ordinal = any(HeadChoice(recipe["head"]).ordinal for recipe in recipes.values())
    known = label_nodes(dataset, labels, ordinal)
    splits, rows = _splits(dataset, known), list[Row]()
    scored = _test_labels(recipes, known, *splits)
    staged = (
        staged_file(output, overwrite, TABLE_SUFFIXES, [labels.source]) if output else nullcontext()
    )
    with staged as stage, tracking(trackers, Path(output or "compare")) as tracked:
        for row in _runs(recipes, seeds, known, scored, *splits):
            metrics = {name: value for name, value in row.items() if isinstance(value, float)}
            tracked.log({row["model"]: metrics}, row["seed"] or 0)
            rows.append(row)
        table = pa.Table.from_pylist(rows)
        if stage:
            write_tables([table], stage)
    return table


def _test_labels(
    recipes: dict[str, dict[str, Any]], labels: NodeLabels, *splits: DebateDataset
) -> NodeLabels:
    """Those that nothing has seen, not even as a copy among the training threads."""
    training, validation, test = splits
    record = test.miner_record() | labels_record(training.joined(validation), labels)
    for recipe in recipes.values():
        if "init" in recipe:
            record |= TrainingRecord.read(model_folder(recipe["init"]), "model")
        elif callable(make := recipe.get("encoder")):
            record |= make().trained_on
    unseen, notes = scorable_labels(test, labels, record, are_stances(training, labels))
    if not unseen.count:
        raise NothingToScoreError(f"no test label is left to score. {'. '.join(notes)}")
    for note in notes:
        console.print(f"Test split: {note}.")
    return unseen


def _runs(
    recipes: dict[str, dict[str, Any]],
    seeds: int,
    labels: NodeLabels,
    scored: NodeLabels,
    *splits: DebateDataset,
) -> Iterator[Row]:
    training, validation, test = splits
    test, known = scored.threads_of(test), training.joined(validation)

    def row(name: str, seed: int | None, truth: torch.Tensor, guess: torch.Tensor) -> Row:
        if not len(truth):
            raise DebateGraphError("the test threads have too few relations to hold any out")
        return {"model": name, "seed": seed} | ranked_metrics(truth, guess, labels.ranks)

    for name, recipe in recipes.items():
        for seed in range(first := recipe["settings"].seed, first + seeds):
            own = recipe | {"settings": replace(recipe["settings"], seed=seed)}
            encoder, head = _trained(own, labels, training, validation)
            tested = scored.on(test)
            found = [(p[y >= 0], y[y >= 0]) for _, p, y in predict_nodes(tested, encoder, head)]
            probabilities, truth = map(torch.cat, zip(*found, strict=True))
            yield row(name, seed, truth, head.choose(probabilities))
    reading = DebateEncoder(test.features, with_extras(EncoderSettings(), test))
    seen = Sample.of(labels.on(known), reading, labels.node, most=MOST_LABELS)
    unseen = Sample.of(scored.on(test), reading, labels.node, most=None)
    truth = unseen.labels
    for name, groups in PROBES.items():
        probe = seen.probe(len(labels.classes.names), *groups)
        yield row(name, None, truth, unseen.probed(probe, *groups).argmax(1))
    for name, metrics in baseline_metrics(test, scored, known).items():
        yield {"model": name, "seed": None} | metrics
    yield row("commonest label", None, truth, seen.labels.mode()[0].expand(len(truth)))


def _trained(
    recipe: dict[str, Any], labels: NodeLabels, training: DebateDataset, validation: DebateDataset
) -> tuple[DebateEncoder, Head]:
    if callable(make := recipe.get("encoder")):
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


def _recipe(spec: str | Maker, settings: TrainSettings, dataset: DebateDataset) -> dict[str, Any]:
    """Arguments of ``train``, checked now so that a typo does not wait for the models before it."""
    if callable(spec):
        return {"head": "ce", "settings": settings, "encoder": spec}
    options = parse_spec(spec, nested=True)
    name, head, loss = (
        options.pop("name"),
        str(options.pop("head", "ce")),
        options.pop("loss", None),
    )
    shape = {f.name: options.pop(f.name) for f in fields(EncoderSettings) if f.name in options}
    losses = str(loss).split("+") if loss else []
    for own in losses:
        make_objective(own)
    for key in options.keys() - vars(settings).keys():
        raise unknown("setting", key, ["head", "loss", *vars(EncoderSettings()), *vars(settings)])
    recipe: dict[str, Any] = {
        "head": head,
        "losses": losses,
        "settings": updated(settings, options),
    }
    if name in PRESETS:
        recipe["encoder"] = updated(PRESETS[name].encoder, shape)
        DebateEncoder(dataset.features, with_extras(recipe["encoder"], dataset))
        return recipe
    if not (folder := model_folder(name)).exists():
        raise unknown("model", name, [*PRESETS, "bundled", "a folder written by train"])
    if shape:
        raise DebateGraphError(
            f"{name} brings its own architecture; set {', '.join(shape)} on a preset"
        )
    DebateEncoder.from_pretrained(folder).check(dataset.features)
    return recipe | {"init": name}


def _splits(dataset: DebateDataset, labels: NodeLabels) -> list[DebateDataset]:
    ids = dataset.thread_ids
    members = [i for i, name in enumerate(ids) if name in labels.by_thread]
    groups = [labels.groups.get(ids[i], ids[i]) for i in members]
    parts = split_by_hash(groups, SHARES)
    if labels.splits:
        named = [labels.splits[ids[i]] for i in members]
        parts = [[k for k, own in enumerate(named) if own == name] for name in SPLITS]
    if not (parts[0] and parts[2]):
        raise DebateGraphError(
            f"labels in {len(members)} threads leave none for {'testing' if parts[0] else 'training'}"
        )
    return [dataset.subset([members[k] for k in part]) for part in parts]
