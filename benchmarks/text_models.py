"""`--text-model large` on MELD, SST-5 and few labels of MT-CSD; its speed, and its memory.

`--only` names the parts: speed, memory, few, sst5, meld, rare. All of them take two hours on one core.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from string import digits
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import f1_score
from transformers import AutoModel

import debategraph as dg
from benchmarks.common import arguments, command_cost, table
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
from debategraph.training.compare import Measures, model_recipes, runs
from debategraph.training.loop import shuffled_batches
from debategraph.training.settings import ADAPTER_TRAINING

SPEED_BATCHES = 8
RARE = ("disgust", "fear")  # each is under 3% of MELD
TINY = "google/bert_uncased_L-2_H-128_A-2"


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
    args: argparse.Namespace,
    graphs: Any,
    labels: Labels,
    models: dict[str, Any],
    measures: Measures,
    **options: Any,
) -> dict[str, list[dict[str, Any]]]:
    """By the name of each model and baseline, its runs."""
    settings, found = dg.TrainSettings(**options), defaultdict(list)
    recipes = model_recipes(models, args.seeds, settings)
    for row in runs(graphs, labels, recipes, args.seeds, settings.balanced, measures, args.split):
        print(row, flush=True)
        found[row["model"]].append(row)
    return found


def few(args: argparse.Namespace) -> None:
    """A model for each target, on so many labels drawn at random from its training split."""
    for budget in map(int, args.budgets.split()):
        by_target = defaultdict(list)
        for target, proposition in MTCSD.stated.items():
            graphs = target_graphs(args, target)
            drawn = Random(0).sample(graphs.labels.in_split("train").items, budget)
            labels = replace(graphs.labels, items=(*drawn, *graphs.labels.in_split(args.split)))
            text_model = dg.TextModelSettings(proposition=proposition)
            models = {"default": {}, "large": {"text_model": text_model}}
            for name, own in scores(args, graphs, labels, models, MTCSD._measures).items():
                by_target[name].append([run["stance_f1"] for run in own])
        means = {name: np.mean(f1, axis=0).tolist() for name, f1 in by_target.items()}
        table([f"{budget} labels", "Stance F1"], ([name, spread(f1)] for name, f1 in means.items()))


def meld(args: argparse.Namespace, heads: Sequence[str] = ("ce", "sslcl"), **options: Any) -> None:
    """Unless ``options`` say otherwise, the classes are not balanced, which suits the weighted F1."""
    known = meld_graphs(args.data, args.work).labels
    splits = {"train": "train", "dev": "validation", "test": "test"}  # by how a thread's id begins
    items = (replace(item, split=splits[item.thread.rstrip(digits)]) for item in known)
    labels = replace(known, items=tuple(items))
    dataset = dg.DebateDataset(*(args.work / f"meld-{part}" for part in splits))
    models: dict[str, Any] = {"default": {}}
    models |= {f"large, {head}": {"text_model": "large", "head": head} for head in heads}

    def of_rare_classes(truth: Any, guess: Any) -> dict[str, float]:
        f1 = dict(zip(labels.classes.names, f1_score(truth, guess, average=None), strict=True))
        return {name: float(f1[name]) for name in RARE}

    found = scores(args, dataset, labels, models, of_rare_classes, **{"balanced": False} | options)
    metrics = ["weighted_f1", "macro_f1", *RARE]
    rows = (
        [name, *(spread([run[m] for run in own]) for m in metrics)] for name, own in found.items()
    )
    table(["Model", *metrics], rows)


def memory(args: argparse.Namespace) -> None:
    """The peak of one pass over copies of SST-5's validation sentences, with a tiny model."""
    sentences = pd.read_parquet(sst5_tables(args.data, args.work)[1])

    def row(copies: int) -> list[str]:
        with TemporaryDirectory() as folder:
            texts = pd.concat([sentences] * copies)
            texts.to_csv(f"{folder}/texts.csv", index=False)
            words = ["train-text", f"{folder}/texts.csv", "-o", f"{folder}/m", "--text-model", TINY]
            _, peak = command_cost([sys.executable, "-m", "debategraph", *words])
        return [f"{len(texts):,}", f"{peak:,.0f}"]

    table(["Labels", "Peak MB"], map(row, (1, 16)))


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
        print(head, seed, result.metrics, flush=True)
        return result.metrics["model"]

    def row(head: str) -> list[str]:
        results = [run(head, seed) for seed in range(args.seeds)]
        return [head, *(spread([result[name] for result in results]) for name in METRICS)]

    table(["Head", *METRICS], map(row, ("ce", "oll")))


def main() -> None:
    parts = {"speed": speed, "memory": memory, "few": few, "sst5": sst5, "meld": meld}
    parts["rare"] = partial(meld, heads=["ce"], balanced=True)
    options = {"split": "validation", "seeds": 3, "budgets": "200 1000"}
    args = arguments(__doc__, work=Path("benchmark-work"), only=" ".join(parts), **options)
    args.work.mkdir(parents=True, exist_ok=True)
    for name in args.only.split():
        parts[name](args)


if __name__ == "__main__":
    main()
