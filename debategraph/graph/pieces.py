"""Cut a thread that is too large for one batch into subtrees, each with its ancestors."""

from copy import copy

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.graph.schema import EDGE_TYPES, PART_OF, REPLIES_TO
from debategraph.nn.trees import parents_from_edges


class Pieces:
    """Runs of at most ``size`` comments in depth-first order, with the ancestors that they need.

    ``comment.owned`` marks the comments that a piece answers for; each is owned once. A causal
    encoder gives them the vectors that they have in the whole thread. A node's ``position`` is
    its number there.
    """

    def __init__(self, data: HeteroData, size: int) -> None:
        self.data, self.size = copy(data), size
        for store in self.data.node_stores:
            store.position = torch.arange(store.num_nodes)
        count = data["comment"].num_nodes
        self.parent = parents_from_edges(data[REPLIES_TO].edge_index, count).tolist()
        self.order = depth_first(self.parent) if count > size else list(range(count))

    def __getitem__(self, number: int) -> HeteroData:
        run = self.order[number * self.size : (number + 1) * self.size]
        owned = torch.zeros(len(self.parent), dtype=torch.bool)
        owned[run] = True
        path, above = [], self.parent[run[0]]
        while above >= 0:  # any ancestor from outside the run is an ancestor of its first comment
            path.append(above)
            above = self.parent[above]
        kept = owned.index_fill(0, torch.tensor(path, dtype=torch.long), True)
        piece = copy(self.data) if kept.all() else comment_subgraph(self.data, kept)
        piece["comment"].owned = owned[kept]
        return piece


def comment_subgraph(data: HeteroData, kept: Tensor) -> HeteroData:
    """The graph of the comments that the mask ``kept`` marks, and of their ADUs."""
    owner = parents_from_edges(data[PART_OF].edge_index, data["adu"].num_nodes)
    masks, piece = {"comment": kept, "adu": kept[owner]}, HeteroData(dict(data.stores[0]))
    if "tokens" in data.stores[0]:
        piece.tokens = data.tokens[kept.repeat_interleave(data["comment"].token_count)]
    for node_type, mask in masks.items():
        index = mask.nonzero()[:, 0]
        for key, values in data[node_type].items():
            is_tensor = isinstance(values, Tensor)
            piece[node_type][key] = (
                values[index] if is_tensor else [values[i] for i in index.tolist()]
            )
    for edge_type in EDGE_TYPES:
        store, ends = data[edge_type], (masks[edge_type[0]], masks[edge_type[2]])
        inside = ends[0][store.edge_index[0]] & ends[1][store.edge_index[1]]
        renumbered = [
            (m.cumsum(0) - 1)[e[inside]] for m, e in zip(ends, store.edge_index, strict=True)
        ]
        piece[edge_type].update({k: v[inside] for k, v in store.items() if k != "edge_index"})
        piece[edge_type].edge_index = torch.stack(renumbered)
    return piece


def depth_first(parent: list[int]) -> list[int]:
    """The nodes of a tree in reading order: each before its replies, and those before its next sibling."""
    children: list[list[int]] = [[] for _ in parent]
    for child in reversed(range(1, len(parent))):
        children[parent[child]].append(child)
    order, stack = [], [0]
    while stack:
        order.append(stack.pop())
        stack += children[order[-1]]
    return order
