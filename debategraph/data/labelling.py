"""Attach labels, from a file or from a column of the dump, to the items of stored graphs."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.data.arrays import graph_thread
from debategraph.data.authors import Authors, people
from debategraph.data.dataset import DebateDataset
from debategraph.data.finder import Node, NodeFinder
from debategraph.data.label_splits import read_row_splits
from debategraph.data.labels import Classes, Label, read_labels
from debategraph.data.links import LINK_CLASSES, with_held_out_links
from debategraph.data.scales import class_ranks, found_classes
from debategraph.data.schema import PAIR, RELATIONS, relation_ends
from debategraph.data.settings import LabelSettings
from debategraph.errors import DebateGraphError
from debategraph.ingestion.values import is_missing, parse_number
from debategraph.progress import console
from debategraph.threads import bare_id

Graphs = TypeVar("Graphs", bound=DebateDataset)


@dataclass
class NodeLabels:
    """As a dataset's ``transform``, gives each comment, ADU, relation or thread a ``y``: its class, or -1.

    An author's label lies at the position of their first comment in each thread, and becomes the
    ``author_y`` of all their comments there.

    Attributes:
        by_thread: for each thread with labels, the class at each labelled position.
        groups: the group of each thread that the label file put in one.
        splits: the split of each labelled item, if the labels name any.
        shared_threads: the threads whose labels are in more than one split.
        ranks: each class's place in their order, if that is known.
        authors: the name, in lower case, of each labelled author.
    """

    node: str
    classes: Classes
    by_thread: dict[str, dict[int, int]] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    splits: dict[Node, str] = field(default_factory=dict)
    ranks: Sequence[int] | None = None
    shared_threads: frozenset[str] = frozenset()
    authors: dict[Node, str] = field(default_factory=dict)

    @property
    def count(self) -> int:
        """How many labels there are; for links, how many threads."""
        if self.node == "link":
            return len(self.by_thread)
        return sum(map(len, self.by_thread.values()))

    def values(self, dataset: DebateDataset) -> Tensor:
        """The class of each label in these graphs."""
        if self.node == "link":
            return torch.cat([data[PAIR].y for data in self.on(self.threads_of(dataset))])
        threads = self.only(dataset.thread_ids).by_thread.values()
        return torch.tensor([y for classes in threads for y in classes.values()], dtype=torch.long)

    def only(self, threads: Iterable[str]) -> "NodeLabels":
        """The labels of the threads with these ids."""
        return replace(
            self, by_thread={t: self.by_thread[t] for t in threads if t in self.by_thread}
        )

    def in_split(self, name: str) -> "NodeLabels":
        """The labels of one split; none of them if they name no split."""
        by_thread: dict[str, dict[int, int]] = {}
        for thread, classes in self.by_thread.items():
            for position, label in classes.items():
                if self.splits.get((thread, position)) == name:
                    by_thread.setdefault(thread, {})[position] = label
        return replace(self, by_thread=by_thread)

    def split_by_author(self, splits: Mapping[str, str]) -> "NodeLabels":
        """With each label in the split of its author."""
        items = [(thread, i) for thread, classes in self.by_thread.items() for i in classes]
        by_item, shared = read_row_splits(
            [(item, "", splits[self.authors[item]]) for item in items]
        )
        return replace(self, splits=by_item, shared_threads=shared)

    def for_testing(self) -> "NodeLabels":
        """The labels of the test split; all of them if they name no split."""
        return self.in_split("test") if self.splits else self

    def without(self, others: "NodeLabels") -> "NodeLabels":
        """The labels that are not among ``others``."""
        by_thread = {}
        for thread, classes in self.by_thread.items():
            taken = others.by_thread.get(thread, {})
            rest = {position: y for position, y in classes.items() if position not in taken}
            if rest or thread not in others.by_thread:  # a thread of links has no labels to list
                by_thread[thread] = rest
        return replace(self, by_thread=by_thread)

    def threads_of(self, dataset: Graphs) -> Graphs:
        """Those of the graphs that have labels."""
        return dataset.subset([i for i, t in enumerate(dataset.thread_ids) if t in self.by_thread])

    def on(self, dataset: DebateDataset) -> DebateDataset:
        """Positions are those of the stored graph, so they are labelled before it is transformed."""
        if self.node == "link" or not dataset.transform:
            return dataset.with_transform(self)
        return dataset.untransformed().with_transform(self).with_transform(dataset.transform)

    def __call__(self, data: HeteroData) -> HeteroData:
        if self.node == "link":
            return with_held_out_links(data)
        known = self.by_thread.get(data.thread_id, {})
        if self.node == "author":
            authors = Authors.of(data)
            classes = [known.get(position, -1) for position in authors.first.tolist()]
            data["comment"].author_y = torch.tensor([*classes, -1])[authors.of_comment]
            return data
        if self.node == "edge":
            stores, sizes = [data[e] for e in RELATIONS], [data[e].num_edges for e in RELATIONS]
        elif self.node == "thread":
            stores, sizes = [data], [1]
        else:
            stores, sizes = [data[self.node]], [data[self.node].num_nodes]
        labels = torch.tensor([known.get(i, -1) for i in range(sum(sizes))], dtype=torch.long)
        for store, y in zip(stores, labels.split(sizes), strict=True):
            store.y = y
        return data


def label_nodes(
    dataset: DebateDataset,
    settings: LabelSettings,
    ordered: bool = False,
    table: Sequence[Label] | None = None,
) -> NodeLabels:
    """Find the labels' items in the graphs.

    Args:
        ordered: whether classes with no known order must be refused.
        table: the rows of the labels, if they are in memory and not in a file.
    """
    if settings.node == "link":
        if settings.classes and tuple(settings.classes) != LINK_CLASSES:
            raise DebateGraphError(f"the classes of links are {', '.join(LINK_CLASSES)}")
        threads: dict[str, dict[int, int]] = {name: {} for name in dataset.thread_ids}
        return NodeLabels("link", Classes(LINK_CLASSES), threads, ranks=[0, 1, 2])
    dataset = dataset.untransformed()
    if settings.dump_column:
        rows = _from_column(dataset, settings.dump_column, settings.node)
    else:
        table = table or read_labels(Path(settings.source), settings.column, settings.node)
        rows = list(_from_table(dataset, settings.node, [row for row in table if row.value]))
    names = settings.classes or _bin_names(settings.bins)
    values = [_binned(label, settings.bins, names) for _, label in rows]
    classes = Classes(names) if names else found_classes(values, ordered)
    labels = NodeLabels(settings.node, classes, ranks=class_ranks(classes.names, bool(names)))
    split_cells = []
    for ((thread, position), label), value in zip(rows, values, strict=True):
        if (index := classes.index(value, label.place)) < 0:
            continue
        if labels.by_thread.setdefault(thread, {}).setdefault(position, index) != index:
            raise DebateGraphError(f"{label.place}: {label.id!r} already has another label")
        if label.group:
            labels.groups[thread] = label.group
        if settings.node == "author":
            labels.authors[thread, position] = _person(label.id)
        split_cells.append(((thread, position), label.place, label.split))
    labels.splits, labels.shared_threads = read_row_splits(split_cells)
    _check_authors_apart(labels, settings)
    if not labels.by_thread:
        raise DebateGraphError(f"{settings.source}: no {settings.node} has a label")
    return labels


def _bin_names(edges: Sequence[float]) -> list[str]:
    if not edges:
        return []
    between = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
    return [f"under {edges[0]:g}", *between, f"{edges[-1]:g} or more"]


def _check_authors_apart(labels: NodeLabels, settings: LabelSettings) -> None:
    splits: dict[str, str | None] = {}
    for item, author in labels.authors.items():
        if splits.setdefault(author, labels.splits.get(item)) != labels.splits.get(item):
            raise DebateGraphError(
                f"{settings.source}: {author!r} is in the splits {splits[author]} and "
                f"{labels.splits[item]}; keep each author in one, or leave out the column split"
            )


def _from_table(
    dataset: DebateDataset, node: str, labels: list[Label]
) -> Iterator[tuple[Node, Label]]:
    if node == "thread":
        return _threads(dataset, labels)
    if node == "edge":
        return _edges(dataset, labels)
    if node == "author":
        return _authors(dataset, labels)
    find = NodeFinder(dataset, node, [label.id for label in labels])
    return ((find(label.id, label.place, label.thread), label) for label in labels)


def _threads(dataset: DebateDataset, labels: list[Label]) -> Iterator[tuple[Node, Label]]:
    """An id that no thread has exactly may differ from one in its letter case."""
    ids = {name.lower(): name for name in dataset.thread_ids}
    ids |= {name: name for name in dataset.thread_ids}
    for label in labels:
        name = bare_id(label.id)
        thread = ids.get(name) or ids.get(name.lower())
        if not thread:
            raise DebateGraphError(f"{label.place}: the graphs have no thread with the id {name!r}")
        yield (thread, 0), label


def _authors(dataset: DebateDataset, labels: list[Label]) -> Iterator[tuple[Node, Label]]:
    """A row that names no thread labels its author in all of them."""
    first: dict[str, dict[str, int]] = defaultdict(dict)  # by author, then by thread
    for index, thread in enumerate(dataset.thread_ids):
        text = dataset.text(index)
        for position, name in enumerate(people(text["comment/author"], text["comment/text"])):
            if name:
                first[name].setdefault(thread, position)
    for label in labels:
        places = [p for p in first[_person(label.id)].items() if label.thread in (None, p[0])]
        if not places:
            where = f"thread {label.thread} has" if label.thread else "the graphs have"
            raise DebateGraphError(
                f"{label.place}: {where} no author {label.id!r} (bots and deleted accounts are none)"
            )
        yield from ((place, label) for place in places)


def _person(name: str) -> str:
    return name.removeprefix("/").removeprefix("u/").casefold()


def _edges(dataset: DebateDataset, labels: list[Label]) -> Iterator[tuple[Node, Label]]:
    find = NodeFinder(dataset, "adu", [end or "" for one in labels for end in (one.id, one.target)])
    index = {name: i for i, name in enumerate(dataset.thread_ids)}

    @cache
    def numbers(thread: str) -> dict[tuple[int, int], int]:
        ends = relation_ends(dataset[index[thread]]).T.tolist()
        return {(source, target): i for i, (source, target) in enumerate(ends)}

    for label in labels:
        thread, source = find(label.id, label.place, label.thread)
        _, target = find(label.target or "", label.place, thread)
        if (source, target) not in numbers(thread):
            raise DebateGraphError(
                f"{label.place}: the graphs have no relation from {label.id!r} to {label.target!r}"
            )
        yield (thread, numbers(thread)[source, target]), label


def _from_column(dataset: DebateDataset, column: str, node: str) -> list[tuple[Node, Label]]:
    if f"column.{column}" in dataset.features.info:
        console.print(
            f"Warning: {column!r} is the label and also an input; build without that score."
        )
    rows = []
    for thread in map(graph_thread, dataset):
        comments = thread.comments[:1] if node == "thread" else thread.comments
        items = [(position, comment.id) for position, comment in enumerate(comments)]
        if node == "author":  # each comment labels its author, who lies at their first comment
            authors = people([c.author or "" for c in comments], [c.text for c in comments])
            first: dict[str, int] = {}
            items = [(first.setdefault(author, i), author) for i, author in enumerate(authors)]
        for (position, item), comment in zip(items, comments, strict=True):
            value = comment.column(column)
            if not item or is_missing(value):
                continue
            cell = comment.column("split") if column != "split" else None
            split = None if is_missing(cell) else str(cell)
            label = Label(f"comment {comment.id}, column {column!r}", item, str(value), split=split)
            rows.append(((thread.id, position), label))
    if not rows:
        raise DebateGraphError(
            f"no {node} in the graphs has {column!r}; build with --keep {column}"
        )
    return rows


def _binned(label: Label, edges: Sequence[float], names: Sequence[str]) -> str:
    """The name of the bin that the label's number lies in; with no ``edges``, the label itself."""
    if not edges:
        return label.value
    try:
        number = parse_number(label.value)
    except ValueError as error:
        raise DebateGraphError(f"{label.place}: {error}, which --bins needs") from error
    return "" if number is None else names[bisect_right(edges, number)]
