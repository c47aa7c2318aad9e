"""A JSON object as one level of dotted paths, so that its fields are found as a table's are."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from debategraph.ingestion.fields import Match, match_fields, plain_name
from debategraph.ingestion.settings import ReadSettings

OPENED_LEVELS = 3  # deeper objects, and lists, are opened only where the user names a path
_CONTAINERS = (dict, list)
_REPLIES = re.compile(
    r"(comments|replies|children)\W*$|(^|\.)(kids|answers|responses|posts|messages)$", re.IGNORECASE
)


@dataclass(slots=True)
class Flat:
    """``cells`` are plain values; ``replies`` and ``lists`` hold what may be further records."""

    cells: dict[str, Any]
    replies: dict[str, Any]
    lists: dict[str, list[Any]]
    match: Match

    def values(self) -> dict[str, Any]:
        """The value of each field."""
        values = {}
        for field, keys in self.match.fields.items():
            for key in keys:
                values[field] = self.cells.get(key)
                if values[field] not in (None, ""):
                    break
        return values


def flatten(record: dict[str, Any], settings: ReadSettings, ordered: bool) -> Flat:
    """Unless keys are ``ordered``, as columns are, records that only shuffle them share a match."""
    cells: dict[str, Any] = {}
    replies: dict[str, Any] = {}
    lists: dict[str, list[Any]] = {}
    named, on_the_way, named_replies = _paths(settings.columns, settings.keep)

    def add(prefix: str, entries: Any, level: int) -> None:
        for key, value in entries:
            path = f"{prefix}{key}"
            if not isinstance(value, _CONTAINERS):
                cells[path] = value
                continue
            name = plain_name(path)
            if name in named_replies or (name not in on_the_way and _REPLIES.search(path)):
                replies[path] = value
            elif isinstance(value, dict) and (level < OPENED_LEVELS or name in on_the_way):
                add(f"{path}.", value.items(), level + 1)
            elif name in on_the_way:
                add(f"{path}.", enumerate(value), level + 1)
            elif isinstance(value, list) and value and isinstance(value[0], dict | list):
                lists[path] = value
            else:
                cells[path] = value
            if named and (name in named or plain_name(str(key)) in named):
                cells[path] = value

    add("", record.items(), 0)
    keys = (*cells, *replies, *lists)
    keys = keys if ordered else tuple(sorted(keys))
    flat = Flat(cells, replies, lists, match_fields(keys, settings.columns))
    if _has_another_kind_of_path(flat, settings):
        others = tuple(key for key in keys if key not in flat.match.fields["path"])
        flat.match = match_fields(others, settings.columns)
    return flat


def _has_another_kind_of_path(flat: Flat, settings: ReadSettings) -> bool:
    """A key that is merely called ``path`` may hold a file's. The way from the post ends in the id."""
    match = flat.match
    if not match.has("path") or "path" in match.layout.fields or "path" in dict(settings.columns):
        return False
    value = flat.values()
    last = re.split(r"[._/]", path := str(value["path"]))[-1]
    return match.has("id") and str(value["id"]) not in (path, last)


@lru_cache(maxsize=16)
def _paths(
    columns: tuple[tuple[str, str], ...], keep: tuple[str, ...]
) -> tuple[set[str], set[str], set[str]]:
    """As plain names: what the user named, what lies on the way to it, and what holds replies."""
    names = [*(name for _, name in columns), *keep]
    steps = (name[: step.start()] for name in names for step in re.finditer(r"[.\[]", name))
    replies = (name for field, name in columns if field == "replies")
    return set(map(plain_name, names)), set(map(plain_name, steps)), set(map(plain_name, replies))
