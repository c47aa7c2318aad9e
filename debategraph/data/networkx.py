"""Debate graphs to and from NetworkX."""

from typing import Any

import networkx as nx
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.data.graph import DebateGraph
from debategraph.data.schema import EDGE_TYPES, NODE_TYPES, REVERSE


def to_networkx(data: HeteroData) -> nx.MultiDiGraph:
    """Nodes ``("comment", i)`` and ``("adu", i)`` with all their attributes.

    Edges carry a ``type``: Attack, Support, RepliesTo or PartOf. Their reverses are implied.
    """
    graph = nx.MultiDiGraph(**data.stores[0])
    if "tokens" in graph.graph:
        graph.graph["tokens"] = data.tokens.split(data["comment"].token_count.tolist())
    # Types and shapes are kept apart, since a graph may have no node or edge to show them.
    graph.graph["columns"] = {
        store: {k: v[:0] for k, v in data[store].items() if k != "edge_index"}
        for store in (*NODE_TYPES, *REVERSE)
    }
    for node_type in NODE_TYPES:
        for i in range(len(data[node_type].id)):
            graph.add_node((node_type, i), type=node_type, **_row(data[node_type], i))
    for source_type, name, target_type in REVERSE:
        for i, (source, target) in enumerate(data[name].edge_index.T.tolist()):
            attributes = _row(data[name], i) | {"number": i}
            graph.add_edge((source_type, source), (target_type, target), type=name, **attributes)
    return graph


def from_networkx(graph: nx.MultiDiGraph) -> HeteroData:
    """The inverse of :func:`to_networkx`. Nodes and edges may have been removed in between."""
    data, number = DebateGraph(), dict[tuple[str, int], int]()
    columns = graph.graph["columns"]
    for key in graph.graph.keys() - {"columns", "tokens"}:
        data[key] = graph.graph[key]
    for node_type in NODE_TYPES:
        nodes = sorted(node for node, kind in graph.nodes(data="type") if kind == node_type)
        number |= {node: i for i, node in enumerate(nodes)}
        data[node_type].update(_columns(columns[node_type], [graph.nodes[n] for n in nodes]))
    for edge_type in EDGE_TYPES:
        forward = next(pair[0] for pair in REVERSE.items() if edge_type in pair)
        edges = [edge for edge in graph.edges(data=True) if edge[2]["type"] == forward[1]]
        edges.sort(key=lambda edge: edge[2].get("number", len(number) ** 2))
        pairs = torch.tensor([(number[u], number[v]) for u, v, _ in edges], dtype=torch.long)
        edge_index = pairs.reshape(-1, 2).T.contiguous()
        data[edge_type].edge_index = edge_index if edge_type == forward else edge_index.flip(0)
        data[edge_type].update(_columns(columns[forward], [edge[2] for edge in edges]))
    if "tokens" in graph.graph:
        kept = [node[1] for node in number if node[0] == "comment"]
        data.tokens = torch.cat([graph.graph["tokens"][i] for i in kept])
    return data.with_texts()


def _row(store: Any, i: int) -> dict[str, Any]:
    row = {key: values[i] for key, values in store.items() if key != "edge_index"}
    return {k: v.item() if isinstance(v, Tensor) and not v.dim() else v for k, v in row.items()}


def _columns(empty: dict[str, Any], rows: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        key: torch.cat([like, *(torch.as_tensor(row[key], dtype=like.dtype)[None] for row in rows)])
        if isinstance(like, Tensor)
        else [row[key] for row in rows]
        for key, like in empty.items()
    }
