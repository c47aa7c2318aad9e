"""JSON of any shape: lists, wrappers, listings, and posts with their comments inside.

Each value is an annotated thread, a record, or a wrapper that is searched for records.
"""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import read_text
from debategraph.ingestion.columns.fields import TEXTS, FlatRecord, map_columns, plain_name
from debategraph.ingestion.columns.placement import Context, Placement
from debategraph.ingestion.columns.records import RecordReader
from debategraph.ingestion.columns.values import AmbiguousError, parse_id
from debategraph.ingestion.messages import TOO_DEEP, Message
from debategraph.ingestion.readers.annotated import annotated_thread, is_annotated
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.settings import column_option
from debategraph.threads import Thread

MAX_NESTING = 7000  # levels of JSON; the Reddit API spends five on each reply
_BLANK = re.compile(r"\s*")
_DECODER = json.JSONDecoder(strict=False)


def _decode(text: str, start: int, place: str) -> tuple[Any, int]:
    """One JSON value, and where it ends."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, MAX_NESTING + 200))
    try:
        return _DECODER.raw_decode(text, start)
    except RecursionError as error:
        raise DebateGraphError(
            f"{place}: nested beyond the limit of {MAX_NESTING:,} levels; write one comment a line"
        ) from error
    finally:
        sys.setrecursionlimit(limit)


def documents(path: Path) -> Iterator[Any]:
    """The JSON values of a file, however they are spread over lines."""
    text = read_text(path)
    position = 0
    while (position := _BLANK.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, position = _decode(text, position, str(path))
        except json.JSONDecodeError as error:
            raise DebateGraphError(
                f"{path}, line {error.lineno}, column {error.colno}: not JSON ({error.msg})"
            ) from error
        yield value


def line_value(line: bytes, place: str, report: ReadReport) -> Any:
    """The JSON on a line; None for a blank line, or a broken one, which is counted."""
    try:
        if not (text := line.decode("utf-8-sig").strip("\x00 \t\r")):  # some archives pad with NUL
            return None
        value, end = _decode(text, 0, place)
        if text[end:] not in ("", ",") or value is None:
            raise json.JSONDecodeError("not one record", text, end)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        report.reject("broken_line", f"{place}: {error}")
        return None
    return value


WRAPPED_LEVELS = 8  # a wrapper is searched this deep before it is taken on trust
_STUB = {"count", "children"}  # the keys of "load more comments"
# Under such a key a post may list its whole thread, flattened, and not only the replies to itself.
_WHOLE_THREAD = re.compile(r"(comments|posts|messages)\W*$", re.IGNORECASE)
Pending = list[tuple[Any, Context]]  # values that are still to be read


def read_json(path: Path, reader: RecordReader) -> Iterator[Message | Thread]:
    for value in documents(path):
        yield from read_value(value, str(path), reader)


def read_value(value: Any, where: str, reader: RecordReader) -> Iterator[Message | Thread]:
    """Every post and comment in ``value``. A record with no parent replies to what holds it."""
    stack: Pending = [(value, Context())]
    while stack:
        value, context = stack.pop()
        try:
            if isinstance(value, list):
                stack += reversed(_entries(value, context))
            elif not isinstance(value, dict):
                reader.report.reject("broken_line", f"{where}: {value!r:.40} is not a JSON object")
            elif is_annotated(value):
                yield annotated_thread(value)
            else:
                messages, pending = _read_object(value, context, where, reader)
                yield from messages
                stack += reversed(pending)
        except ValueError as error:
            raise DebateGraphError(f"{where}: {error}") from error
        except RecursionError as error:
            raise DebateGraphError(f"{where}: {TOO_DEEP}") from error


def _entries(values: list[Any], context: Context) -> Pending:
    """Replies may be listed as bare texts, or by their ids beside their full records."""
    if context.above and any(isinstance(value, str) and " " in value for value in values):
        values = [{"text": value} if isinstance(value, str) else value for value in values]
    elif context.above:
        values = [value for value in values if not isinstance(value, str | int)]
    context = replace(context, key=None)
    return [(value, context) for value in values]


def _read_object(
    value: dict[str, Any], context: Context, where: str, reader: RecordReader
) -> tuple[list[Message], Pending]:
    if _is_by_column(value, reader):
        labels = next(iter(value.values()))
        rows = [{name: cells.get(label) for name, cells in value.items()} for label in labels]
        return [], [(rows, context)]
    record = reader.flatten(value)
    if value.get("kind") == "more" or (value.keys() >= _STUB and not record.mapping.has(*TEXTS)):
        reader.report.reject("more_stub")
        return [], []
    if reader.is_skipped(record):
        reader.report.reject("not_a_message")
        return [], []
    if posts := _posts_of_topic(record, context, reader):
        return [], posts
    fault = "no text, title or parent"
    if _is_message(record):
        try:
            messages, replies = _read_message(record, context, reader)
            return messages, replies + _held_at(record.mapping.layout.beside, value, Context())
        except ValueError as error:
            if reader.in_table or isinstance(error, AmbiguousError):
                raise
            fault = str(error)
    pending = _unwrap(value, record, context, reader)
    # Among replies, what has values of its own and replies to it is no wrapper, but a failed record.
    has_replies = record.replies.keys() & value.keys() and not value.keys() & {"after", "before"}
    has_values = any(isinstance(cell, str) for cell in value.values())
    is_failed = context.above and has_replies and has_values and not record.mapping.layout.inside
    if pending is None or is_failed:
        reader.usage.meet(record.cells)
        reader.report.reject("broken_line", f"{where}: {fault}")
    return [], pending or []


def _is_by_column(value: dict[str, Any], reader: RecordReader) -> bool:
    """Whether this is a table as pandas writes it by default: for each column, its cells by row."""
    if not all(isinstance(cells, dict) for cells in value.values()):
        return False
    mapping = map_columns(tuple(value), reader.columns)
    return mapping.has("id") and mapping.has(*TEXTS) and len(set(map(len, value.values()))) == 1


def _is_message(record: FlatRecord) -> bool:
    mapping = record.mapping
    has_lost_text = mapping.has("id") and mapping.has("parent_id", "deleted")
    return (mapping.has(*TEXTS) or has_lost_text) and not mapping.layout.inside


def _posts_of_topic(record: FlatRecord, context: Context, reader: RecordReader) -> Pending:
    """A forum's topic has a title but no text. The entry that it names, or its first, is the post."""
    values = record.values
    title = values.get("title")
    if not (title or "opener_id" in values) or record.mapping.has("text", "html", "selftext"):
        return []
    keys = [key for key in record.replies if key == "posts" or "opener_id" in values]
    posts = record.replies[keys[0]] if keys else []
    first = _first_fields(posts, reader)
    if not first or _is_board(first, title):
        return []
    entries = [_first_fields([post], reader) for post in posts]
    names = [parse_id(entry.get("id") or entry.get("thread_id")) for entry in entries]
    candidates = (values.get("thread_id"), values.get("id"), context.key, names[0])
    thread = next(filter(None, map(parse_id, candidates)), None)
    if not thread:
        return []
    for field in ("thread_id", "title", "opener_id"):
        reader.usage.take(field, record.mapping.fields.get(field, ()))
    opener = parse_id(values.get("opener_id"))
    topic = Context(Placement(None, thread), scope=reader.new_scope(), title=str(title or ""))
    return [
        (post, replace(topic, is_post=name == opener if opener else number == 0))
        for number, (post, name) in enumerate(zip(posts, names, strict=True))
    ]


def _is_board(first_post: dict[str, Any], title: Any) -> bool:
    """Whether the posts under this title are threads, and not replies."""
    return bool(first_post.get("title")) and first_post["title"] != title


def _read_message(
    record: FlatRecord, context: Context, reader: RecordReader
) -> tuple[list[Message], Pending]:
    if not context.key and record.mapping.has("title") and not record.mapping.has("id"):
        context = replace(context, key=_id_in_replies(record, reader))
    place, messages = reader.read(record, context)
    scope = context.scope
    if place.is_post and record.replies and scope is None:
        scope = messages[0].scope = reader.new_scope()
    title = messages[-1].title
    pending: Pending = []
    for key, held in record.replies.items():
        is_board = key.lower().endswith("posts") and _is_board(_first_fields(held, reader), title)
        inner = Context() if is_board else Context(place, scope=scope)
        if held and (isinstance(held, dict) or _entries(held, inner)):
            reader.usage.take("replies", [key])
            reader.usage.has_parents |= not (is_board or _WHOLE_THREAD.search(key))
            pending.append((held, inner))
    for key, held in record.lists.items():
        first = _first_fields(held, reader)
        if "text" not in first or "title" in first:
            continue
        if first.keys() & {"parent_id", "thread_id"}:
            reader.usage.take("replies", [key])
            pending.append((held, Context(place if place.is_post else None, scope=scope)))
        elif first.keys() & {"author", "created_utc"}:
            reader.report.reject("unread_key", count=len(held))
            fault = f"{key!r} was not read; {column_option('replies', key)} reads it"
            reader.usage.faults[key] = fault
    return messages, pending


def _first_fields(held: Any, reader: RecordReader) -> dict[str, Any]:
    """The fields of the first record in a list."""
    has_one = isinstance(held, list) and held and isinstance(held[0], dict)
    return reader.flatten(held[0]).values if has_one else {}


def _id_in_replies(post: FlatRecord, reader: RecordReader) -> str | None:
    """The id of a post that has none, if its comments know it."""
    for held in post.replies.values():
        first = _first_fields(held, reader)
        name = first.get("thread_id") or first.get("parent_id")
        if isinstance(name, str) and name.startswith("t3_"):
            return name
    return None


def _held_at(paths: str, value: dict[str, Any], context: Context) -> Pending:
    """The objects and lists at these dotted paths."""
    pending: Pending = []
    for path in paths.split():
        held: Any = value
        for key in path.split("."):
            held = held.get(key) if isinstance(held, dict) else None
        if isinstance(held, dict | list):
            pending.append((held, context))
    return pending


def _unwrap(
    value: dict[str, Any], record: FlatRecord, context: Context, reader: RecordReader
) -> Pending | None:
    """What a wrapper holds; None if that is nothing like a record."""
    mapping = record.mapping
    layout = mapping.layout
    usage = reader.usage
    context = replace(context, key=None)
    field = "id" if mapping.name("id") == "id" and not layout.inside else "thread_id"
    thread = record.values.get("thread_id") or record.values.get(field)
    if record.replies and context.above is None and thread and isinstance(thread, str | int):
        above = Placement(None, parse_id(thread))
        context = replace(context, above=above, scope=reader.new_scope())
        usage.take("thread_id", mapping.fields.get("thread_id") or mapping.fields["id"])
    if layout.inside:
        usage.layout = usage.layout or layout.name
        outer_keys = [path.partition(".")[0] for path in layout.inside.split()]
        usage.meet(key for key in value if key not in outer_keys)
        if layout.listing:
            context = replace(context, title=record.values.get("title"))
            usage.take("title", mapping.fields.get("title", ()))
            listed = len(record.cells.get(layout.listing) or ())
            fetched = len(record.replies.get(layout.inside) or ())
            reader.report.reject("more_stub", count=max(listed - fetched, 0))
        return _held_at(layout.inside, value, context)
    is_keyed = all(isinstance(held, dict) for held in value.values())
    parts = {
        key: held
        for key, held in value.items()
        if key in record.replies or (is_keyed and context.above) or _holds_records(held, reader)
    }
    if not parts and (value or context.above is None):
        return None
    usage.meet(key for key in record.cells if key.partition(".")[0] not in parts)
    usage.names.update(map(plain_name, parts))
    return [(held, replace(context, key=key if is_keyed else None)) for key, held in parts.items()]


def _holds_records(value: Any, reader: RecordReader, levels: int = WRAPPED_LEVELS) -> bool:
    if isinstance(value, list):
        return any(isinstance(held, dict | list) for held in value)
    if not isinstance(value, dict):
        return False
    record = reader.flatten(value)
    if _is_message(record) or record.replies or not levels:
        return True
    return any(_holds_records(held, reader, levels - 1) for held in value.values())
