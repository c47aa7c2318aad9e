"""Find the items of some labels in stored graphs, and put the labels on graphs as they are read."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from torch_geometric.data import HeteroData

from debategraph.data.authors import people
from debategraph.data.levels import LEVELS, AuthorLevel, Located
from debategraph.data.schema import PAIR
from debategraph.data.store import graph_thread
from debategraph.data.views import LINK_CLASSES, with_held_out_links
from debategraph.errors import DebateGraphError
from debategraph.ingestion.columns.values import is_missing, parse_number
from debategraph.labels.classes import Classes
from debategraph.labels.files import Label, read_labels
from debategraph.labels.settings import LabelSettings
from debategraph.labels.table import SPLITS, Item, Labels
from debategraph.progress import log

if TYPE_CHECKING:
    from debategraph.data.dataset import DebateDataset

LabelSource: TypeAlias = str | Path | LabelSettings | Labels
_MASKS = dict(zip(SPLITS, ("train_mask", "val_mask", "test_mask"), strict=True))


def resolve(
    dataset: "DebateDataset", source: LabelSource, rows: Sequence[Label] | None = None
) -> Labels:
    """The table of the labels in these graphs. ``rows`` take the place of the source's file."""
    if isinstance(source, Labels):
        _check_same_graphs(dataset, source)
        return source.only(dataset.thread_ids)
    settings = source if isinstance(source, LabelSettings) else LabelSettings(source)
    level = LEVELS[settings.node]
    if level.is_structural:
        return _links(dataset, settings)
    if settings.dump_column:
        located = list(_of_column(dataset, settings.dump_column, settings.node))
    else:
        rows = rows or read_labels(settings.source, settings.column, settings.node)
        located = list(level.locate(dataset, [row for row in rows if row.value]))
    names = settings.classes or bin_names(settings.bins)
    if settings.bins:
        located = [(item, _binned(row, settings.bins, names)) for item, row in located]
    classes = Classes(names, True) if names else Classes.found_in(row.value for _, row in located)
    labels = Labels.of(settings.node, classes, _in_groups(located, settings.node))
    if not labels:
        raise DebateGraphError(f"{settings.source}: no {settings.node} has a label")
    if level.spans_threads:
        _check_authors_apart(labels, settings)
    elif torn := _in_several_splits(item for item in labels if item.unit != item.thread):
        log.warning(f"Warning: the group {torn[0]!r} is in several splits; the splits hold.")
    sizes = dict(zip(dataset.thread_ids, dataset.sizes, strict=True))
    return replace(labels, folders=frozenset(dataset.folders), sizes=sizes)


def _check_same_graphs(dataset: "DebateDataset", labels: Labels) -> None:
    """A table holds positions. Another build may have other ADUs, or other comments."""
    if labels.folders and not labels.folders.issuperset(dataset.folders):
        sizes = zip(dataset.thread_ids, dataset.sizes, strict=True)
        moved = any(labels.sizes.get(thread, size) != size for thread, size in sizes)
        is_mined = LEVELS[labels.level].node == "adu" and labels.folders.isdisjoint(dataset.folders)
        if moved or is_mined:
            raise DebateGraphError("these labels are another dataset's; pass their file instead")


def label_file(source: LabelSource | None) -> str | Path | None:
    """The file that the labels are read from, which no output may replace."""
    if isinstance(source, LabelSettings):
        return source.source
    return source if isinstance(source, str | Path) else None


class AttachLabels:
    """Gives a graph's items ``y``, their class or -1, and a mask for each split if there are any.

    With ``numbered`` they get ``row`` instead, their place in the table.
    """

    def __init__(self, labels: Labels, numbered: bool = False) -> None:
        self.level = LEVELS[labels.level]
        self.names = ["row"] if numbered else ["y", *(_MASKS.values() if labels.has_splits else ())]
        self.by_thread: dict[str, dict[int, dict[str, Any]]] = {}
        for row, item in enumerate(labels):
            masks = {mask: item.split == split for split, mask in _MASKS.items()}
            values = {"row": row, "y": item.y} | masks
            self.by_thread.setdefault(item.thread, {})[item.position] = values

    def __call__(self, data: HeteroData) -> HeteroData:
        items = self.by_thread.get(data.thread_id, {})
        columns = {name: {i: own[name] for i, own in items.items()} for name in self.names}
        return self.level.attach(data, columns)


def _links(dataset: "DebateDataset", settings: LabelSettings) -> Labels:
    if settings.classes and tuple(settings.classes) != LINK_CLASSES:
        raise DebateGraphError(f"the classes of links are {', '.join(LINK_CLASSES)}")
    items = tuple(
        Item(data.thread_id, position, y, unit=data.thread_id)
        for data in map(with_held_out_links, dataset.with_labels(None))
        for position, y in enumerate(data[PAIR].y.tolist())
    )
    if not items:
        raise DebateGraphError("the graphs have too few relations to hold any out")
    return Labels("link", Classes(LINK_CLASSES), items)


def _of_column(dataset: "DebateDataset", column: str, level: str) -> Located:
    """Each comment's cell labels the comment, or its author. The post's labels the thread."""
    if f"column.{column}" in dataset.features.info:
        log.warning(
            f"Warning: {column!r} is the label and also an input; build without that score."
        )
    found = False
    for thread in map(graph_thread, map(dataset.stored, range(len(dataset)))):
        comments = thread.comments[:1] if level == "thread" else thread.comments
        items = [Item(thread.id, i, -1, unit=thread.id) for i in range(len(comments))]
        if level == AuthorLevel.name:
            names = people([c.author or "" for c in comments], [c.text for c in comments])
            first: dict[str, int] = {}
            items = [Item(thread.id, first.setdefault(n, i), -1, n) for i, n in enumerate(names)]
        for item, comment in zip(items, comments, strict=True):
            value = comment.column(column)
            if item.unit and not is_missing(value):
                cell = comment.column("split") if column != "split" else None
                split = None if is_missing(cell) else str(cell)
                name = item.unit if level == AuthorLevel.name else comment.id
                place = f"comment {comment.id}, column {column!r}"
                found = True
                yield item, Label(place, name, str(value), split=split)
    if not found:
        raise DebateGraphError(
            f'no {level} in the graphs has {column!r}; build with `keep=["{column}"]`'
        )


def _in_groups(located: list[tuple[Item, Label]], level: str) -> Iterator[tuple[Item, Label]]:
    """A group that any row names holds that row's whole thread."""
    groups: dict[str, str] = {}
    if level == AuthorLevel.name and any(row.group for _, row in located):
        log.warning("Warning: authors are split one by one, so the column group is not used.")
    for item, row in located if level != AuthorLevel.name else ():
        if row.group and groups.setdefault(item.thread, row.group) != row.group:
            raise DebateGraphError(
                f"{row.place}: its thread is in the group {groups[item.thread]!r} too; a group "
                "holds whole threads, so rename the column if it means something else"
            )
    for item, row in located:
        yield replace(item, unit=groups.get(item.thread) or item.unit), row


def _in_several_splits(items: Iterable[Item]) -> tuple[str, str, str] | None:
    """The first unit that is, with two of its splits."""
    splits: dict[str, str] = {}
    for item in items:
        if splits.setdefault(item.unit, item.split) != item.split:
            return item.unit, splits[item.unit], item.split
    return None


def _check_authors_apart(labels: Labels, settings: LabelSettings) -> None:
    if torn := _in_several_splits(labels):
        raise DebateGraphError(
            f"{settings.source}: {torn[0]!r} is in the splits {torn[1]} and {torn[2]}; keep each "
            "author in one, or leave out the column split"
        )


def bin_names(edges: Sequence[float]) -> list[str]:
    if not edges:
        return []
    between = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
    return [f"under {edges[0]:g}", *between, f"{edges[-1]:g} or more"]


def _binned(row: Label, edges: Sequence[float], names: Sequence[str]) -> Label:
    """The row with the name of the bin that its number lies in."""
    try:
        number = parse_number(row.value)
    except ValueError as error:
        raise DebateGraphError(f"{row.place}: {error}, which `bins` needs") from error
    return replace(row, value="" if number is None else names[bisect_right(edges, number)])
