"""Run a trained encoder, and its head, over stored graphs, a batch at a time."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.data.batching import Plan, ThreadBatches
from debategraph.data.dataset import DebateDataset, as_dataset
from debategraph.data.schema import PAIR, answers_parent, node_values
from debategraph.errors import DebateGraphError
from debategraph.models.encoder import DebateEncoder, Encoding
from debategraph.models.heads import Head
from debategraph.models.items import WHOLE_THREADS, Items
from debategraph.progress import progress
from debategraph.storage.vectors import Vectors

BATCH_COMMENTS = 2048
PAIRS_AT_ONCE = 8192
# Ids; probabilities, or NaN where there is no prediction; and the true classes to score, or -1.
Predicted = tuple[pa.Table, Tensor, Tensor]
Model = str | Path | DebateEncoder


@dataclass
class Encoded:
    """One batch, its encoding, and the plan that says which threads it holds."""

    data: HeteroData
    encoding: Encoding
    plan: Plan

    def items(self, kind: str) -> Items:
        return Items(kind, self.data, self.encoding)

    def ids(self, node: str, described: bool = False) -> pa.Table:
        """``thread_id`` and ``id`` of the owned items; for ADUs also their comment and offsets.

        ``described`` adds each comment's author, time, depth and placeholder flag.
        """
        data, items = self.data, self.items(node)
        if node == "thread":
            return pa.table({"thread_id": data.thread_id, "id": data.thread_id})
        if node == "author":
            threads = data["comment"].batch[items.authors.first].cpu().numpy()
            names = pa.array(items.authors.names, pa.string())
            return pa.table({"thread_id": pa.array(data.thread_id).take(threads), "id": names})
        if node in ("edge", "link"):
            source, target = (self.ids("adu").take(end) for end in items.ends.cpu().numpy())
            ends = {"source_id": source["id"], "target_id": target["id"]}
            return pa.table({"thread_id": source["thread_id"]} | ends)
        threads = pa.array(data.thread_id).take(data["comment"].batch.cpu().numpy())
        columns = {"thread_id": threads, "id": pa.array(node_values(data, "comment", "id"))}
        if described:
            columns["author"] = pa.array(
                [a or None for a in node_values(data, "comment", "author")], pa.string()
            )
            for name in ("created_utc", "depth", "placeholder"):
                columns[name] = pa.array(data["comment"][name].cpu().numpy(), from_pandas=True)
        if node == "adu":
            owner = self.encoding.owner.clamp(min=0).cpu().numpy()
            (start, end) = data["adu"].span.cpu().numpy().T
            columns = {
                "thread_id": threads.take(owner),
                "id": pa.array(node_values(data, "adu", "id"), pa.string()),
                "comment_id": columns["id"].take(owner),
                "start": start,
                "end": end,
            }
        return pa.table(columns).filter(items.owned.cpu().numpy())


@torch.no_grad()
def encode_all(
    dataset: DebateDataset, encoder: DebateEncoder, label: str, kind: str = "comment"
) -> Iterator[Encoded]:
    """Encode the graphs in eval mode, under a progress bar ``label``, for items of this ``kind``."""
    whole = kind in WHOLE_THREADS or not encoder.settings.causal
    batches = ThreadBatches(dataset, BATCH_COMMENTS, whole)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    encoder.to(device).eval()
    with progress(label, sum(dataset.sizes)) as advance:
        for plan in batches.plan():
            data = batches.load(plan).to(device)
            encoding = encoder.encode(data)
            if not (encoding.comment.isfinite().all() and encoding.adu.isfinite().all()):
                raise DebateGraphError(
                    f"the model gives vectors that are not finite, in or after thread {data.thread_id[0]}; "
                    "train it again with a lower learning rate"
                )
            yield Encoded(data, encoding, plan)
            advance(int(data["comment"].owned.sum()))


def encoded_threads(
    dataset: DebateDataset, encoder: DebateEncoder, node: str, block: str | None = None
) -> Iterator[Vectors]:
    """Each thread's rows and vectors in the graph's order, however it was cut into batches."""

    def pieces() -> Iterator[tuple[int, pa.Table, np.ndarray, np.ndarray]]:
        for batch in encode_all(dataset, encoder, "Embedding"):
            owned, rows = batch.items(node).owned, batch.ids(node, described=True)
            whole = batch.encoding.blocks[block] if block else getattr(batch.encoding, node)
            vectors, position = (
                x[owned].cpu().numpy() for x in (whole.float(), batch.data[node].position)
            )
            ends = (
                batch.data[node].batch[owned].bincount(minlength=len(batch.plan)).cumsum(0).tolist()
            )
            for (thread, _), start, end in zip(batch.plan, [0, *ends], ends, strict=False):
                yield thread, rows[start:end], vectors[start:end], position[start:end]

    for _, group in groupby(pieces(), itemgetter(0)):
        _, tables, vectors, positions = zip(*group, strict=True)
        order = np.concatenate(positions).argsort()
        yield pa.concat_tables(tables).take(order), np.concatenate(vectors)[order]


@torch.no_grad()
def encoded_participants(dataset: DebateDataset, encoder: DebateEncoder) -> Iterator[Vectors]:
    """Each thread's comments in the graph's order, with the vectors of their authors at that time."""
    assert encoder.participants
    encoder.eval()
    with progress("Embedding", sum(dataset.sizes)) as advance:
        for data in dataset:
            node = data["comment"]
            columns = {
                "thread_id": [data.thread_id] * node.num_nodes,
                "id": list(node.id),
                "author": list(node.author),
                "created_utc": node.created_utc.numpy(),
            }
            vectors = encoder.participants(encoder.read(data.to(encoder.device)))
            yield pa.table(columns), vectors.float().cpu().numpy()
            advance(node.num_nodes)


@torch.no_grad()
def predict_nodes(
    dataset: DebateDataset, encoder: DebateEncoder, head: Head
) -> Iterator[Predicted]:
    """What a head says of each batch of the graphs."""
    node = head.config.node
    for batch in encode_all(dataset, encoder, "Predicting", node):
        head.to(encoder.device)
        for items in _in_parts(batch.items(node)):
            probabilities = head.predict(items, encoder.features)
            owned = items.owned
            if head.config.miner_weights:
                mined = batch.data["comment"].stance_probabilities
                probabilities = head.with_miner(probabilities, mined)
            if head.config.gives_stances:
                probabilities[~answers_parent(batch.data)] = torch.nan
            yield batch.ids(node), probabilities[owned].float().cpu(), items.labels[owned].cpu()


def _in_parts(items: Items) -> Iterator[Items]:
    """A thread's candidate links are many. Each part takes their place in the batch."""
    if items.kind != "link" or "y" in items.data[PAIR]:
        yield items
        return
    for part in items.ends.split(PAIRS_AT_ONCE, dim=1):
        items.data[PAIR].edge_index = part
        yield items


def loaded(
    graphs: Sequence[str | Path | DebateDataset], model: Model
) -> tuple[DebateDataset, DebateEncoder]:
    """The graphs and a private copy of the model, once it is known to take their features."""
    dataset = as_dataset(*graphs)
    encoder = (
        deepcopy(model)
        if isinstance(model, DebateEncoder)
        else DebateEncoder.from_pretrained(model)
    )
    encoder.check(dataset.features, ", ".join(map(str, dataset.folders)))
    return dataset, encoder
