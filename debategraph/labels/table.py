"""The one table of labels: each labelled item with its class and its split."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from debategraph.errors import DebateGraphError, unknown
from debategraph.labels.classes import Classes
from debategraph.labels.files import Label


def split_by_hash(names: Sequence[str], shares: Sequence[float], seed: int = 0) -> list[list[int]]:
    """Positions in ``names`` for each share of the distinct names. Equal names stay together."""
    if min(shares, default=-1) < 0 or abs(sum(shares) - 1) > 1e-6:
        raise DebateGraphError(f"the shares of a split must add up to 1, not {list(shares)}")
    order = sorted(set(names), key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())
    cuts = [0, *(round(total * len(order)) for total in accumulate(shares))]
    parts = [set(order[start:end]) for start, end in pairwise(cuts)]
    return [[i for i, name in enumerate(names) if name in part] for part in parts]


SPLITS = ("train", "validation", "test")
USUAL_SHARES = (0.7, 0.1, 0.2)  # of the splits, where the labels name none
_SPELLINGS = {"training": "train", "testing": "test"}
_SPELLINGS |= dict.fromkeys(("dev", "val", "valid"), "validation")


@dataclass(frozen=True, slots=True)
class Item:
    """Something that has a label.

    Attributes:
        thread: The id of its thread. In a table of texts, each row is a thread of its own.
        position: Its place among the thread's comments, ADUs, relations or held-out links. A thread
            lies at 0, and an author at their first comment.
        y: The number of its class.
        unit: What must stay within one split: its thread, its group of threads, or its author.
        split: One of ``SPLITS``, or empty.
    """

    thread: str
    position: int
    y: int
    unit: str
    split: str = ""

    @property
    def key(self) -> tuple[str, int]:
        return self.thread, self.position


@dataclass(frozen=True)
class Labels:
    """Labelled items of one ``level``, such as comments or authors.

    Attributes:
        shared_threads: The threads whose labels are in several splits. A selection keeps those of
            the whole table.
        folders, sizes: Of the graphs that the positions are in, and of each of their threads.
    """

    level: str
    classes: Classes
    items: tuple[Item, ...] = ()
    shared_threads: frozenset[str] = frozenset()
    folders: frozenset[Path] = field(default=frozenset(), compare=False, repr=False)
    sizes: Mapping[str, int] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, level: str, classes: Classes, rows: Iterable[tuple[Item, Label]]) -> "Labels":
        """From located items, each with the row of the file that gives its class and its split.

        A row with no label is left out. One with no split takes that of its thread's other rows.
        """
        labelled = [
            (replace(item, y=y, split=_split_name(row)), row)
            for item, row in rows
            if (y := classes.index(row.value, row.place)) >= 0
        ]
        named = _splits_by_thread(item for item, _ in labelled)
        items: dict[tuple[str, int], Item] = {}
        for item, row in labelled:
            if named and not item.split:
                if len(named[item.thread]) != 1:
                    raise DebateGraphError(
                        f"{row.place}: the labels here name no split, but others do"
                    )
                item = replace(item, split=min(named[item.thread]))
            first = items.setdefault(item.key, item)
            if first.y != item.y:
                raise DebateGraphError(f"{row.place}: {row.id!r} already has another label")
            if first.split != item.split:
                raise DebateGraphError(f"{row.place}: this label is in the split {first.split} too")
        return cls(level, classes)._whole(items.values())

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Item]:
        return iter(self.items)

    @property
    def y(self) -> np.ndarray:
        """``[items]``, the number of each one's class."""
        return np.array([item.y for item in self], np.int64)

    @property
    def has_splits(self) -> bool:
        return any(item.split for item in self)

    @cached_property
    def by_thread(self) -> dict[str, dict[int, int]]:
        """For each thread that has labels, the class at each labelled position."""
        classes: dict[str, dict[int, int]] = {}
        for item in self:
            classes.setdefault(item.thread, {})[item.position] = item.y
        return classes

    def where(self, keep: Callable[[Item], object]) -> "Labels":
        """The items of which ``keep`` is true."""
        return replace(self, items=tuple(filter(keep, self)))

    def only(self, threads: Iterable[str]) -> "Labels":
        """The items of the threads with these ids."""
        kept = set(threads)
        return self.where(lambda item: item.thread in kept)

    def in_split(self, *names: str) -> "Labels":
        """The items of these splits."""
        return self.where(lambda item: item.split in names)

    def without(self, others: "Labels") -> "Labels":
        """The items that are not among ``others``."""
        return self.where(lambda item: item.position not in others.by_thread.get(item.thread, ()))

    def split(self, shares: Sequence[float] = USUAL_SHARES) -> "Labels":
        """Give every item a split, by a hash of its unit. The ``shares`` are those of ``SPLITS``."""
        parts = split_by_hash([item.unit for item in self], shares)
        names = {i: name for name, part in zip(SPLITS, parts, strict=False) for i in part}
        return self._whole(replace(item, split=names[i]) for i, item in enumerate(self))

    def for_training(self, share: float, validating: Collection[str] = ()) -> "Labels":
        """Leave out the test split, and put every other item in ``train`` or ``validation``.

        Args:
            share: The share of the units that validate, if neither the labels nor ``validating`` say.
            validating: Threads whose units validate, beside the labels of the validation split.
        """
        learnable = self.where(lambda item: item.split != "test")
        if not validating and not learnable.in_split("validation"):
            drawn = learnable.split((1 - share, share))
            if drawn.in_split("train"):
                return drawn
        units = {item.unit for item in learnable if item.thread in validating}
        return self._whole(
            replace(item, split="validation" if item.unit in units else item.split or "train")
            for item in learnable
        )

    def _whole(self, items: Iterable[Item]) -> "Labels":
        """A table of its own, and not a selection from this one."""
        items = tuple(items)
        shared = (thread for thread, names in _splits_by_thread(items).items() if len(names) > 1)
        return replace(self, items=items, shared_threads=frozenset(shared))


def text_labels(
    rows: Sequence[Label], classes: Classes, validating_from: int | None = None
) -> Labels:
    """The labels of a table of texts. An item's position is that of its row in ``rows``.

    The rows from ``validating_from`` on are a second table, which validates unless it says ``test``.
    """
    located = [(Item(str(i), i, -1, unit=row.texts[0]), row) for i, row in enumerate(rows)]
    first = Labels.of("text", classes, located[:validating_from])
    second = Labels.of("text", classes, located[len(rows[:validating_from]) :])
    if not second:
        return first
    training = [replace(item, split=item.split or "train") for item in first]
    held_out = [i if i.split == "test" else replace(i, split="validation") for i in second]
    return replace(first, items=(*training, *held_out))


def _splits_by_thread(items: Iterable[Item]) -> dict[str, set[str]]:
    names = defaultdict(set)
    for item in items:
        if item.split:
            names[item.thread].add(item.split)
    return names


def _split_name(row: Label) -> str:
    """One of ``SPLITS``, or an empty string for an empty cell."""
    name = (row.split or "").strip().lower()
    name = _SPELLINGS.get(name, name)
    if name and name not in SPLITS:
        raise DebateGraphError(f"{row.place}: {unknown('split', name, SPLITS)}")
    return name
