"""A JSON object as one level of dotted paths, so that its fields are found as a table's are."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from debategraph.ingestion.columns.fields import ColumnMapping, Columns, map_columns, plain_name
from debategraph.ingestion.columns.layouts import KEYED_LISTS
from debategraph.ingestion.columns.values import is_missing

OPENED_LEVELS = 4  # deeper objects, and lists, are opened only where the user names a path
_REPLIES = re.compile(
    r"(comments|replies|children)\W*$|(^|\.)(kids|answers|responses|posts|messages)$", re.IGNORECASE
)


@dataclass(slots=True)
class FlatRecord:
    """A record's contents by their paths.

    Attributes:
        cells: The plain values.
        replies: What stands under a key like ``comments``.
        lists: Other lists of objects, which may be further records.
        mapping: Which path holds which field.
        values: The value of each field.
    """

    cells: dict[str, Any]
    replies: dict[str, Any]
    lists: dict[str, list[Any]]
    mapping: ColumnMapping
    values: dict[str, Any]

    def is_true(self, keys: Iterable[str]) -> bool:
        return any(str(self.cells.get(key)).lower() in ("true", "1") for key in keys)


def flatten(
    record: dict[str, Any],
    columns: Columns,
    keep: tuple[str, ...],
    in_table: bool,
    partition: dict[str, str],
) -> FlatRecord:
    """Flatten ``record``, with the paths that the user names in ``columns`` and ``keep``.

    It gains those cells of its file's ``partition`` that it lacks.
    """
    cells: dict[str, Any] = {}
    replies: dict[str, Any] = {}
    lists: dict[str, list[Any]] = {}
    named, on_the_way, named_replies = _named_paths(columns, keep)

    def add(prefix: str, entries: Iterable[tuple[Any, Any]], level: int) -> None:
        for key, value in entries:
            path = f"{prefix}{key}"
            if not isinstance(value, (dict, list)):
                cells[path] = value
                continue
            name = plain_name(path)
            if name in named_replies or (name not in on_the_way and _REPLIES.search(path)):
                replies[path] = value
            elif isinstance(value, dict) and (level < OPENED_LEVELS or name in on_the_way):
                add(f"{path}.", value.items(), level + 1)
            elif path in KEYED_LISTS and value and all(isinstance(v, dict) for v in value):
                add(f"{path}.", ((v.get(KEYED_LISTS[path]), v) for v in value), level + 1)
            elif name in on_the_way:
                add(f"{path}.", enumerate(value), level + 1)
            elif isinstance(value, list) and value and isinstance(value[0], dict | list):
                lists[path] = value
            else:
                cells[path] = value
            if named and (name in named or plain_name(str(key)) in named):
                cells[path] = value

    if in_table and set(map(type, record.values())) == {str}:
        cells = record  # a row of CSV is flat already
    else:
        add("", record.items(), 0)
    spare = tuple(key for key in partition if key not in cells)
    if spare:
        cells = cells | {key: partition[key] for key in spare}
    keys = [*cells, *replies, *lists]
    if not in_table:
        keys.sort()  # so that records that only shuffle their keys share a mapping
    mapping = map_columns(tuple(keys), columns, spare)
    values = _values(cells, mapping)
    if "path" in values and _is_other_path(values, mapping, columns):
        keys.remove(mapping.fields["path"][0])
        mapping = map_columns(tuple(keys), columns, spare)
        values = _values(cells, mapping)
    for key in mapping.layout.ignored.split():
        replies.pop(key, None)
    return FlatRecord(cells, replies, lists, mapping, values)


def _values(cells: dict[str, Any], mapping: ColumnMapping) -> dict[str, Any]:
    values = dict(mapping.layout.defaults)
    for field, keys in mapping.fields.items():
        for key in keys:
            values[field] = cells.get(key)
            is_blank = values[field] in (None, "")
            if not (is_blank or (field == "thread_id" and is_missing(values[field]))):
                break
    return values


def _is_other_path(values: dict[str, Any], mapping: ColumnMapping, columns: Columns) -> bool:
    """A key that is merely called ``path`` may hold a file's. The way from the post ends in the id."""
    if "path" in mapping.layout.fields or "path" in dict(columns) or "id" not in values:
        return False
    path = str(values["path"])
    return str(values["id"]) not in (path, re.split(r"[._/]", path)[-1])


@lru_cache(maxsize=16)
def _named_paths(columns: Columns, keep: tuple[str, ...]) -> tuple[set[str], set[str], set[str]]:
    """As plain names: what the user named, what lies on the way to it, and what holds replies."""
    names = [*(name for _, name in columns), *keep]
    steps = (name[: step.start()] for name in names for step in re.finditer(r"[.\[]", name))
    replies = (name for field, name in columns if field == "replies")
    return set(map(plain_name, names)), set(map(plain_name, steps)), set(map(plain_name, replies))
