"""`--text-model large` on MT-CSD, MELD and SST-5, and its speed beside stock transformers with peft.

`--only` names the parts: speed, mt-csd, few, sst5, meld. All of them take some hours on one core.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean
from string import digits
from time import process_time
from typing import Any

import torch
from transformers import AutoModel

import debategraph as dg
from benchmarks.common import arguments, table
from benchmarks.heads import meld as meld_graphs
from benchmarks.ordinal import METRICS, sst5_tables
from debategraph.cli.printing import spread
from debategraph.datasets import MTCSD
from debategraph.labels.table import Labels
from debategraph.models.text_features import item_texts
from debategraph.text.adapters import AdaptedDeberta, add_adapter
from debategraph.text.fast.longformer import has_fast_bf16
from debategraph.text.hub import PretrainedFiles
from debategraph.text.large_model import BASE
from debategraph.training.compare import model_recipes, runs
from debategraph.training.loop import shuffled_batches
from debategraph.training.settings import ADAPTER_TRAINING

SPEED_BATCHES = 8


def target_graphs(args: argparse.Namespace, target: str) -> MTCSD:
    return MTCSD(args.work, targets=[target], mirror=args.data / "sources")


def speed(args: argparse.Namespace) -> None:
    """Training steps on the same adapter and batches, in processor time. The first batch warms up."""
    files, graphs = PretrainedFiles(BASE), target_graphs(args, "Bitcoin")
    model, tokenizer = files.model(AutoModel), files.tokenizer()
    add_adapter(model, BASE, files.revision)
    pairs = [
        pair for data in graphs for pair in item_texts(data, "comment", MTCSD.stated["Bitcoin"])
    ]
    ids = tokenizer(pairs, truncation=True, max_length=256)["input_ids"]
    first, *batches = shuffled_batches(ids, 16, 0)[: SPEED_BATCHES + 1]
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], 1e-5)
    fast = AdaptedDeberta(model, tokenizer)

    def ours(batch: list[list[int]]) -> torch.Tensor:
        return torch.stack([states[0] for states in fast(batch)])

    def stock(batch: list[list[int]]) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bf16()):
            inputs = tokenizer.pad({"input_ids": batch}, return_tensors="pt")
            return model(**inputs).last_hidden_state[:, 0].float()

    def rate(read: Any, steps: list[list[list[int]]]) -> int:
        started = process_time()
        for batch in steps:
            read(batch)[:, 0].mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        return round(sum(len(row) for batch in steps for row in batch) / (process_time() - started))

    def rows() -> Iterator[list[Any]]:
        by_length = sorted((row for batch in batches for row in batch), key=len)
        grouped = [by_length[start : start + 16] for start in range(0, len(by_length), 16)]
        rate(ours, [first]), rate(stock, [first])
        for name, steps in (("Grouped by length", grouped), ("Shuffled", batches)):
            own, theirs = rate(ours, steps), rate(stock, steps)
            yield [name, own, theirs, f"{own / theirs:.1f}"]

    table(["Batches", "Ours, tokens a second", "Stock", "Ratio"], rows())


def scores(
    args: argparse.Namespace, graphs: Any, labels: Labels, models: dict[str, Any], **options: Any
) -> Iterator[dict[str, Any]]:
    """Each run of the models, and the baselines."""
    settings = dg.TrainSettings(seed=args.first_seed, **options)
    recipes, measures = model_recipes(models, args.seeds, settings), MTCSD._measures
    for row in runs(graphs, labels, recipes, args.seeds, settings.balanced, measures, args.split):
        print(row, flush=True)
        yield row


def mt_csd(args: argparse.Namespace, budget: int | None = None) -> None:
    """A model for each target. A ``budget`` is of labels drawn at random from each one's training split."""
    found = defaultdict[str, dict[Any, list[float]]](lambda: defaultdict(list))
    targets = MTCSD.targets_named(args.targets.split())
    for target in targets:
        graphs = target_graphs(args, target)
        labels = graphs.labels
        if budget:
            drawn = Random(0).sample(labels.in_split("train").items, budget)
            labels = replace(labels, items=(*drawn, *labels.in_split(args.split)))
        text_model = dg.TextModelSettings(proposition=MTCSD.stated[target])
        models = {"default": {}, "large": {"text_model": text_model}}
        for row in scores(args, graphs, labels, models):
            found[row["model"]][row["seed"]].append(row["stance_f1"])
    rows = (
        [
            name,
            spread([fmean(run) for run in by_seed.values()]),
            *map(fmean, zip(*by_seed.values(), strict=True)),
        ]
        for name, by_seed in found.items()
    )
    table([f"Model, {budget or 'all'} labels", "Stance F1", *targets], rows)


def few(args: argparse.Namespace) -> None:
    for budget in (200, 1000):
        mt_csd(args, budget)


def meld(args: argparse.Namespace) -> None:
    known = meld_graphs(args.data, args.work).labels
    splits = {"train": "train", "dev": "validation", "test": "test"}  # by how a thread's id begins
    items = (replace(item, split=splits[item.thread.rstrip(digits)]) for item in known)
    labels = replace(known, items=tuple(items))
    dataset = dg.DebateDataset(*(args.work / f"meld-{part}" for part in ("train", "dev", "test")))
    models: dict[str, Any] = {"default": {}}
    models |= {f"large, {head}": {"text_model": "large", "head": head} for head in ("ce", "sslcl")}
    found = defaultdict(list)
    for row in scores(args, dataset, labels, models, balanced=False):
        found[row["model"]].append(row)
    metrics = ["weighted_f1", "macro_f1"]
    rows = (
        [name, *(spread([run[m] for run in own]) for m in metrics)] for name, own in found.items()
    )
    table(["Model", *metrics], rows)


def sst5(args: argparse.Namespace) -> None:
    training, validation, test = sst5_tables(args.data, args.work)

    def run(head: str, seed: int) -> dict[str, float]:
        model, output = args.work / "sst5-model", args.work / "sst5.csv"
        settings = replace(ADAPTER_TRAINING, seed=seed, balanced=False, validation=0)
        dg.train_text(
            training, output=model, head=head, text_model="large", settings=settings, overwrite=True
        )
        scored = test if args.split == "test" else validation
        result = dg.predict(
            scored, model=model, output=output, labels="column:label", overwrite=True
        )
        return result.metrics["model"]

    def row(head: str) -> list[str]:
        results = [run(head, args.first_seed + seed) for seed in range(args.seeds)]
        return [head, *(spread([result[name] for result in results]) for name in METRICS)]

    table(["Head", *METRICS], map(row, ("ce", "oll")))


def main() -> None:
    parts = {"speed": speed, "mt-csd": mt_csd, "few": few, "sst5": sst5, "meld": meld}
    options = {"split": "validation", "seeds": 3, "first_seed": 0, "targets": ""}
    args = arguments(__doc__, work=Path("benchmark-work"), only=" ".join(parts), **options)
    args.work.mkdir(parents=True, exist_ok=True)
    for name in args.only.split():
        parts[name](args)


if __name__ == "__main__":
    main()
