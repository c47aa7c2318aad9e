"""The groups that an audit compares: replies by subreddit, month, year, depth or a kept column."""

from bisect import bisect_right
from collections import defaultdict
from typing import Any

import numpy as np

from debategraph.errors import DebateGraphError, unknown
from debategraph.evaluation.scores import Array
from debategraph.ingestion.fields import column_named
from debategraph.ingestion.values import is_missing, parse_number
from debategraph.threads import Comment, Thread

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
            raise DebateGraphError(f"{choices}. Another column of the dump needs build --keep")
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
