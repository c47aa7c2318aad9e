"""The row that every reader yields: one post or comment, before any repair."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec
import pyarrow as pa

MAX_VALUE_NESTING = 100
TOO_DEEP = f"a value to read or keep is nested beyond the limit of {MAX_VALUE_NESTING} levels"


class Row(msgspec.Struct, gc=False):
    """Pushshift's field names, so that its lines decode straight into rows.

    A row is a post if its id starts with ``t3_``, or if it has no parent and names no other
    thread. A row with an ``annotation`` keeps its text verbatim, since offsets point into it.
    Rows that a file holds together as one thread share a ``scope``. An ``implied`` post is known
    only from what its comments' rows repeat of it.
    """

    id: str
    link_id: str | None = None
    parent_id: str | None = None
    author: str | None = None
    body: str | None = None
    title: str | None = None
    selftext: str | None = None
    subreddit: str | None = None
    created_utc: float | None = None
    score: float | None = None
    annotation: str | None = msgspec.field(default=None, name="debategraph.annotation")
    extra: str | None = msgspec.field(default=None, name="debategraph.extra")
    scope: int | None = msgspec.field(default=None, name="debategraph.scope")
    implied: bool | None = msgspec.field(default=None, name="debategraph.implied")


_NOT_TEXT = {"created_utc": "double", "score": "double", "scope": "int64", "implied": "bool"}
ROW_SCHEMA = pa.schema((name, _NOT_TEXT.get(name, "string")) for name in Row.__struct_fields__)
_TEXTS = [name for name in Row.__struct_fields__ if name not in _NOT_TEXT]
_SURROGATE = re.compile("[\ud800-\udfff]")


def kept_json(kept: dict[str, Any]) -> str:
    """The ``extra`` of a row. Raises RecursionError for values that later stages could not follow."""
    level: list[Any] = list(kept.values())
    for _ in range(MAX_VALUE_NESTING + 1):
        nested = [
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)
        ]
        if not nested:
            return json.dumps(kept, default=str)
        level = [value for values in nested for value in values]
    raise RecursionError(TOO_DEEP)


def in_batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """If the rows end in an error, those before it are yielded first."""
    batch: list[Row] = []
    try:
        for row in rows:
            batch.append(row)
            if len(batch) == 2048:
                yield batch
                batch = []
    except ValueError:
        yield batch
        raise
    yield batch


def to_table(rows: Sequence[Row]) -> pa.Table:
    columns = [pa.array(list(map(attrgetter(f.name), rows)), f.type) for f in ROW_SCHEMA]
    return pa.Table.from_arrays(columns, schema=ROW_SCHEMA)


def mend_surrogates(row: Row) -> bool:
    """Put U+FFFD for each half of a surrogate pair, which UTF-8 cannot hold. True if any."""
    mended = False
    for name in _TEXTS:
        if (value := getattr(row, name)) and not value.isascii() and _SURROGATE.search(value):
            setattr(row, name, _SURROGATE.sub("\ufffd", value))
            mended = True
    return mended
