"""The replies that an audit is about, their groups, and the draw of those to label.

Every item has a random key that depends on nothing else. The items with the lowest keys of a
stratum are a simple random sample of it, whatever has joined the population since they were drawn.
Strata are numbered from 0, and a set of items is a mask.
"""

import hashlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from debategraph.data.store import GraphStore, Node, NodeFinder
from debategraph.errors import DebateGraphError, unknown
from debategraph.ingestion.columns.fields import column_named
from debategraph.ingestion.columns.values import is_missing, parse_number
from debategraph.labels.files import Label
from debategraph.scores import Array
from debategraph.seen import NothingToScoreError, ThreadFingerprints
from debategraph.studies.analysis import each_thread
from debategraph.studies.audit.sheets import Item
from debategraph.studies.replies import title
from debategraph.threads import STANCES, Comment, Thread


def ranks(keys: Array, strata: Array) -> Array:
    """Each item's place in its stratum, from 0 for the lowest key."""
    order = np.lexsort((keys, strata))
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(strata[order], strata[order])
    return places


def overdue(keys: Array, strata: Array, drawn: Array) -> Array:
    """The items that would be among the ``drawn``, had they been there at the time."""
    highest = np.full(strata.max() + 1, -np.inf)
    np.maximum.at(highest, strata[drawn], keys[drawn])
    return ~drawn & (keys < highest[strata])


def draw_order(keys: Array, strata: Array, drawn: Array) -> Array:
    """The positions of the other items: the overdue first, and the strata taking turns."""
    order = np.lexsort((keys, ranks(keys, strata), ~overdue(keys, strata, drawn)))
    return order[~drawn[order]]


def before_gaps(keys: Array, strata: Array, gaps: Array) -> Array:
    """The items whose keys are below those of all the ``gaps`` in their stratum."""
    lowest = np.full(strata.max() + 1, np.inf)
    np.minimum.at(lowest, strata[gaps], keys[gaps])
    return keys < lowest[strata]


def sample_weights(strata: Array, rows: Array) -> Array:
    """How many items each of the sample's ``rows`` stands for."""
    return np.bincount(strata)[strata[rows]] / np.bincount(strata[rows])[strata[rows]]


def larger_samples(strata: Array, rows: Array) -> Iterator[tuple[int, Array]]:
    """From this sample to a census: how many more items are drawn, and the ``rows``' weights then."""
    sizes = np.bincount(strata)
    counts = np.bincount(strata[rows], minlength=len(sizes))
    for level in np.unique([0, *np.geomspace(1, sizes.max(), 200).round().astype(int)]):
        planned = np.clip(level, counts, sizes)
        yield int((planned - counts).sum()), sizes[strata[rows]] / planned[strata[rows]]


MOST_GROUPS = 200
NO_VALUE = "(none)"
_TIME_UNITS = {"month": "M", "year": "Y"}
_BUILT_IN = ("subreddit", *_TIME_UNITS, "depth", "score")
_DEPTH_EDGES = "2,3"


class Grouping:
    """Takes replies one at a time, and then gives each its group.

    ``by`` is a name, which edges may follow, each the start of a group: ``month:2020-03`` makes
    two groups, and ``score:1,10`` three.
    """

    def __init__(self, by: str) -> None:
        self.by = by
        name, _, edges = (part.strip() for part in by.partition(":"))
        self.name = column_named(name, _BUILT_IN) or name
        if self.name == "depth":
            edges = edges or _DEPTH_EDGES
        self._edges = sorted(self._ordered(edge.strip()) for edge in edges.split(",") if edges)
        self._values: list[Any] = []
        self._values_of_posts: list[Any] = []
        self._columns = set(_BUILT_IN)

    def add(self, thread: Thread, reply: Comment) -> None:
        post = thread.comments[0]
        self._columns.update(reply.extra, post.extra)
        self._values.append(self._value(thread, reply))
        self._values_of_posts.append(None if self.name in _BUILT_IN else self._value(thread, post))

    def groups(self) -> tuple[list[str], Array]:
        """The groups' names in their order, and each reply's number among them.

        A column that only posts have, such as their flair, holds for their replies.
        """
        if not column_named(self.name, list(self._columns)):
            choices = unknown("grouping", self.name, sorted(self._columns))
            raise DebateGraphError(f"{choices}. For another column of the dump, build with `keep`")
        values = self._values_of_posts if all(map(is_missing, self._values)) else self._values
        cells = [None if is_missing(value) else _text(value) for value in values]
        members = defaultdict(list)
        for cell in sorted({cell for cell in cells if cell is not None}, key=_natural_order):
            key = bisect_right(self._edges, self._ordered(cell)) if self._edges else cell.casefold()
            members[key].append(cell)
        if not members:
            raise DebateGraphError(f"by {self.by}: no reply in the graphs has a {self.name}")
        if len(members) > MOST_GROUPS:
            raise DebateGraphError(
                f"by {self.by}: {len(members):,} groups are too many to compare; build fewer, or cut "
                "them at edges, as in month:2020-03 or score:1,10"
            )
        names = [
            f"{group[0]} to {group[-1]}" if self._edges and len(group) > 1 else group[0]
            for group in members.values()
        ]
        number = {cell: n for n, group in enumerate(members.values()) for cell in group}
        numbers = np.array([number.get(cell, len(names)) for cell in cells])  # type: ignore[arg-type]
        return [*names, NO_VALUE] if None in cells else names, numbers

    def _value(self, thread: Thread, comment: Comment) -> Any:
        if self.name == "subreddit":
            return thread.subreddit
        if self.name in _TIME_UNITS and comment.created_utc is not None:
            time = np.datetime64(int(comment.created_utc), "s")
            return str(np.datetime64(time, _TIME_UNITS[self.name]))  # type: ignore[call-overload]
        return comment.column(column_named(self.name, list(comment.extra)) or self.name)

    def _ordered(self, text: str) -> Any:
        """An edge, or a value that is to be compared with edges."""
        is_time = self.name in _TIME_UNITS
        try:
            if is_time:
                value = np.datetime64(text, _TIME_UNITS[self.name])  # type: ignore[call-overload]
                if str(value) == text:
                    return value
            elif (number := parse_number(text)) is not None:
                return number
        except ValueError:
            pass
        example = "a month like 2020-03" if self.name == "month" else "a number"
        raise DebateGraphError(
            f"by {self.by}: edges cut ordered values, and {text!r} is not {example}"
        )


def _text(value: Any) -> str:
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if is_whole else value).strip()


def _natural_order(text: str) -> tuple[float, str, str]:
    """Numbers by their size, and then words."""
    try:
        number = None if text.isalpha() else parse_number(text)
    except ValueError:
        number = None
    return np.inf if number is None else number, text.casefold(), text


MOST_OVERDUE = 1000  # a top-up takes so many of them, even if fewer rows were asked for
_WITHOUT_TWO_TEXTS = ("no_text", "parent_unknown", "parent_has_no_text")


class Population:
    """The replies that have a stance, and whose label the miner did not learn.

    The other replies of a thread that it learned from stay, since the audit is of this very corpus.

    Attributes:
        rows: each reply's row in the arrays.
        threads, stances, probabilities: its thread's number, and the model's answer.
        keys: its random number, which depends on its ids and the ``seed`` alone.
        seen: the replies that are left out since the miner learned their label.
        answering: how many replies have a text and answer one, with a stance or without.
    """

    def __init__(self, graphs: GraphStore, seed: int, groupings: Iterable[str | None]) -> None:
        self.graphs = graphs
        self.record = graphs.miner_record()
        self.rows: dict[Node, int] = {}
        self.seen = set[Node]()
        self.answering = 0
        self._titles: list[str] = []
        self._groupings = {by: Grouping(by) for by in groupings if by}
        self._places: list[tuple[int, int]] = []  # of each reply and its parent in their thread
        threads, keys, stances, probabilities = [], [], [], []
        for number, (_, analysis) in enumerate(each_thread(graphs, "Reading replies")):
            thread, no_stance = analysis.thread, analysis.no_stance
            learned = self.record.learned(ThreadFingerprints(thread))
            self._titles.append(title(thread))
            self.answering += len(thread.comments) - 1
            self.answering -= sum(reason in _WITHOUT_TWO_TEXTS for reason in no_stance.values())
            for reply in analysis.replies:
                if learned[reply.index]:
                    self.seen.add((thread.id, reply.index))
                    continue
                comment = thread.comments[reply.index]
                self.rows[thread.id, reply.index] = len(self.rows)
                self._places.append((reply.index, reply.parent))
                threads.append(number)
                keys.append(_random_key(f"{seed}:{thread.id}:{comment.id}"))
                stances.append(STANCES.index(reply.stance))
                probabilities.append(reply.probabilities)
                for grouping in self._groupings.values():
                    grouping.add(thread, comment)
        if self.seen and not self.rows:
            raise NothingToScoreError(
                "nothing to audit: the miner was trained or tuned on every reply in the graphs"
            )
        if not self.rows:
            raise DebateGraphError("nothing to audit: the graphs hold no reply to a text")
        self.threads, self.keys = np.array(threads), np.array(keys)
        self.stances, self.probabilities = np.array(stances), np.array(probabilities)

    def __len__(self) -> int:
        return len(self.rows)

    def groups(self, by: str | None) -> tuple[list[str], Array]:
        """The groups' names, and each reply's number among them. Without ``by`` there is one."""
        return self._groupings[by].groups() if by else (["all"], np.zeros(len(self), int))

    def mask(self, labels: Sequence[Label]) -> Array:
        """True for the replies that these rows of a sheet name. Other rows are passed over."""
        find = NodeFinder(self.graphs, "comment", [label.id for label in labels])
        mask = np.zeros(len(self), bool)
        for label in labels:
            with suppress(DebateGraphError, KeyError):
                mask[self.rows[find(label.id, label.place, label.thread)]] = True
        return mask

    def notes(self) -> list[str]:
        notes = self.record.notes(len(self.seen), len(self) + len(self.seen), "replies", "miner")
        if self.seen:
            notes[0] += f"; the accuracy and the shares cover the other {len(self):,}"
        return notes

    def draw(self, size: int, strata: Array, drawn: Array) -> tuple[list[Item], int]:
        """The next replies to label, and how many are overdue: they came after the earlier draw.

        Any first rows of a draw are a stratified sample too.
        """
        late = int(overdue(self.keys, strata, drawn).sum())
        size = max(size, min(late, MOST_OVERDUE))
        return self.items(draw_order(self.keys, strata, drawn)[:size]), late

    def items(self, rows: Array) -> list[Item]:
        """The replies in these rows, with their texts."""
        items = {}
        thread_ids = self.graphs.thread_ids
        for thread in np.unique(self.threads[rows]):
            text = self.graphs.text(thread)
            for row in rows[self.threads[rows] == thread]:
                reply, parent = self._places[row]
                items[row] = Item(
                    thread_id=thread_ids[thread],
                    id=text["comment/id"][reply],
                    title=self._titles[thread],
                    parent=text["comment/text"][parent],
                    reply=text["comment/text"][reply],
                )
        return [items[row] for row in rows]


def _random_key(name: str) -> float:
    """A number between 0 and 1 that depends on the name alone."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) / 2**64
