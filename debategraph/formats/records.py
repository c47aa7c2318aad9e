"""One record with any of the usual field names becomes a row."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from debategraph.formats.report import ReadReport
from debategraph.formats.rows import Row, mend_surrogates
from debategraph.formats.settings import ReadSettings
from debategraph.formats.values import parse_id, parse_number, parse_time

# For each field, the names that it goes by, the likeliest first.
FIELD_NAMES = {
    "id": "comment_id id utterance_id message_id reply_id",
    "thread_id": "link_id thread_id conversation_id submission_id post_id root thread",
    "parent_id": "parent_id reply_to parent parent_comment_id in_reply_to reply_to_id",
    "author": "author speaker user username author_name comment_author user_id author_id",
    "text": "body text comment_body comment_text content comment message",
    "title": "title post_title submission_title link_title",
    "selftext": "selftext post_text post_body",
    "subreddit": "subreddit forum community",
    "created_utc": "created_utc timestamp created_at created datetime date time",
    "score": "score comment_score upvotes ups votes",
}


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """``Parent ID``, ``parent-id`` and ``parentId`` are one name."""
    return re.sub(r"[\W_]", "", name).lower()


@lru_cache(maxsize=256)
def match_fields(keys: tuple[str, ...], columns: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Which of ``keys`` holds each field. The user's ``columns`` mapping comes first."""
    by_name = {plain_name(key): key for key in reversed(keys)}
    fields = {
        field: by_name[plain_name(name)] for field, name in columns if plain_name(name) in by_name
    }
    for field, names in FIELD_NAMES.items():
        found = [by_name.get(plain_name(name)) for name in names.split()]
        free = [key for key in found if key and key not in fields.values()]
        if free and field not in fields:
            fields[field] = free[0]
    spare = {name: key for name, key in by_name.items() if key not in fields.values()}
    if "id" not in fields and {"thread_id", "title"} <= fields.keys() and "parent_id" not in fields:
        fields["id"] = fields["thread_id"]  # a table of posts, keyed by post_id
    elif "id" not in fields and (fullname := spare.get("fullname") or spare.get("name")):
        fields["id"] = fullname
    elif "id" in spare and "title" in fields:
        fields.setdefault("thread_id", spare["id"])  # a post's id and title beside each comment_id
    return fields


def to_row(
    record: Mapping[str, Any], settings: ReadSettings, report: ReadReport, strict: bool = False
) -> Row:
    """Raises ValueError, with the cause, for a record that is no post or comment.

    An unreadable time or score is counted and left empty, unless ``strict`` makes it an error.
    """
    fields = match_fields(tuple(record), settings.columns)
    report.columns.update(map(plain_name, record) if settings.columns or settings.keep else ())
    value = {field: record[key] for field, key in fields.items()}
    if (name := parse_id(value.get("id"))) is None:
        raise ValueError("no id")
    if not value.keys() & {"text", "title", "selftext", "parent_id"}:
        raise ValueError("no text, title or parent")
    row = Row(name, parse_id(value.get("thread_id")), parse_id(value.get("parent_id")))
    row.author, row.body, row.title, row.selftext, row.subreddit = (
        _text(value.get(field)) for field in ("author", "text", "title", "selftext", "subreddit")
    )
    for field in ("created_utc", "score"):
        try:
            cell = value.get(field)
            number = (
                parse_number(cell) if field == "score" else parse_time(cell, settings.day_first)
            )
            setattr(row, field, number)
        except ValueError as error:
            if strict:
                raise ValueError(f"column {fields[field]!r}: {error}") from error
            report.repaired[f"unreadable_{field}"] += 1
    row.extra = kept_columns(record, settings.keep)
    report.repaired["lone_surrogate"] += mend_surrogates(row)
    return row


def kept_columns(record: Mapping[str, Any], keep: Iterable[str]) -> str | None:
    """The user's own columns, as JSON."""
    if not keep:
        return None
    values = {plain_name(key): value for key, value in record.items()}
    kept = {name: values[plain_name(name)] for name in keep if plain_name(name) in values}
    return json.dumps(kept, default=str)


def _text(value: Any) -> str | None:
    if isinstance(value, dict):  # an author or a subreddit, written as an object
        return _text(value.get("name") or value.get("display_name") or value.get("id"))
    return None if value is None or value != value else str(value)
