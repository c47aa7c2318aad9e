"""Stored graphs as a PyG dataset."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from torch_geometric.data import Dataset, HeteroData
from torch_geometric.transforms import Compose

from debategraph.data.features import Features
from debategraph.data.records import graphs_record
from debategraph.data.shards import read_graph
from debategraph.errors import DebateGraphError, unknown
from debategraph.seen import TrainingRecord
from debategraph.splits import split_by_hash
from debategraph.storage.formats import GRAPHS, REPORT
from debategraph.storage.shards import read_text
from debategraph.threads import bare_id

REBUILD = "Give them a model's features with: debategraph build GRAPHS -o NEW --for-model MODEL"


@dataclass
class _Shard:
    file: str
    digest: str
    threads: list[tuple[str, int]]


@dataclass
class _Manifest:
    features: Features
    shards: list[_Shard]


class _Entry(NamedTuple):
    shard: Path
    digest: str
    number: int
    thread_id: str
    size: int

    @property
    def folder(self) -> Path:
        return self.shard.parents[1]


class DebateDataset(Dataset):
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
        super().__init__(transform=transform)
        if not folders:
            raise DebateGraphError("name at least one folder of graphs")
        self._entries: list[_Entry] = []
        self.manifests = [GRAPHS.read(Path(folder)) for folder in folders]
        self.folders = [Path(folder).resolve() for folder in folders]
        manifests = [GRAPHS.read_as(Path(folder), _Manifest) for folder in folders]
        self.features, *others = (manifest.features for manifest in manifests)
        for folder, features in zip(folders[1:], others, strict=True):
            odd = self.features.differences(features) or features.differences(self.features)
            if odd:
                raise DebateGraphError(
                    f"{folder} and {folders[0]} differ: {'; '.join(odd)}. {REBUILD}"
                )
        for folder, manifest in zip(folders, manifests, strict=True):
            for shard in manifest.shards:
                path = Path(folder).resolve() / shard.file
                self._entries += [
                    _Entry(path, shard.digest, n, *t) for n, t in enumerate(shard.threads)
                ]

    def len(self) -> int:
        return len(self._entries)

    def get(self, idx: int) -> HeteroData:
        data = read_graph(*self._entries[idx][:3])
        if not self.features.tokens:  # a joined dataset's graphs may have them
            data.stores[0].pop("tokens", None)
        return data

    @property
    def reports(self) -> list[dict[str, Any]]:
        """How the input of each folder was read, where the folder still has its ``report.json``."""
        return [REPORT.read(folder) for folder in self.folders if REPORT.describes(folder)]

    @property
    def thread_ids(self) -> list[str]:
        """The id of each graph's thread."""
        return [self._entries[i].thread_id for i in self.indices()]

    @property
    def sizes(self) -> list[int]:
        """The number of comment nodes in each graph."""
        return [self._entries[i].size for i in self.indices()]

    def text(self, index: int) -> dict[str, Any]:
        """One graph's ids, authors and text, without reading its tensors.

        Args:
            index: The graph's position in this dataset.

        Returns:
            A dict with keys such as ``comment/id`` and ``comment/text``, each with a list.
        """
        return read_text(*self._entries[self.indices()[index]][:3])

    def stored(self, index: int) -> HeteroData:
        """One graph as it was built, without the dataset's transform.

        Args:
            index: The graph's position in this dataset.

        Returns:
            The graph.
        """
        return read_graph(*self._entries[self.indices()[index]][:3])

    def miner_record(self) -> TrainingRecord:
        """What the argument miners that built these graphs were trained or tuned on."""
        record = TrainingRecord()
        for folder in {entry.folder for entry in self._entries}:
            record |= graphs_record(folder)
        return record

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
        """A new dataset of the same graphs, with no transform."""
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

    def subset(self, indices: Sequence[int]) -> "DebateDataset":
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
    first: dict[str, _Entry] = {}
    for entry in (dataset._entries[i] for i in dataset.indices()):
        earlier = first.get(entry.thread_id)
        if earlier:
            raise DebateGraphError(
                f"thread {entry.thread_id} is in the graphs more than once ({earlier.folder} and "
                f"{entry.folder}), and would be counted twice; name folders that share no thread, "
                "or build their dumps together"
            )
        first[entry.thread_id] = entry
    return dataset
