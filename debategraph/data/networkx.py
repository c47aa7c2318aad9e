"""Debate graphs to and from NetworkX."""

import math
from typing import Any

import networkx as nx
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.data.graph import DebateGraph
from debategraph.data.schema import NODE_TYPES, REVERSE


def to_networkx(data: HeteroData) -> nx.MultiDiGraph:
    """Convert one debate graph to NetworkX.

    Args:
        data: the graph of one thread, as a dataset or a builder gives it.

    Returns:
        A graph with the nodes ``("comment", i)`` and ``("adu", i)`` and all their attributes. Each
        edge has a ``type``: Attack, Support, RepliesTo or PartOf. Their reverses are implied.

    Example:
        >>> graph = dg.to_networkx(dg.DebateDataset("graphs")[0])
        >>> graph.nodes["comment", 1]["id"]
        'd1c01'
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
    """Convert a graph from :func:`to_networkx` back.

    Args:
        graph: such a graph. Nodes and edges may have been removed from it.

    Returns:
        The debate graph of the nodes and edges that are left, with the reverse edges.

    Example:
        >>> graph = dg.to_networkx(dg.DebateDataset("graphs")[0])
        >>> graph.remove_node(("adu", 0))
        >>> dg.from_networkx(graph)["adu"].id[0]
        'demo1:1'
    """
    data = DebateGraph()
    number: dict[tuple[str, int], int] = {}
    columns = graph.graph["columns"]
    for key in graph.graph.keys() - {"columns", "tokens"}:
        data[key] = graph.graph[key]
    for node_type in NODE_TYPES:
        nodes = sorted(node for node, kind in graph.nodes(data="type") if kind == node_type)
        number |= {node: i for i, node in enumerate(nodes)}
        data[node_type].update(_columns(columns[node_type], [graph.nodes[n] for n in nodes]))
    for edge_type, reverse in REVERSE.items():
        edges = [edge for edge in graph.edges(data=True) if edge[2]["type"] == edge_type[1]]
        edges.sort(key=lambda edge: edge[2].get("number", math.inf))  # new edges come last
        pairs = torch.tensor([(number[u], number[v]) for u, v, _ in edges], dtype=torch.long)
        edge_index = pairs.reshape(-1, 2).T.contiguous()
        rows = [attributes for _, _, attributes in edges]
        for store, index in ((edge_type, edge_index), (reverse, edge_index.flip(0))):
            data[store].update({"edge_index": index} | _columns(columns[edge_type], rows))
    if "tokens" in graph.graph:
        kept = [node[1] for node in number if node[0] == "comment"]
        data.tokens = torch.cat([graph.graph["tokens"][i] for i in kept])
    return data.with_texts()


def _row(store: Any, i: int) -> dict[str, Any]:
    row = {key: values[i] for key, values in store.items() if key != "edge_index"}
    return {k: v.item() if isinstance(v, Tensor) and not v.dim() else v for k, v in row.items()}


def _columns(empty: dict[str, Any], rows: list[dict[str, Any]]) -> dict[str, Any]:
    """The rows as columns, each of the type and shape of its ``empty`` one."""
    columns: dict[str, Any] = {}
    for key, like in empty.items():
        values = [row[key] for row in rows]
        if isinstance(like, Tensor):
            tensors = [torch.as_tensor(value, dtype=like.dtype)[None] for value in values]
            columns[key] = torch.cat([like, *tensors])
        else:
            columns[key] = values
    return columns
