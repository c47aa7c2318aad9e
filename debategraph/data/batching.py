"""Batches of whole threads, planned from their sizes and loaded only when they are needed."""

import random
from collections.abc import Sequence
from copy import copy
from functools import cache

import torch
from torch import Tensor
from torch_geometric.data import Batch, HeteroData

from debategraph.data.dataset import DebateDataset
from debategraph.data.schema import adu_owners, comment_parents
from debategraph.nn.transfer import moved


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
        is_left = number < len(self.runs)  # a transform may have pruned a thread since the plan
        run = self.runs[number] if is_left else [0]
        owned = torch.zeros(len(self.parent), dtype=torch.bool)
        owned[run] = is_left
        path, above = list[int](), self.parent[run[0]]
        # Any ancestor from outside the run is an ancestor of its first comment.
        while above >= 0 and len(path) != self.ancestors:
            path.append(above)
            above = self.parent[above]
        path += [self.parent[i] for i in run if self.parent[i] >= 0]
        kept = owned.index_fill(0, torch.tensor(path + run), True)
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


def on_device(data: HeteroData, device: torch.device) -> HeteroData:
    """A copy on that device. PyG's ``to`` would copy tensor by tensor, and visit every text."""
    data = copy(data)
    contents = moved([dict(store) for store in data.stores], device)
    for store, values in zip(data.stores, contents, strict=True):
        store.update(values)
    return data


Plan = list[tuple[int, int]]  # (thread, piece of it)
KEPT = 20_000  # comments, of about 10 kB each


class ThreadBatches:
    """Packs threads into batches of about ``size`` comments, and splits a larger thread.

    Args:
        whole: a larger thread is a batch of its own instead.
        ancestors: the most that come along with a piece; by default all.
        keep: hold the pieces in memory, if they are few and no transform could vary them.
    """

    def __init__(
        self,
        dataset: DebateDataset,
        size: int,
        whole: bool = False,
        ancestors: int | None = None,
        keep: bool = False,
    ) -> None:
        self.dataset = dataset
        self.size = size
        self.ancestors = ancestors
        self.longest = max([size, *dataset.sizes]) if whole else size
        fixed = not dataset.transform and not dataset.features.tokens
        self._piece = (
            cache(self._cut) if keep and fixed and sum(dataset.sizes) <= KEPT else self._cut
        )
        self._loaded: tuple[int, SubtreeChunks] | None = None

    def plan(self, seed: int | None = None) -> list[Plan]:
        """Every comment once: in the dataset's order, or with the threads shuffled by ``seed``."""
        threads = list(enumerate(self.dataset.sizes))
        if seed is not None:
            random.Random(seed).shuffle(threads)
        plans: list[Plan] = []
        room = 0
        for thread, total in threads:
            counts = [min(self.longest, total - start) for start in range(0, total, self.longest)]
            if len(counts) > 1 and not self.ancestors:  # these runs depend on the tree
                counts = list(map(len, self._pieces(thread).runs))
            for piece, count in enumerate(counts):
                if count > room:
                    plans.append([])
                    room = self.size
                plans[-1].append((thread, piece))
                room -= count
        return plans

    def load(self, plan: Sequence[tuple[int, int]]) -> HeteroData:
        """One batch, with ``comment.owned`` false on ancestors that are there for context only."""
        graphs = [self._piece(thread, piece) for thread, piece in plan]
        stores = {e: graph[e] for graph in graphs for e in graph.edge_types}
        for graph in graphs:  # PyG misplaces the edges of a type that some graph lacks
            for e in (e for e in stores if e not in graph.edge_types):
                empty = {k: v[:, :0] if k == "edge_index" else v[:0] for k, v in stores[e].items()}
                graph[e].update(empty)
        return Batch.from_data_list(graphs)

    def _cut(self, thread: int, piece: int) -> HeteroData:
        return self._pieces(thread)[piece]

    def _pieces(self, thread: int) -> SubtreeChunks:
        if self._loaded is None or self._loaded[0] != thread:
            self._loaded = thread, SubtreeChunks(self.dataset[thread], self.longest, self.ancestors)
        return self._loaded[1]
