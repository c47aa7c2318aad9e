"""Stored graphs as a PyG dataset."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import reduce
from pathlib import Path
from typing import Any, Self

from torch_geometric.data import Dataset, HeteroData
from torch_geometric.transforms import Compose

from debategraph.data.shards import read_graph
from debategraph.data.store import REBUILD, GraphStore
from debategraph.errors import DebateGraphError, unknown
from debategraph.splits import split_by_hash
from debategraph.threads import bare_id


class DebateDataset(GraphStore, Dataset):
    """The graphs that ``build`` wrote, as a PyG dataset with one ``HeteroData`` for each thread.

    A graph is read from disk when it is asked for. Its ``comment`` and ``adu`` nodes have features
    ``x`` of the shape ``[nodes, columns]``.

    Args:
        *folders: One or more folders of graphs, all with the same features.
        transform: A function that is applied to each graph as it is read.

    Attributes:
        features: What the columns of ``x`` are, and what computed them. An encoder is made from it.
        folders: The folders, as absolute paths.

    Example:
        >>> dataset = dg.DebateDataset("graphs")
        >>> len(dataset), sum(dataset.sizes)
        (6, 66)
        >>> dataset.thread("demo1")["comment"].x.shape
        torch.Size([12, ...])
    """

    def __init__(
        self, *folders: str | Path, transform: Callable[[HeteroData], Any] | None = None
    ) -> None:
        GraphStore.__init__(self, *folders)
        Dataset.__init__(self, transform=transform)

    # Unlike a bare store's, these follow PyG's subsets and apply the transform.
    indices = Dataset.indices
    __iter__ = Dataset.__iter__

    def len(self) -> int:
        return len(self._entries)

    def get(self, idx: int) -> HeteroData:
        data = read_graph(*self._entries[idx][:3])
        if not self.features.tokens:  # a joined dataset's graphs may have them
            data.stores[0].pop("tokens", None)
        return data

    def stored(self, index: int) -> HeteroData:
        """One graph as it was built, without the dataset's transform.

        Args:
            index: The graph's position in this dataset.

        Returns:
            The graph.
        """
        return read_graph(*self._entries[self.indices()[index]][:3])

    def thread(self, thread_id: str) -> HeteroData:
        """Find a graph by its thread.

        Args:
            thread_id: The thread's id, with or without ``t3_``.

        Returns:
            The graph.
        """
        ids = self.thread_ids
        if bare_id(thread_id) not in ids:
            raise unknown("thread", thread_id, ids)
        return self[ids.index(bare_id(thread_id))]

    def split(self, *shares: float, seed: int = 0) -> list["DebateDataset"]:
        """Divide the threads by a hash of their ids, so that their order makes no difference.

        Args:
            *shares: The share of the threads in each part. They add up to 1.
            seed: Another seed gives another split.

        Returns:
            A dataset for each share.

        Example:
            >>> [len(part) for part in dg.DebateDataset("graphs").split(0.8, 0.2)]
            [5, 1]
        """
        return [self.subset(part) for part in split_by_hash(self.thread_ids, shares, seed)]

    def with_transform(self, transform: Callable[[HeteroData], HeteroData]) -> "DebateDataset":
        """Add a transform, which runs after any that the dataset has.

        Args:
            transform: A function from a graph to a graph.

        Returns:
            A new dataset of the same graphs.
        """
        dataset = copy(self)
        dataset.transform = Compose([self.transform, transform]) if self.transform else transform
        return dataset

    def untransformed(self) -> "DebateDataset":
        """Drop the transform.

        Returns:
            A new dataset of the same graphs, as they are stored.
        """
        dataset = copy(self)
        dataset.transform = None
        return dataset

    def joined(self, other: "DebateDataset") -> "DebateDataset":
        """Append another dataset's graphs. This dataset's transform applies to them all.

        Args:
            other: A dataset with the same features.

        Returns:
            A new dataset.
        """
        odd = self.features.differences(other.features)
        if odd:
            raise DebateGraphError(f"the two sets of graphs differ: {'; '.join(odd)}. {REBUILD}")
        dataset = copy(self)
        dataset._entries = [part._entries[i] for part in (self, other) for i in part.indices()]
        dataset._indices = None
        return dataset

    def subset(self, indices: Sequence[int]) -> Self:
        """Like ``dataset[indices]``, but an empty list is allowed.

        Args:
            indices: Positions in this dataset.

        Returns:
            A new dataset.
        """
        return self.index_select(list(indices) or slice(0))


def as_dataset(*graphs: str | Path | DebateDataset) -> DebateDataset:
    """The one dataset of some folders or datasets. Refuses a thread that is in them twice."""
    if any(isinstance(part, DebateDataset) for part in graphs):
        parts = (g if isinstance(g, DebateDataset) else DebateDataset(g) for g in graphs)
        dataset = reduce(DebateDataset.joined, parts)
    else:
        dataset = DebateDataset(*graphs)
    dataset.check_distinct()
    return dataset
