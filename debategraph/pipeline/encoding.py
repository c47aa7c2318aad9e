"""Run a trained encoder over stored graphs, a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.graph.batching import ThreadBatches
from debategraph.graph.dataset import DebateDataset
from debategraph.graph.schema import node_values
from debategraph.models.encoder import DebateEncoder, Encoding
from debategraph.progress import progress
from debategraph.text.hub import best_device

BATCH_COMMENTS = 2048


@dataclass
class Encoded:
    data: HeteroData
    encoding: Encoding

    def owned(self, node: str) -> Tensor:
        """The nodes that this batch answers for; a large thread's ancestors recur in several."""
        owned = self.data["comment"].owned
        return owned if node == "comment" else owned[self.encoding.owner]

    def ids(self, node: str) -> pa.Table:
        """``thread_id`` and ``id`` of those nodes; for ADUs also their comment and offsets."""
        data = self.data
        threads = pa.array(data.thread_id).take(data["comment"].batch.cpu().numpy())
        columns = {"thread_id": threads, "id": pa.array(node_values(data, "comment", "id"))}
        if node == "adu":
            owner, (start, end) = (
                self.encoding.owner.cpu().numpy(),
                data["adu"].span.cpu().numpy().T,
            )
            columns = {
                "thread_id": threads.take(owner),
                "id": pa.array(node_values(data, "adu", "id"), pa.string()),
                "comment_id": columns["id"].take(owner),
                "start": start,
                "end": end,
            }
        return pa.table(columns).filter(self.owned(node).cpu().numpy())


@torch.no_grad()
def encode_all(dataset: DebateDataset, encoder: DebateEncoder, label: str) -> Iterator[Encoded]:
    size = BATCH_COMMENTS if encoder.settings.causal else max(BATCH_COMMENTS, *dataset.sizes)
    batches, device = ThreadBatches(dataset, size), best_device()
    encoder.to(device).eval()
    with progress(label, sum(dataset.sizes)) as advance:
        for plan in batches.plan():
            data = batches.load(plan).to(device)
            yield Encoded(data, encoder.encode(data))
            advance(int(data["comment"].owned.sum()))
