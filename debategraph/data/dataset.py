"""Stored graphs as a PyG dataset."""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Self, TypeAlias, Union

from torch.utils.data import ConcatDataset, Subset
from torch_geometric.data import Dataset, HeteroData
from torch_geometric.transforms import Compose

from debategraph.data.labelling import AttachLabels, LabelSource, resolve
from debategraph.data.levels import LEVELS
from debategraph.data.schema import EDGE_TYPES, NODE_TYPES, read_graph
from debategraph.data.store import REBUILD, GraphStore
from debategraph.errors import DebateGraphError
from debategraph.labels.table import Labels, split_by_hash
from debategraph.progress import log

Transform = Callable[[HeteroData], Any]
Graphs: TypeAlias = Union[str, Path, "DebateDataset", Subset[Any], ConcatDataset[Any]]


class DebateDataset(GraphStore, Dataset):
    """The graphs that ``build`` wrote, as a PyG dataset with one ``HeteroData`` for each thread.

    A graph is read from disk when it is asked for. Its ``comment`` and ``adu`` nodes have features
    ``x`` of the shape ``[nodes, columns]``.

    Args:
        *folders: One or more folders of graphs, all with the same features.
        transform: A function that is applied to each graph as it is read.
        labels: A label file, ``column:NAME`` of the dump, or :class:`LabelSettings`. The labelled
            nodes then have ``y``, which is -1 where there is no label, and ``train_mask``,
            ``val_mask`` and ``test_mask``. Without a ``split`` column, a hash of the threads divides
            them 70/10/20.

    Attributes:
        features: What the columns of ``x`` are, and what computed them. An encoder is made from it.
        folders: The folders, as absolute paths.
        labels: The table of the labels with their splits, which the stages take as their ``labels``.

    Example:
        >>> dataset = dg.DebateDataset("graphs")
        >>> len(dataset), sum(dataset.sizes)
        (6, 66)
        >>> dataset.thread("demo1")["comment"].x.shape
        torch.Size([12, ...])
    """

    def __init__(
        self,
        *folders: str | Path,
        transform: Transform | None = None,
        labels: LabelSource | None = None,
    ) -> None:
        GraphStore.__init__(self, *folders)
        Dataset.__init__(self, transform=transform)
        self.transform: Transform | None
        self.labels: Labels | None = None
        self._attach: Transform | None = None
        if labels is not None:
            table = resolve(self, labels)
            self._label(table if table.has_splits else table.split())

    # Unlike a bare store's, these follow PyG's subsets and apply the transform.
    indices = Dataset.indices
    __iter__ = Dataset.__iter__

    def len(self) -> int:
        return len(self._entries)

    def get(self, idx: int) -> HeteroData:
        data = read_graph(*self._entries[idx][:3])
        if not self.features.tokens:  # a joined dataset's graphs may have them
            data.stores[0].pop("tokens", None)
        return self._attach(data) if self._attach else data

    def metadata(self) -> tuple[list[str], list[tuple[str, str, str]]]:
        """The types in the graphs after the transform, as ``to_hetero`` and ``HGTConv`` take them.

        Returns:
            The node types and the edge types of the first graph.
        """
        return self[0].metadata() if len(self) else (list(NODE_TYPES), list(EDGE_TYPES))

    @property
    def num_classes(self) -> int:
        """The number of classes of the labels. Their names are ``labels.classes.names``."""
        if self.labels is None:
            raise DebateGraphError("the dataset has no labels; pass labels= when you make it")
        return len(self.labels.classes)

    def with_labels(self, labels: Labels | None, numbered: bool = False) -> Self:
        """Put other labels on the graphs, or none.

        Args:
            labels: A table of labels, such as a dataset's ``labels``.
            numbered: Whether the items get ``row``, their place in the table, instead of ``y``.

        Returns:
            A new dataset of the same graphs.
        """
        dataset = copy(self)
        dataset._label(labels, numbered)
        return dataset

    def _label(self, labels: Labels | None, numbered: bool = False) -> None:
        """Positions are those of the stored graph, so it is labelled before it is transformed.

        Links are held out of the transformed graph instead, as a last transform.
        """
        if isinstance(self.transform, _HoldOutLinks):
            self.transform = self.transform.earlier
        self.labels = labels
        self._attach = None if labels is None else AttachLabels(labels, numbered)
        if self._attach and labels is not None and LEVELS[labels.level].is_structural:
            self.transform, self._attach = _HoldOutLinks(self.transform, self._attach), None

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
        return self[self.position(thread_id)]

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
        if isinstance(self.transform, _HoldOutLinks):  # that stays last
            return self.with_labels(None).with_transform(transform).with_labels(self.labels)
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
        """Append another dataset's graphs. Each graph keeps its own transform and labels.

        Args:
            other: A dataset with the same features.

        Returns:
            A new dataset.
        """
        odd = self.features.differences(other.features)
        if odd:
            raise DebateGraphError(f"the two sets of graphs differ: {'; '.join(odd)}. {REBUILD}")
        transforms = {id(part.transform): part.transform for part in (self, other)}.values()
        if len(transforms) > 1 and any(isinstance(one, _HoldOutLinks) for one in transforms):
            return self.with_labels(None).joined(other.with_labels(None))
        dataset = copy(self)
        dataset._entries = [part._entries[i] for part in (self, other) for i in part.indices()]
        dataset._indices = None
        ours = frozenset(self.thread_ids)
        for name in ("transform", "_attach"):
            first, second = getattr(self, name), getattr(other, name)
            if first is not second and not ours.isdisjoint(other.thread_ids):
                dataset.check_distinct()  # its id could not tell which a graph is to get
            setattr(dataset, name, first if first is second else _ByThread(ours, first, second))
        dataset.labels = self.labels if self.labels is other.labels else None
        described = zip(self.folders + other.folders, self.manifests + other.manifests, strict=True)
        manifests = dict(described)
        dataset.folders, dataset.manifests = list(manifests), list(manifests.values())
        return dataset

    def subset(self, indices: Sequence[int]) -> Self:
        """Like ``dataset[indices]``, but an empty list is allowed.

        Args:
            indices: Positions in this dataset.

        Returns:
            A new dataset.
        """
        return self.index_select(list(indices) or slice(0))

    def of_threads(self, ids: Collection[str]) -> Self:
        """Select graphs by their threads.

        Args:
            ids: The ids of the threads to keep.

        Returns:
            A new dataset, in this one's order.
        """
        return self.subset([i for i, name in enumerate(self.thread_ids) if name in ids])


@dataclass
class _ByThread:
    """Applies ``first`` to these threads, and ``second`` to all others."""

    threads: frozenset[str]
    first: Transform | None
    second: Transform | None

    def __call__(self, data: HeteroData) -> Any:
        transform = self.first if data.thread_id in self.threads else self.second
        return transform(data) if transform else data


@dataclass
class _HoldOutLinks:
    earlier: Transform | None
    attach: Transform

    def __call__(self, data: HeteroData) -> Any:
        return self.attach(self.earlier(data) if self.earlier else data)


def as_dataset(*graphs: Graphs) -> DebateDataset:
    """The one dataset of some folders or datasets. Refuses a thread that is in them twice."""
    if all(isinstance(part, str | Path) for part in graphs):
        dataset = DebateDataset(*graphs)  # type: ignore[arg-type]
    else:
        dataset = reduce(DebateDataset.joined, map(_unwrapped, graphs))
    dataset.check_distinct()
    return dataset


def without_labels(dataset: DebateDataset) -> DebateDataset:
    """For a stage that was given no labels: no code may learn the dataset's own unrecorded."""
    if dataset.labels is not None:
        log.warning("The dataset's labels are not used, unless you pass labels=dataset.labels.")
    return dataset.with_labels(None)


def _unwrapped(graphs: Any) -> DebateDataset:
    if isinstance(graphs, DebateDataset):
        return graphs
    if isinstance(graphs, Subset):
        return _unwrapped(graphs.dataset).subset([int(i) for i in graphs.indices])
    if isinstance(graphs, ConcatDataset):
        return reduce(DebateDataset.joined, map(_unwrapped, graphs.datasets))
    if isinstance(graphs, str | Path):
        return DebateDataset(graphs)
    raise DebateGraphError(
        f"graphs are folders written by build, DebateDatasets or parts of those, such as "
        f"dataset[indices]; a {type(graphs).__name__} is none of them"
    )
