"""The bundled encoder on five tasks, beside the baselines, on data that nothing was trained on."""

from collections import defaultdict
from collections.abc import Callable
from copy import copy
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import average_precision_score
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import HeteroData

import debategraph as dg
from benchmarks.common import arguments, table
from benchmarks.data import csv_rows, key_points, named_graphs, published, write_rows
from debategraph.data.batching import ThreadBatches
from debategraph.data.labelling import resolve
from debategraph.data.schema import RELATIONS, REVERSE
from debategraph.data.store import graph_thread
from debategraph.data.views import without_relations
from debategraph.datasets.fourforums import BASELINES, side_aucs
from debategraph.evaluation.baselines import baseline_inputs
from debategraph.evaluation.tasks import LabelProbe, PairProbe, Participants
from debategraph.scores import Score, mean_score
from debategraph.text.frozen import sentence_vectors
from debategraph.text.settings import SENTENCE_ENCODER

Change = Callable[[HeteroData], HeteroData]
SETS = ("Agreement", "Persuasion", "Participants", "Sides")
PUBLISHED = {"Agreement": "debagreement", "Persuasion": "winning-arguments", "Sides": "4forums"}
BLOCKS = {"Participants": "speaker", "Sides": "stance"}


class Tests:
    """The test sets, held in memory for many encoders."""

    def __init__(self, data: Path, work: Path) -> None:
        own = {task: published(data, work, name, "test") for task, name in PUBLISHED.items()}
        self.graphs = own = own | {"Participants": named_graphs(data, work, "forum-test")}
        # With no split, so that the probe is cross-validated within the test third.
        replies = (row for row in own["Agreement"].label_rows if row.split == "test")
        rows = [{"id": row.id, "label": row.value, "group": row.group} for row in replies]
        labels = write_rows(work / "agreement.parquet", rows)
        self.tasks = {
            "Agreement": LabelProbe.of(own["Agreement"], resolve(own["Agreement"], labels)),
            "Persuasion": PairProbe.of(own["Persuasion"], own["Persuasion"].pairs),
            "Participants": Participants.of(own["Participants"]),
        }
        loaders = {name: ThreadBatches(graphs, 1024, whole=True) for name, graphs in own.items()}
        self.batches = {k: list(map(loader.load, loader.plan())) for k, loader in loaders.items()}

    @torch.no_grad()
    def vectors(self, name: str, encoder: dg.DebateEncoder, change: Change) -> dict[str, Tensor]:
        """By thread: the task's block, or the whole vector of an encoder that has none."""
        found = {}
        for batch in self.batches[name]:
            encoding = encoder.encode(change(batch))
            rows = encoding.blocks.get(BLOCKS.get(name), encoding.comment)
            found |= zip(
                batch.thread_id, rows.split(batch["comment"].ptr.diff().tolist()), strict=True
            )
        return found

    def score(self, name: str, encoder: dg.DebateEncoder, change: Change = copy) -> Score:
        vectors = self.vectors(name, encoder, change)
        if task := self.tasks.get(name):
            return task.score(
                np.stack([vectors[item.thread][item.position] for item in task.labels])
            )
        sides = {}
        for index, thread in enumerate(self.graphs[name].thread_ids):
            sums, authors = defaultdict(int), self.graphs[name].text(index)["comment/author"]
            for author, vector in zip(authors, vectors[thread], strict=True):
                sums[author] += vector
            sides[thread] = {author: normalize(own, dim=0).numpy() for author, own in sums.items()}
        return mean_score(aucs := side_aucs(self.graphs[name].sides, sides), range(len(aucs)))

    def baselines(self, name: str) -> dict[str, float]:
        if task := self.tasks.get(name):
            inputs = baseline_inputs(self.graphs[name], task.labels, SENTENCE_ENCODER)
            return {k: task.score_baseline(k, x).value for k, x in inputs.items()}
        threads = list(map(graph_thread, self.graphs[name]))
        crowd = self.graphs[name].sides
        return {
            k: side_aucs(crowd, {t.id: f(t) for t in threads}).mean() for k, f in BASELINES.items()
        }


def removed(data: HeteroData) -> HeteroData:
    return without_relations(data, [torch.ones(data[e].num_edges, dtype=bool) for e in RELATIONS])


def swapped(data: HeteroData) -> HeteroData:
    view = copy(data)
    for ours, theirs in zip(RELATIONS, RELATIONS[::-1], strict=True):
        view[ours].update(data[theirs].to_dict())
        view[REVERSE[ours]].update(data[REVERSE[theirs]].to_dict())
    return view


@torch.no_grad()
def key_point_scores(data: Path, work: Path, encoder: dg.DebateEncoder) -> list[object]:
    graphs, pairs = (
        named_graphs(data, work, "argkp-test"),
        csv_rows(data / "texts/argkp/labels_test.csv"),
    )
    texts = {thread.id: thread.comments[0].text for thread in key_points(data, "test")}
    loader, place = ThreadBatches(graphs, 1024), {k: i for i, k in enumerate(graphs.thread_ids)}
    ours = torch.cat([encoder(loader.load(plan))["adu"] for plan in loader.plan()])
    theirs = torch.from_numpy(sentence_vectors([texts[name] for name in place]))
    a, b = ([place[row[key]] for row in pairs] for key in ("arg_id", "key_point_id"))
    truth = [row["label"] == "1" for row in pairs]
    found = [
        average_precision_score(truth, torch.cosine_similarity(x[a], x[b])) for x in (ours, theirs)
    ]
    return ["Key points", len(pairs), found[0], f"text {found[1]:.3f}"]


def main() -> None:
    args = arguments(__doc__, model="bundled", work=Path("benchmark-work"))
    encoder, tests = dg.DebateEncoder.from_pretrained(args.model), Tests(args.data, args.work)

    def row(name: str) -> list[object]:
        ours, others = tests.score(name, encoder), tests.baselines(name)
        return [name, ours.count, f"{ours}", ", ".join(f"{k} {v:.3f}" for k, v in others.items())]

    rows = [*map(row, SETS), key_point_scores(args.data, args.work, encoder)]
    table(["Task", "Items", "Encoder", "Baselines"], rows)

    def moved(change: Change) -> list[float]:
        vectors = (tests.vectors("Persuasion", encoder, own).values() for own in (copy, change))
        cosine = torch.cosine_similarity(*(torch.cat(list(own)) for own in vectors)).mean()
        return [float(cosine), tests.score("Sides", encoder, change).value]

    table(
        ["Relations", "Cosine to the unchanged vector", "Sides"],
        ([change.__name__, *moved(change)] for change in (removed, swapped)),
    )


if __name__ == "__main__":
    main()
