"""Batches of whole threads, planned from their sizes and loaded only when they are needed."""

import random
from collections.abc import Sequence

from torch_geometric.data import Batch, HeteroData

from debategraph.graph.dataset import DebateDataset
from debategraph.graph.pieces import Pieces

Plan = list[tuple[int, int]]  # (thread, piece of it)


class ThreadBatches:
    """Packs threads into batches of at most ``size`` comments, and splits a larger thread."""

    def __init__(self, dataset: DebateDataset, size: int) -> None:
        self.dataset, self.size = dataset, size
        self._loaded: tuple[int, Pieces] | None = None

    def plan(self, seed: int | None = None) -> list[Plan]:
        """Every comment once: in the dataset's order, or with the threads shuffled by ``seed``."""
        threads = list(enumerate(self.dataset.sizes))
        if seed is not None:
            random.Random(seed).shuffle(threads)
        plans: list[Plan] = []
        room = 0
        for thread, total in threads:
            for piece, start in enumerate(range(0, total, self.size)):
                if (count := min(self.size, total - start)) > room:
                    plans.append([])
                    room = self.size
                plans[-1].append((thread, piece))
                room -= count
        return plans

    def load(self, plan: Sequence[tuple[int, int]]) -> HeteroData:
        """One batch, with ``comment.owned`` false on ancestors that are there for context only."""
        graphs = []
        for thread, piece in plan:
            if self._loaded is None or self._loaded[0] != thread:
                self._loaded = thread, Pieces(self.dataset[thread], self.size)
            graphs.append(self._loaded[1][piece])
        return Batch.from_data_list(graphs)
