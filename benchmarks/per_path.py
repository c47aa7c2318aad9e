"""The plain reference: every root-to-leaf path as a graph of its own, as ContraDebate reads them."""

from collections.abc import Iterator

import torch
from torch_geometric.data import HeteroData

from debategraph.graph.pieces import comment_subgraph


def path_graphs(data: HeteroData) -> Iterator[tuple[list[int], HeteroData]]:
    parent, count = dict(data["RepliesTo"].edge_index.T.tolist()), data["comment"].num_nodes
    for leaf in sorted(set(range(count)) - set(parent.values())):
        path = [leaf]
        while path[0] in parent:
            path.insert(0, parent[path[0]])
        yield path, comment_subgraph(data, torch.isin(torch.arange(count), torch.tensor(path)))
