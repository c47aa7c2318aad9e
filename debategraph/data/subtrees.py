"""Cut a thread that is too large for one batch into subtrees, each with its ancestors."""

from copy import copy

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.data.schema import adu_owners, comment_parents


class SubtreeChunks:
    """Runs of ``size`` comments in depth-first order, with the ancestors that they need.

    ``comment.owned`` marks the comments that a piece answers for; each is owned once. A causal
    encoder gives them the vectors that they have in the whole thread. A node's ``position`` is
    its number there.

    A deep chain would be read over and over, so a run is at least as long as its line of
    ancestors. With ``ancestors`` it is not, and only that many of the nearest come along.
    """

    def __init__(self, data: HeteroData, size: int, ancestors: int | None = None) -> None:
        self.data, self.ancestors = copy(data), ancestors
        for store in self.data.node_stores:
            store.position = torch.arange(store.num_nodes)
        for store in self.data.edge_stores:  # AddSelfLoops gives its edges no attributes
            if "confidence" in store:
                store.edge_index = store.edge_index[:, : len(store.confidence)]
        self.parent, depth = comment_parents(data).tolist(), data["comment"].depth
        count = len(self.parent)
        order = depth_first(self.parent) if count > size else list(range(count))
        start = 0
        self.runs: list[list[int]] = []
        while start < count:
            length = size if ancestors else max(size, int(depth[order[start]]))
            self.runs.append(order[start : start + length])
            start += length

    def __getitem__(self, number: int) -> HeteroData:
        run = self.runs[number]
        owned = torch.zeros(len(self.parent), dtype=torch.bool)
        owned[run] = True
        path, above = list[int](), self.parent[run[0]]
        # Any ancestor from outside the run is an ancestor of its first comment.
        while above >= 0 and len(path) != self.ancestors:
            path.append(above)
            above = self.parent[above]
        path += [self.parent[i] for i in run if self.parent[i] >= 0]
        kept = owned.index_fill(0, torch.tensor(path, dtype=torch.long), True)
        piece = copy(self.data) if kept.all() else comment_subgraph(self.data, kept)
        piece["comment"].owned = owned[kept]
        return piece


def comment_subgraph(data: HeteroData, kept: Tensor) -> HeteroData:
    """The graph of the comments that the mask ``kept`` marks, and of their ADUs."""
    return data.subgraph({"comment": kept, "adu": kept[adu_owners(data)]})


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
