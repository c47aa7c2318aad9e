"""JSON that holds other records: listings, wrappers, and posts with their comments inside."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.ingestion.fields import TEXTS, match_fields, plain_name
from debategraph.ingestion.places import Place
from debategraph.ingestion.readers.annotated import annotated_rows, is_annotated
from debategraph.ingestion.readers.documents import documents
from debategraph.ingestion.readers.flat import Flat
from debategraph.ingestion.records import RecordReader
from debategraph.ingestion.rows import TOO_DEEP, Row, mend_surrogates
from debategraph.ingestion.times import ShortYearError
from debategraph.ingestion.values import parse_id

WRAPPED_LEVELS = 8  # a wrapper is searched this deep before it is taken on trust
_STUB = {"count", "children"}  # the keys of "load more comments"
# Under such a key a post may list its whole thread, flattened, and not only the replies to itself.
_WHOLE_THREAD = re.compile(r"(comments|posts|messages)\W*$", re.IGNORECASE)


@dataclass(slots=True)
class _Item:
    """A value to read, and what its position says about it."""

    value: Any
    above: Place | None = None
    scope: int | None = None
    title: str | None = None  # of the thread, where that stands apart from its post
    key: str | None = None  # in an object that is keyed by ids

    def inner(self, value: Any, key: str | None = None) -> "_Item":
        return _Item(value, self.above, self.scope, self.title, key)


def read_documents(path: Path, records: RecordReader) -> Iterator[Row]:
    return (row for value in documents(path) for row in nested_rows(value, str(path), records))


def nested_rows(value: Any, where: str, records: RecordReader) -> Iterator[Row]:
    """Every post and comment in ``value``. One that names no parent or thread takes them from its place."""
    stack = [_Item(value)]
    while stack:
        item = stack.pop()
        try:
            rows, inner = _read(item, where, records)
        except ValueError as error:
            raise DebateGraphError(f"{where}: {error}") from error
        except RecursionError as error:
            raise DebateGraphError(f"{where}: {TOO_DEEP}") from error
        yield from rows
        stack += reversed(inner)


def _read(item: _Item, where: str, records: RecordReader) -> tuple[list[Row], list[_Item]]:
    """The rows of an item, and the items inside it."""
    value = item.value
    if isinstance(value, list):
        return [], _listed(item)
    if not isinstance(value, dict):
        records.report.reject("broken_line", f"{where}: {value!r:.40} is not a JSON object")
        return [], []
    if is_annotated(value):
        records.scopes += 1
        rows = list(annotated_rows(value, records.scopes))
        records.report.repaired["lone_surrogate"] += sum(map(mend_surrogates, rows))
        return rows, []
    if _is_by_column(value, records):
        labels = next(iter(value.values()))
        return [], [item.inner({k: cells.get(n) for k, cells in value.items()}) for n in labels]
    flat, fault = records.flatten(value), "no text, title or parent"
    if value.get("kind") == "more" or (value.keys() >= _STUB and not flat.match.has(*TEXTS)):
        records.report.reject("more_stub")
        return [], []
    if _is_record(flat):
        try:
            return _record(item, flat, records)
        except ValueError as error:
            if records.in_table or isinstance(error, ShortYearError):
                raise
            fault = str(error)
    inner = _unwrapped(item, flat, records)
    if inner is None or _is_failed_record(item, flat):
        records.usage.meet(flat.cells)
        records.report.reject("broken_line", f"{where}: {fault}")
    return [], inner or []


def _is_by_column(value: dict[str, Any], records: RecordReader) -> bool:
    """Whether this is a table as pandas writes it by default: for each column, its cells by row."""
    if not all(isinstance(cells, dict) for cells in value.values()):
        return False
    match = match_fields(tuple(value), records.settings.columns)
    return match.has("id") and match.has(*TEXTS) and len(set(map(len, value.values()))) == 1


def _listed(item: _Item) -> list[_Item]:
    """Replies may be listed as bare texts, or by their ids beside their full records."""
    if item.above is None:
        return [item.inner(value) for value in item.value]
    are_texts = any(isinstance(value, str) and " " in value for value in item.value)
    return [
        item.inner({"text": value} if isinstance(value, str) else value)
        for value in item.value
        if are_texts or not isinstance(value, str | int)
    ]


def _is_record(flat: Flat) -> bool:
    match = flat.match
    says_something = match.has(*TEXTS) or (match.has("id") and match.has("parent_id", "deleted"))
    return says_something and not match.layout.inside


def _record(item: _Item, flat: Flat, records: RecordReader) -> tuple[list[Row], list[_Item]]:
    place, rows = records.read(flat, item.above, item.key or _named_by_replies(flat, records))
    if place.is_post:
        rows[-1].title = rows[-1].title or item.title
        item = _in_new_scope(item, records) if flat.replies and item.scope is None else item
    for row in rows:
        row.scope = item.scope
    inner = []
    for key, held in flat.replies.items():
        title = _first(held, records).get("title") if key.lower().endswith("posts") else None
        is_board = title and title != rows[-1].title  # its posts are threads, not replies
        found = _Item(held) if is_board else _Item(held, place, item.scope)
        if held and (isinstance(held, dict) or _listed(found)):
            records.usage.take("replies", [key])
            if not is_board and not _WHOLE_THREAD.search(key):
                records.usage.has_parents = True
            inner.append(found)
        elif held:
            records.usage.meet([key])
    for key, held in flat.lists.items():
        first = _first(held, records)
        if "text" not in first or "title" in first:
            continue
        if first.keys() & {"parent_id", "thread_id"}:
            records.usage.take("replies", [key])
            inner.append(_Item(held, place if place.is_post else None, item.scope))
        elif first.keys() & {"author", "created_utc"}:
            records.report.reject("unread_key", count=len(held))
            records.usage.faults[key] = f"{key!r} was not read; --column replies={key} reads it"
    return rows, inner


def _first(held: Any, records: RecordReader) -> dict[str, Any]:
    """The fields of the first record in a list."""
    has_one = isinstance(held, list) and held and isinstance(held[0], dict)
    return records.flatten(held[0]).values() if has_one else {}


def _named_by_replies(flat: Flat, records: RecordReader) -> str | None:
    """The id of a post that has none, if its comments know it."""
    if flat.match.has("id") or not flat.match.has("title"):
        return None
    firsts = (_first(held, records) for held in flat.replies.values())
    names = (first.get("thread_id") or first.get("parent_id") for first in firsts)
    return next((n for n in names if isinstance(n, str) and n.startswith("t3_")), None)


def _in_new_scope(item: _Item, records: RecordReader) -> _Item:
    records.scopes += 1
    return replace(item, scope=records.scopes)


def _unwrapped(item: _Item, flat: Flat, records: RecordReader) -> list[_Item] | None:
    """What a wrapper holds; None if that is nothing like a record."""
    layout, value = flat.match.layout, flat.values()
    name = value.get("thread_id") or (flat.match.name("id") == "id" and value["id"])
    if flat.replies and item.above is None and name and isinstance(name, str | int):
        item = _in_new_scope(replace(item, above=Place(None, parse_id(name))), records)
        records.usage.take(
            "thread_id", flat.match.fields.get("thread_id") or flat.match.fields["id"]
        )
    if layout.inside:
        held = item.value.get(layout.inside, flat.replies.get(layout.inside))
        records.usage.layout = records.usage.layout or layout.name
        records.usage.meet(key for key in item.value if key != layout.inside.partition(".")[0])
        if layout.listing:
            item = replace(item, title=value.get("title"))
            records.usage.take("title", flat.match.fields.get("title", ()))
            unfetched = len(flat.cells.get(layout.listing) or ()) - len(held or ())
            records.report.reject("more_stub", count=max(unfetched, 0))
        return [item.inner(held)]
    is_keyed = all(isinstance(held, dict) for held in item.value.values())
    parts = {
        key: held
        for key, held in item.value.items()
        if key in flat.replies or (is_keyed and item.above) or _holds_records(held, records)
    }
    if not parts and (item.value or item.above is None):
        return None
    records.usage.meet(key for key in flat.cells if key.partition(".")[0] not in parts)
    records.usage.names.update(map(plain_name, parts))
    return [item.inner(held, key if is_keyed else None) for key, held in parts.items()]


def _holds_records(value: Any, records: RecordReader, levels: int = WRAPPED_LEVELS) -> bool:
    if isinstance(value, list):
        return any(isinstance(held, dict | list) for held in value)
    if not isinstance(value, dict):
        return False
    flat = records.flatten(value)
    return bool(_is_record(flat) or flat.replies or not levels) or any(
        _holds_records(held, records, levels - 1) for held in value.values()
    )


def _is_failed_record(item: _Item, flat: Flat) -> bool:
    """Among replies, what has values of its own and replies to it is no wrapper."""
    is_listing = item.value.keys() & {"after", "before"}
    own = item.above is not None and flat.replies.keys() & item.value.keys() and not is_listing
    return bool(own and any(isinstance(cell, str) for cell in item.value.values()))
