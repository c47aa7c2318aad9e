"""Graphs and a model to a table of vectors."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from debategraph.graph.dataset import DebateDataset, as_dataset
from debategraph.io.results import vector_column, write_tables
from debategraph.models.encoder import DebateEncoder
from debategraph.pipeline.encoding import encode_all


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


def _tables(dataset: DebateDataset, encoder: DebateEncoder) -> Iterator[pa.Table]:
    for batch in encode_all(dataset, encoder, "Embedding"):
        vectors = batch.encoding.comment[batch.owned("comment")].cpu().numpy()
        yield batch.ids("comment").append_column("embedding", vector_column(vectors))
