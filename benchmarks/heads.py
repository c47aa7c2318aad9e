"""Cross-entropy, OLL and SSLCL on graph nodes, with 100, 500 and all labels, with no class weights.

Every loss fine-tunes the bundled encoder at the better of two learning rates, by validation macro-F1.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

import debategraph as dg
from benchmarks.common import arguments, table
from benchmarks.data import csv_rows, digest, graphs_of, published, write_rows
from debategraph.cli.printing import spread
from debategraph.data.labelling import resolve
from debategraph.evaluation.metrics import classification_metrics
from debategraph.labels.table import Labels
from debategraph.models.classifiers import LinearClassifier, Sample
from debategraph.models.inference import labelled_sample, predict_items

RATES = (5e-4, 2e-3)
Metrics = dict[str, float]


@dataclass
class Labelled:
    """``training`` is in the order in which its labels are taken."""

    training: dg.DebateDataset
    validation: dg.DebateDataset
    test: dg.DebateDataset
    labels: Labels
    heads: tuple[str, ...]
    metrics: tuple[str, ...]

    def first(self, count: int) -> dg.DebateDataset:
        sizes = torch.tensor([len(self.labels.by_thread[t]) for t in self.training.thread_ids])
        return self.training[: int((sizes.cumsum(0) - sizes < count).sum())]

    def run(self, graphs: dg.DebateDataset, **options: Any) -> list[Metrics]:
        """The metrics on the validation threads and on the test threads."""
        model = dg.train(graphs, labels=self.labels, **options)
        parts = self.validation, self.test
        return [head_metrics(model, part.with_labels(self.labels)) for part in parts]

    def tuned(self, graphs: dg.DebateDataset, head: str, epochs: int) -> list[Metrics]:
        def run(rate: float, seed: int) -> list[Metrics]:
            settings = dg.TrainSettings(epochs, 256, rate, seed=seed, balanced=False)
            return self.run(graphs, head=head, held_out=self.validation, settings=settings)

        tried = {rate: run(rate, 0) for rate in RATES}
        rate = max(RATES, key=lambda rate: tried[rate][0]["macro_f1"])
        return [tried[rate][1], run(rate, 1)[1], run(rate, 2)[1]]

    def rows(self) -> Iterator[list[object]]:
        encoder = dg.DebateEncoder.from_pretrained()

        def probed(seen: Sample, group: str) -> Metrics:
            known, scored = (replace(s, groups={group: s.groups[group]}) for s in (seen, unseen))
            probe = LinearClassifier(len(self.labels.classes)).fit(known)
            return classification_metrics(scored.y, probe.predict_proba(scored).argmax(1))

        unseen = labelled_sample(self.test, self.labels, encoder, vectors=True)
        for count, epochs in ((100, 8), (500, 6), (10**9, 3)):
            seen = labelled_sample(graphs := self.first(count), self.labels, encoder, vectors=True)
            runs = {head: self.tuned(graphs, head, epochs) for head in self.heads}
            runs |= {f"probe on the {group}": [probed(seen, group)] for group in ("vector", "text")}
            for name, own in runs.items():
                yield [len(seen.y), name, *(spread([r[m] for r in own]) for m in self.metrics)]


def head_metrics(model: dg.Model, graphs: dg.DebateDataset) -> Metrics:
    answers = [(p.true, p.chosen) for p in predict_items(graphs, model.encoder, model.head)]
    truth, guess = map(torch.cat, zip(*answers, strict=True))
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
    known = resolve(train.joined(dev).joined(test), dg.LabelSettings(file))
    order = sorted(range(len(train)), key=[digest(name) for name in train.thread_ids].__getitem__)
    return Labelled(
        train.subset(order), dev[:40], test, known, ("ce", "sslcl"), ("weighted_f1", "macro_f1")
    )


def agreement(data: Path, work: Path) -> Labelled:
    """The replies that the miner was not trained on come first: they validate, and are the 100 and 500."""
    dataset = published(data, work, "debagreement")
    calibrating = dataset.part("validation")
    train, test = calibrating.joined(dataset.part("train")), dataset.part("test")
    known = replace(dataset.labels, items=tuple(replace(i, split="") for i in dataset.labels))
    units = {item.thread: item.unit for item in known}
    groups = [units[name] for name in train.thread_ids]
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
