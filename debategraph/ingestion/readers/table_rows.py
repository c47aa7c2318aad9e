"""Posts and comments in a table: a file, or a pandas or Arrow table in memory."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from debategraph.ingestion.fields import TEXTS, match_fields, plain_name
from debategraph.ingestion.readers.nested import nested_rows
from debategraph.ingestion.records import RecordReader
from debategraph.ingestion.rows import Row
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.tables import Record, named_records, read_table

NEEDS = "columns for the id and the text (name others like --column text=Message)"
LOOK_AHEAD = 200  # rows
_SUBSTANCE = (*TEXTS, "parent_id", "thread_id", "address")


def is_header(settings: ReadSettings, names: list[str], addressed: bool = True) -> bool:
    """In a table that is ``addressed``, a column of Reddit's addresses does for the ids."""
    match = match_fields(tuple(names), settings.columns)
    of_posts = match.has("thread_id") and match.has("title") and not match.has("parent_id")
    has_ids = match.has("id", "path") or of_posts or (addressed and match.has("address"))
    return has_ids and match.has(*TEXTS)


def is_label_header(settings: ReadSettings, names: list[str]) -> bool:
    """Labels often come with the text, but not with the place of a reply."""
    match = match_fields(tuple(names), settings.columns)
    return (
        match.has("id")
        and "label" in map(plain_name, names)
        and not match.has("parent_id", "path", "title")
    )


def read_table_file(path: Path, records: RecordReader) -> Iterator[Row]:
    return _rows(read_table(path, partial(is_header, records.settings), NEEDS), records)


def read_frame(table: Any, records: RecordReader) -> Iterator[Row]:
    if hasattr(table, "iloc"):  # Arrow refuses a pandas column of mixed types
        table = (table.reset_index() if table.index.name else table).rename(columns=str)
        parts = (table.iloc[start : start + 4096] for start in range(0, len(table), 4096))
        names = list(table.columns)
        rows = (
            r
            for part in parts
            for r in part.astype(object).where(part.notna(), None).to_dict("records")
        )
    else:
        table = pa.table(table)
        names = table.column_names
        rows = (r for batch in table.to_batches(4096) for r in batch.to_pylist())
    return _rows(
        named_records(names, rows, "the table", partial(is_header, records.settings), NEEDS),
        records,
    )


def _rows(table: Iterable[Record], records: RecordReader) -> Iterator[Row]:
    first = list(islice(rest := iter(table), LOOK_AHEAD))
    records.placer.only_comments = _repeat_their_post([row for _, row in first], records.settings)
    records.look_ahead(row for _, row in first)
    for where, record in chain(first, rest):
        fields = match_fields(tuple(record), records.settings.columns).fields
        if all(record[key] in (None, "") for f in _SUBSTANCE for key in fields.get(f, ())):
            records.report.reject(
                "not_a_row", f"{where}: has no text, parent or thread, like a total"
            )
            continue
        yield from nested_rows(record, where, records)


def _repeat_their_post(rows: list[dict[str, Any]], settings: ReadSettings) -> bool:
    """Whether rows that name no thread or parent are comments all the same, under a few titles."""
    match = match_fields(tuple(rows[0] if rows else ()), settings.columns)
    of_post = match.has("title") and (match.name("title") != "title" or match.has("address"))
    if not (of_post and match.has("text", "html")) or match.has("thread_id", "parent_id", "path"):
        return False
    keys = match.fields["title"] + (
        match.fields["address"] if match.name("title") == "title" else ()
    )
    return 2 * len({tuple(str(row[key]) for key in keys) for row in rows}) <= len(rows)
