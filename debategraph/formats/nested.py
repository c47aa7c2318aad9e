"""JSON that holds other records: Reddit API listings, and posts with their comments inside."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.formats.annotated import annotated_rows, is_annotated
from debategraph.formats.archives import read_text
from debategraph.formats.records import match_fields, plain_name, to_row
from debategraph.formats.report import ReadReport
from debategraph.formats.rows import Row, mend_surrogates
from debategraph.formats.settings import ReadSettings
from debategraph.threads import bare_id

MAX_NESTING = 7000  # levels of JSON; the Reddit API spends five on each reply
_CHILDREN = ("comments", "replies", "children")
_DECODER = json.JSONDecoder(strict=False)


def decode_json(text: str, start: int, place: str) -> tuple[Any, int]:
    """One JSON value, and where it ends."""
    try:
        with _room_to_nest():
            return _DECODER.raw_decode(text, start)
    except RecursionError as error:
        raise DebateGraphError(
            f"{place}: nested beyond the limit of {MAX_NESTING:,} levels; write one comment a line"
        ) from error


@contextmanager
def _room_to_nest() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, MAX_NESTING + 200))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def documents(path: Path) -> Iterator[Any]:
    """The JSON values of a file, however they are spread over lines."""
    text, position = read_text(path), 0
    while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
        try:
            value, position = decode_json(text, position, str(path))
        except json.JSONDecodeError as error:
            raise DebateGraphError(
                f"{path}, line {error.lineno}, column {error.colno}: not JSON ({error.msg})"
            ) from error
        yield value


def read_documents(path: Path, settings: ReadSettings, report: ReadReport) -> Iterator[Row]:
    return (
        row for value in documents(path) for row in nested_rows(value, str(path), settings, report)
    )


def nested_rows(
    value: Any, place: str, settings: ReadSettings, report: ReadReport
) -> Iterator[Row]:
    """Every post and comment in ``value``. One that names no parent or thread takes them from its place."""
    stack: list[tuple[Any, Row | None]] = [(value, None)]
    while stack:
        item, above = stack.pop()
        if isinstance(item, list):
            # Beside their full records, some files list the replies' bare ids too.
            stack += [(p, above) for p in reversed(item) if above is None or not _is_id(p)]
        elif not isinstance(item, dict):
            report.reject("broken_line", f"{place}: {item!r:.40} is not a JSON object")
        elif item.get("kind") == "more":
            report.reject("more_stub")
        elif is_annotated(item):
            yield from _annotated(item, place, report)
        elif "id" not in match_fields(tuple(item), settings.columns) and (parts := _inner(item)):
            beside = item.get("submission") or item.get("post")
            if isinstance(beside, dict) and "comments" in item:
                stack.append((beside | {"comments": item["comments"]}, above))
            else:
                stack.append((parts, above))
        elif row := _row(item, above, place, settings, report):
            yield row
            stack.append((_replies(item), row))
        else:
            stack.append((_replies(item), None))


def _is_id(value: Any) -> bool:
    return isinstance(value, str) and " " not in value


def _inner(wrapper: dict[str, Any]) -> list[Any]:
    return [value for value in wrapper.values() if isinstance(value, list | dict)]


def _replies(record: dict[str, Any]) -> list[Any]:
    return _inner(
        {key: value for key, value in record.items() if plain_name(key).endswith(_CHILDREN)}
    )


def _row(
    record: dict[str, Any],
    above: Row | None,
    place: str,
    settings: ReadSettings,
    report: ReadReport,
) -> Row | None:
    try:
        row = to_row(record, settings, report)
    except ValueError as error:
        report.reject("broken_line", f"{place}: {error}")
        return None
    if above is not None:
        is_post = not above.parent_id and bare_id(above.link_id or above.id) == bare_id(above.id)
        row.link_id = row.link_id or above.link_id or (above.id if is_post else None)
        row.parent_id = row.parent_id or ("t3_" if is_post else "t1_") + bare_id(above.id)
    return row


def _annotated(record: dict[str, Any], place: str, report: ReadReport) -> list[Row]:
    try:
        rows = list(annotated_rows(record))
    except ValueError as error:
        raise DebateGraphError(f"{place}: {error}") from error
    report.repaired["lone_surrogate"] += sum(map(mend_surrogates, rows))
    return rows
