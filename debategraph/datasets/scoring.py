"""The stage ``benchmark``: models on a public benchmark, over seeds, beside the baselines."""

from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import pyarrow as pa

from debategraph.datasets import BENCHMARKS, Benchmark
from debategraph.datasets.base import WHOLE
from debategraph.errors import DebateGraphError, unknown
from debategraph.progress import log
from debategraph.seen import NothingToScoreError
from debategraph.storage.outputs import staged_file
from debategraph.storage.tables import TABLE_SUFFIXES, write_tables
from debategraph.training.compare import Arguments, Models, model_recipes
from debategraph.training.registry import HeadChoice
from debategraph.training.settings import TextModelSettings, TrainSettings


def benchmark(
    dataset: str | Benchmark,
    *,
    models: Models = ("bundled",),
    split: str = "test",
    seeds: int = 3,
    settings: TrainSettings | None = None,
    output: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> pa.Table:
    """Score models on a public benchmark by its own measure, beside simple baselines.

    Where the benchmark has a training split, each model is trained with a head, on each target
    apart. Elsewhere its vectors are scored as they are. Whatever a model or the graphs' miner has
    learned from is left out of every row.

    Args:
        dataset: ``mt-csd``, ``debagreement``, ``4forums`` or ``winning-arguments``; or a dataset of
            :mod:`debategraph.datasets`, with all its splits.
        models: As for :func:`compare`. With no ``head``, validation chooses, as in :func:`train`.
            A ``text_model`` reads each comment beside its target's proposition, if there is one.
        split: ``test``, or ``validation`` to tune on. A share of the training threads then chooses
            the epoch, and no test label is used.
        seeds: The number of runs of each model.
        settings: The settings of the training loop, unless a model changes them.
        output: A Parquet, CSV or TSV file to write the result to as well.
        overwrite: Whether to replace an earlier output.
        **options: With a name, the dataset's ``root``, ``targets``, ``propositions`` and ``mirror``;
            and ``building`` for its ``settings``.

    Returns:
        An Arrow table with ``target``, ``model``, ``seed`` and the measures. The rows of the target
        ``all`` come first, and hold the benchmark's score; if there are several targets, theirs follow.
    """
    if split not in ("validation", "test"):
        raise unknown("split to score", split, ("validation", "test"))
    settings = settings or TrainSettings()
    recipes = model_recipes(models, seeds, settings)
    for recipe in recipes.values():  # so that a typo does not wait for a build
        HeadChoice(recipe["head"])
    with staged_file(output, overwrite, TABLE_SUFFIXES) if output else nullcontext() as stage:
        rows = []
        parts = _by_target(dataset, options)
        for number, (target, part) in enumerate(parts.items(), start=1):
            if len(parts) > 1:
                log.info(f"Scoring {target}, {number} of {len(parts)}.")
            own = {name: _about(one, part.stated.get(target)) for name, one in recipes.items()}
            scores = part._scores(own, seeds, split, settings.balanced)
            rows += [{"target": target} | row for row in scores]
        if not rows:
            raise NothingToScoreError(f"no thread of the {split} split is left to score")
        several = len({row["target"] for row in rows}) > 1
        rows = _means(rows) + (rows if several else [])
        table = pa.Table.from_pylist(rows).drop_columns("weight")
        if stage:
            write_tables([table], stage)
    return table


def _about(recipe: Arguments, proposition: str | None) -> Arguments:
    """A text model reads each comment beside its target's proposition, unless it has its own."""
    if not (name := recipe.get("text_model")):
        return recipe
    text = TextModelSettings.of(name)
    return recipe | {"text_model": replace(text, proposition=text.proposition or proposition)}


def _by_target(dataset: str | Benchmark, options: dict[str, Any]) -> dict[str, Benchmark]:
    if isinstance(dataset, Benchmark):
        if options:
            raise DebateGraphError(
                f"give {', '.join(options)} to the dataset, which is made already"
            )
        if set(dataset.thread_ids) != dataset._split_of.keys():
            raise DebateGraphError(
                "benchmark takes the dataset with all its splits, and no other threads"
            )
        return {target: dataset.part(target=target) for target in dataset.targets}
    if dataset.lower() not in BENCHMARKS:
        raise unknown("benchmark", dataset, BENCHMARKS)
    kind = BENCHMARKS[dataset.lower()]
    building = options.pop("building", None)
    targets = kind.targets_named(options.pop("targets", ()))
    return {target: kind(targets=[target], settings=building, **options) for target in targets}


def _means(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each run's mean over the targets."""
    runs = defaultdict(list)
    for row in rows:
        runs[row["model"], row["seed"]].append(row)
    means = []
    for parts in runs.values():
        weights = [part["weight"] for part in parts]
        measures = [name for name, value in parts[0].items() if isinstance(value, float)]
        mean = {name: fmean([part[name] for part in parts], weights) for name in measures}
        means.append(parts[0] | mean | {"target": WHOLE})
    return means
