"""Batches of whole threads, planned from their sizes and loaded only when they are needed."""

import random
from collections.abc import Sequence
from functools import cache

from torch_geometric.data import Batch, HeteroData

from debategraph.data.dataset import DebateDataset
from debategraph.data.subtrees import SubtreeChunks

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
