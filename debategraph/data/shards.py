"""``HeteroData`` to and from the values that a shard holds (see ``storage/shards.py``)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch_geometric.data import HeteroData

from debategraph.data.graph import DebateGraph
from debategraph.data.schema import EDGE_TYPES, NODE_TYPES
from debategraph.storage.shards import read_values, write_values


def write_shard(path: Path, graphs: Sequence[HeteroData], summary: dict[str, Any]) -> None:
    write_values(path, map(_values, graphs), summary)


def read_graph(path: Path, digest: str, number: int) -> HeteroData:
    data = DebateGraph()
    stores = _stores(data)
    for key, value in sorted(read_values(path, digest, number).items()):
        store, _, name = key.partition("/")
        stores[store][name] = torch.from_numpy(value) if isinstance(value, np.ndarray) else value
    return data.with_texts()


def _values(data: HeteroData) -> dict[str, Any]:
    values = {}
    for prefix, store in _stores(data).items():
        for name, value in store.items():
            if isinstance(value, torch.Tensor):
                value = value.contiguous().numpy(force=True)
            values[f"{prefix}/{name}"] = value
    return values


def _stores(data: HeteroData) -> dict[str, Any]:
    """The graph's own attributes, then each node and edge type's, by their prefix in a shard."""
    nodes = {node_type: data[node_type] for node_type in NODE_TYPES}
    edges = {edge_type[1]: data[edge_type] for edge_type in EDGE_TYPES}
    return {"": data.stores[0]} | nodes | edges
