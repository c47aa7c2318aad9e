"""Graphs and a model to a table of vectors."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import torch

from debategraph.graph.batching import ThreadBatches
from debategraph.graph.dataset import DebateDataset, as_dataset
from debategraph.graph.schema import node_values
from debategraph.io.results import vector_column, write_tables
from debategraph.models.encoder import DebateEncoder
from debategraph.progress import progress
from debategraph.text.hub import best_device

BATCH_COMMENTS = 2048


def embed(
    *graphs: str | Path | DebateDataset,
    model: str | Path,
    output: str | Path,
    overwrite: bool = False,
) -> tuple[int, int]:
    """Write a vector for each comment as Parquet, and return how many, of what size."""
    dataset, encoder = as_dataset(*graphs), DebateEncoder.from_pretrained(model)
    encoder.check(dataset.features, ", ".join(map(str, graphs)))
    return write_tables(_tables(dataset, encoder), output, overwrite), encoder.out_channels


@torch.no_grad()
def _tables(dataset: DebateDataset, encoder: DebateEncoder) -> Iterator[pa.Table]:
    size = BATCH_COMMENTS if encoder.settings.causal else max(BATCH_COMMENTS, *dataset.sizes)
    batches, device = ThreadBatches(dataset, size), best_device()
    with progress("Embedding", sum(dataset.sizes)) as advance:
        for plan in batches.plan():
            data = batches.load(plan)
            node = data["comment"]
            columns = {
                "thread_id": [data.thread_id[graph] for graph in node.batch.tolist()],
                "id": node_values(data, "comment", "id"),
                "embedding": vector_column(
                    encoder.to(device)(data.to(device))["comment"].cpu().numpy()
                ),
            }
            yield pa.table(columns).filter(node.owned.cpu().numpy())
            advance(int(node.owned.sum()))
