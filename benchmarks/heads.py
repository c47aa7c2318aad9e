"""Cross-entropy, OLL and SSLCL on graph nodes, with 100, 500 and all labels, with no class weights.

Every loss fine-tunes the bundled encoder at the better of two learning rates, by validation macro-F1.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import debategraph as dg
from benchmarks.common import arguments, table
from benchmarks.data import csv_rows, digest, graphs_of, published, write_rows
from debategraph.cli.printing import spread
from debategraph.data.batching import ThreadBatches
from debategraph.data.labelling import NodeLabels, label_nodes
from debategraph.evaluation.metrics import classification_metrics
from debategraph.models.heads import Head
from debategraph.models.items import Items
from debategraph.training.head_selection import Sample

RATES = (5e-4, 2e-3)
Metrics = dict[str, float]


@dataclass
class Labelled:
    """``training`` is in the order in which its labels are taken."""

    training: dg.DebateDataset
    validation: dg.DebateDataset
    test: dg.DebateDataset
    labels: NodeLabels
    heads: tuple[str, ...]
    metrics: tuple[str, ...]

    def first(self, count: int) -> dg.DebateDataset:
        sizes = torch.tensor([len(self.labels.by_thread[t]) for t in self.training.thread_ids])
        return self.training[: int((sizes.cumsum(0) - sizes < count).sum())]

    @cached_property
    def batches(self) -> list[list]:
        """Those of the validation threads, and those of the test threads."""
        parts = self.validation, self.test
        loaders = [ThreadBatches(part.with_transform(self.labels), 2048) for part in parts]
        return [list(map(loader.load, loader.plan())) for loader in loaders]

    def run(self, graphs: dg.DebateDataset, **options: object) -> list[Metrics]:
        """The metrics on the validation threads and on the test threads."""
        with TemporaryDirectory() as folder:
            dg.train(graphs, output=folder, labels=self.labels, **options)
            encoder, head = dg.DebateEncoder.from_pretrained(folder), Head.from_pretrained(folder)
        return [head_metrics(encoder, head, batches) for batches in self.batches]

    def tuned(self, graphs: dg.DebateDataset, head: str, epochs: int) -> list[Metrics]:
        def run(rate: float, seed: int) -> list[Metrics]:
            settings = dg.TrainSettings(epochs, 256, rate, seed=seed, balanced=False)
            return self.run(graphs, head=head, held_out=self.validation, settings=settings)

        tried = {rate: run(rate, 0) for rate in RATES}
        rate = max(RATES, key=lambda rate: tried[rate][0]["macro_f1"])
        return [tried[rate][1], run(rate, 1)[1], run(rate, 2)[1]]

    def rows(self) -> Iterator[list[object]]:
        encoder = dg.DebateEncoder.from_pretrained()

        def sample(graphs: dg.DebateDataset) -> Sample:
            return Sample.of(graphs.with_transform(self.labels), encoder, "comment", vectors=True)

        unseen, classes = sample(self.test), len(self.labels.classes.names)
        for count, epochs in ((100, 8), (500, 6), (10**9, 3)):
            seen = sample(graphs := self.first(count))
            runs = {head: self.tuned(graphs, head, epochs) for head in self.heads}
            for group in ("vector", "text"):
                guess = unseen.probed(seen.probe(classes, group, balanced=False), group)
                runs[f"probe on the {group}"] = [
                    classification_metrics(unseen.labels, guess.argmax(1))
                ]
            for name, own in runs.items():
                yield [len(seen.labels), name, *(spread([r[m] for r in own]) for m in self.metrics)]


@torch.no_grad()
def head_metrics(encoder: dg.DebateEncoder, head: Head, batches: list) -> Metrics:
    items = [Items("comment", batch, encoder.encode(batch)) for batch in batches]
    guess = torch.cat([head.choose(head.predict(part, encoder.features)) for part in items])
    truth = torch.cat([part.labels for part in items])
    return classification_metrics(truth[truth >= 0], guess[truth >= 0])


def meld(data: Path, work: Path) -> Labelled:
    """Each dialogue is a chain in which an utterance replies to the one before."""
    graphs, labels = [], []
    for part in ("train", "dev", "test"):
        chains = defaultdict(list)
        for row in csv_rows(data / f"texts/meld/{part}_sent_emo.csv"):
            chain = chains[thread := f"{part}{row['Dialogue_ID']}"]
            name, parent = f"{thread}-{len(chain)}", chain[-1].id if chain else None
            chain.append(dg.Comment(name, parent, row["Speaker"], row["Utterance"]))
            labels.append({"id": name, "label": row["Emotion"]})
        threads = [dg.Thread(name, chain) for name, chain in chains.items()]
        graphs.append(graphs_of(work / f"meld-{part}", threads.copy))
    train, dev, test = graphs
    file = write_rows(work / "meld.parquet", labels)
    known = label_nodes(train.joined(dev).joined(test), dg.LabelSettings(file))
    order = sorted(range(len(train)), key=[digest(name) for name in train.thread_ids].__getitem__)
    return Labelled(
        train.subset(order), dev[:40], test, known, ("ce", "sslcl"), ("weighted_f1", "macro_f1")
    )


def agreement(data: Path, work: Path) -> Labelled:
    """The replies that the miner was not trained on come first: they validate, and are the 100 and 500."""
    dataset = published(data, work, "debagreement")
    calibrating = dataset.part("validation")
    train, test = calibrating.joined(dataset.part("train")), dataset.part("test")
    known = replace(dataset.labels, splits={})
    groups = [known.groups[name] for name in train.thread_ids]
    order = sorted(range(len(train)), key=lambda i: (i >= len(calibrating), digest(groups[i])))
    held = {groups[i] for i in order[:100]}
    parts = (
        train.subset([i for i in order if (groups[i] in held) == aside]) for aside in (False, True)
    )
    return Labelled(*parts, test, known, ("ce", "oll", "sslcl"), ("macro_f1", "mae", "mse"))


def main() -> None:
    args = arguments(__doc__, work=Path("benchmark-work"), only="")
    for task in (agreement, meld):
        if args.only in task.__name__:
            labelled = task(args.data, args.work)
            table(["Labels", "Head", *labelled.metrics], labelled.rows())


if __name__ == "__main__":
    main()
