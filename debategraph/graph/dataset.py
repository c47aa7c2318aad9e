"""Stored graphs as a PyG dataset."""

from collections.abc import Callable, Sequence
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from torch_geometric.data import Dataset, HeteroData
from torch_geometric.transforms import Compose

from debategraph.errors import DebateGraphError, unknown
from debategraph.graph.schema import Features
from debategraph.graph.shards import read_graph, read_text
from debategraph.splits import split_by_hash
from debategraph.storage import GRAPHS
from debategraph.threads import bare_id


class _Entry(NamedTuple):
    shard: Path
    number: int
    thread_id: str
    size: int


class DebateDataset(Dataset):
    """One graph a thread, from one or more folders written by ``build``, read when asked for."""

    def __init__(
        self, *folders: str | Path, transform: Callable[[HeteroData], Any] | None = None
    ) -> None:
        super().__init__(transform=transform)
        if not folders:
            raise DebateGraphError("name at least one folder of graphs")
        self._entries: list[_Entry] = []
        self.manifests = [GRAPHS.read(Path(folder)) for folder in folders]
        self.features, *others = (msgspec.convert(m["features"], Features) for m in self.manifests)
        for folder, features in zip(folders[1:], others, strict=True):
            if odd := self.features.differences(features) or features.differences(self.features):
                raise DebateGraphError(f"{folder} and {folders[0]} differ: {'; '.join(odd)}")
        for folder, manifest in zip(folders, self.manifests, strict=True):
            for shard in manifest["shards"]:
                path = Path(folder).resolve() / shard["file"]
                self._entries += [_Entry(path, n, *t) for n, t in enumerate(shard["threads"])]

    def len(self) -> int:
        return len(self._entries)

    def get(self, idx: int) -> HeteroData:
        return read_graph(*self._entries[idx][:2])

    @property
    def thread_ids(self) -> list[str]:
        return [self._entries[i].thread_id for i in self.indices()]

    @property
    def sizes(self) -> list[int]:
        """The number of comment nodes in each graph."""
        return [self._entries[i].size for i in self.indices()]

    def text(self, index: int) -> dict[str, Any]:
        """One graph's ids, authors and text, keyed like ``comment/id``, without its tensors."""
        return read_text(*self._entries[self.indices()[index]][:2])

    def thread(self, thread_id: str) -> HeteroData:
        ids = self.thread_ids
        if bare_id(thread_id) not in ids:
            raise unknown("thread", thread_id, ids)
        return self[ids.index(bare_id(thread_id))]

    def split(self, *shares: float, seed: int = 0) -> list["DebateDataset"]:
        """Disjoint sets of whole threads: ``train, test = dataset.split(0.8, 0.2)``."""
        return [self.subset(part) for part in split_by_hash(self.thread_ids, shares, seed)]

    def with_transform(self, transform: Callable[[HeteroData], HeteroData]) -> "DebateDataset":
        """The same graphs with one more transform."""
        dataset = copy(self)
        dataset.transform = Compose([self.transform, transform]) if self.transform else transform
        return dataset

    def joined(self, other: "DebateDataset") -> "DebateDataset":
        """These graphs, then those of ``other``."""
        if odd := self.features.differences(other.features):
            raise DebateGraphError(f"the two sets of graphs differ: {'; '.join(odd)}")
        dataset = copy(self)
        dataset._entries = [part._entries[i] for part in (self, other) for i in part.indices()]
        dataset._indices = None
        return dataset

    def subset(self, indices: Sequence[int]) -> "DebateDataset":
        """Like ``dataset[indices]``, but an empty list is allowed."""
        return self.index_select(list(indices) or slice(0))


def as_dataset(*graphs: str | Path | DebateDataset) -> DebateDataset:
    """A dataset as it is, or the dataset of some folders."""
    if len(graphs) == 1 and isinstance(graphs[0], DebateDataset):
        return graphs[0]
    return DebateDataset(*graphs)
