"""One JSON record a line: Pushshift and Arctic Shift archives, or a thread a line.

Blocks of plain Pushshift lines are decoded straight into messages, which is many times faster
than reading each record in full. Any other line goes to ``nested_json``.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from debategraph.ingestion.archives import prefetched, read_line_blocks
from debategraph.ingestion.columns.fields import ColumnMapping
from debategraph.ingestion.columns.records import RecordReader
from debategraph.ingestion.messages import MAX_VALUE_NESTING, Message
from debategraph.ingestion.readers.nested_json import line_value, read_value
from debategraph.threads import Thread

_Id = Annotated[str, msgspec.Meta(min_length=1)]
_OPTIONAL_FIELDS = ("author", "score", "subreddit")


class _Pushshift(Message, gc=False):
    # A record that holds other records fails to decode here.
    comments: None = None
    children: None = None
    replies: str | tuple[()] | None = None


class _Comment(_Pushshift, gc=False, kw_only=True):
    id: _Id
    link_id: _Id
    parent_id: _Id
    body: str
    created_utc: float


class _Submission(_Pushshift, gc=False, kw_only=True):
    id: _Id
    title: str
    selftext: str
    created_utc: float
    parent_id: None = None
    is_post: bool = msgspec.field(default=True, name="debategraph.is_post")


_DECODERS = [msgspec.json.Decoder(kind, strict=False) for kind in (_Comment, _Submission)]


def read_ndjson(path: Path, reader: RecordReader) -> Iterator[Message | Thread | list[Message]]:
    """The first comment and the first post are read both ways, to see that the fast one agrees."""
    keep = tuple(dict.fromkeys(reader.settings.keep))
    may_be_fast = not reader.columns and all(re.fullmatch(r"[a-z]\w*", name) for name in keep)
    trusted: dict[type, bool] = {}  # for comments and for posts, whether the two ways agreed
    lines_before = 0
    blocks = prefetched(read_line_blocks(path))
    first_line, line_end, rest = next(blocks).partition(b"\n")
    for block in chain([first_line + line_end, rest], blocks):
        fast = _decode_pushshift(block, keep) if any(trusted.values()) else None
        if fast and trusted.get(type(fast[0])):
            yield fast
            lines_before += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            continue
        for number, line in enumerate(block.splitlines(), start=lines_before + 1):
            fast = _decode_pushshift(line, keep) if may_be_fast else None
            if fast and trusted.get(type(fast[0])):
                yield fast
                continue
            where = f"{path}, line {number}"
            value = line_value(line, where, reader.report)
            full = [] if value is None else list(read_value(value, where, reader))
            if fast and type(fast[0]) not in trusted:
                is_plain = _has_pushshift_keys(reader.flatten(value).mapping)
                trusted[type(fast[0])] = is_plain and _agree(fast[0], full, keep)
            yield from full
        lines_before += block.count(b"\n")


def _has_pushshift_keys(mapping: ColumnMapping) -> bool:
    """Whether no other key holds a field. Values cannot show that, since the first may be empty."""
    if mapping.has("address") and not mapping.has("subreddit"):
        return False  # the address names it
    return all(mapping.fields.get(field, (field,))[0] == field for field in _OPTIONAL_FIELDS)


def _agree(fast: Message, full: list[Any], keep: tuple[str, ...]) -> bool:
    """Whether the fast way found all that the full reading did, and every column to keep."""
    kept = json.loads(fast.extra or "{}")
    if len(full) != 1 or len(kept) != len(keep) or kept != json.loads(full[0].extra or "{}"):
        return False
    return all(getattr(fast, n) == getattr(full[0], n) for n in (*_OPTIONAL_FIELDS, "is_post"))


def _decode_pushshift(lines: bytes, keep: tuple[str, ...]) -> list[Message] | None:
    """None unless the lines are all plain comments, or all plain submissions."""
    for decoder in _DECODERS:
        with suppress(ValueError, RecursionError):
            messages: list[Message] = decoder.decode_lines(lines)  # type: ignore[assignment]
            if any(m.parent_id and m.parent_id.removeprefix("t3_") == m.id for m in messages):
                return None  # it may be a post
            if keep:
                for message, kept in zip(messages, _keeper(keep).decode_lines(lines), strict=True):
                    message.extra = msgspec.json.encode(kept).decode()
                    if message.extra.count("[") + message.extra.count("{") > MAX_VALUE_NESTING:
                        return None  # the full reading measures how deep it is
            return messages
    return None


@lru_cache(maxsize=4)
def _keeper(keep: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    fields = [(name, Any, msgspec.UNSET) for name in keep]
    return msgspec.json.Decoder(msgspec.defstruct("Kept", fields))
