"""Posts and comments in a table: a file, or a pandas or Arrow table in memory."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from debategraph.ingestion.columns.fields import TEXTS, Columns, FlatRecord, map_columns, plain_name
from debategraph.ingestion.columns.records import RecordReader
from debategraph.ingestion.columns.values import located
from debategraph.ingestion.messages import Message
from debategraph.ingestion.readers.nested_json import read_value
from debategraph.ingestion.tables import Record, numbered_records, numbered_twins, read_sheets
from debategraph.threads import Thread

NEEDS = 'columns for the id and the text (name others like `columns={"text": "Message"}`)'
LOOK_AHEAD = 200  # rows
_SUBSTANCE = (*TEXTS, "parent_id", "thread_id", "address")


def is_dump_header(columns: Columns, names: list[str], has_addresses: bool = True) -> bool:
    """A dump needs texts, and ids or Reddit's addresses. Without parents, their thread will do."""
    mapping = map_columns(tuple(names), columns)
    if mapping.has("id", "path") or (has_addresses and mapping.has("address")):
        return mapping.has(*TEXTS)
    by_title = mapping.has("title") and mapping.name("text").startswith("comment")
    has_thread = mapping.has("thread_id") or by_title
    are_posts = mapping.name("thread_id") in ("postid", "submissionid") and not mapping.has("text")
    return mapping.has(*TEXTS) and has_thread and (are_posts or not mapping.has("parent_id"))


def is_label_header(columns: Columns, names: list[str]) -> bool:
    """Labels often come with the text, but not with the place of a reply. So does an audit sheet."""
    mapping = map_columns(tuple(names), columns)
    plain_names = set(map(plain_name, names))
    is_placed = mapping.has("parent_id", "path", "title") and "auditdraw" not in plain_names
    return "label" in plain_names and mapping.has("id", "thread_id") and not is_placed


def read_table_file(path: Path, reader: RecordReader) -> Iterator[Message | Thread]:
    is_header = partial(is_dump_header, reader.settings.columns)
    for sheet in read_sheets(path, is_header, NEEDS, twins=True):
        yield from _read_rows(sheet, reader)


def read_frame(table: Any, reader: RecordReader) -> Iterator[Message | Thread]:
    if hasattr(table, "iloc"):  # Arrow refuses a pandas column of mixed types
        table = (table.reset_index() if table.index.name else table).rename(columns=str)
        names = numbered_twins(table.columns)
        table = table.set_axis(names, axis="columns")
        parts = (table.iloc[start : start + 4096] for start in range(0, len(table), 4096))
        batches = (p.astype(object).where(p.notna(), None).to_dict("records") for p in parts)
    else:
        table = pa.table(table)
        names = numbered_twins(table.column_names)
        table = table.rename_columns(names)
        batches = (batch.to_pylist() for batch in table.to_batches(4096))
    is_header = partial(is_dump_header, reader.settings.columns)
    rows = numbered_records("the table", names, chain.from_iterable(batches), is_header, NEEDS)
    return _read_rows(rows, reader)


def _read_rows(rows: Iterable[Record], reader: RecordReader) -> Iterator[Message | Thread]:
    rows = iter(rows)
    first_rows = list(islice(rows, LOOK_AHEAD))
    if not first_rows:
        return
    reader.columns = reader.settings.columns
    with located(reader.name):
        reader.settle_join([reader.flatten(row) for _, row in first_rows])
    joined = reader.columns
    _learn_from([reader.flatten(row) for _, row in first_rows], reader)
    fields = map_columns(tuple(first_rows[0][1]), joined).fields
    fields = fields | {"thread_id": fields.get("thread_id", ())[:1]}  # a post's id may say "Total"
    substance = [key for field in _SUBSTANCE for key in fields.get(field, ())]
    for where, row in chain(first_rows, rows):
        if all(row[key] in (None, "") for key in substance):
            fault = f"{where}: has no text, parent or thread, like a total"
            reader.report.reject("not_a_row", fault)
        else:
            yield from read_value(row, where, reader)


def _learn_from(records: list[FlatRecord], reader: RecordReader) -> None:
    """Settle what the header leaves open, by the values in the first rows."""
    mapping = records[0].mapping

    def column(field: str) -> list[Any]:
        return [record.values.get(field) for record in records]

    reader.times.look_ahead(column("created_utc") + column("post_created_utc"))
    reader.scores.look_ahead(column("score") + column("post_score"))

    is_unlinked = mapping.has("text", "html") and not mapping.has("parent_id", "path")
    if is_unlinked and mapping.has("id") and _is_outline(column("id")):
        reader.columns += (("id", mapping.fields["id"][0]), ("path", mapping.fields["id"][0]))
    elif is_unlinked and mapping.name("thread_id") == "postid" and not mapping.has("id", "address"):
        is_unique = len(set(map(str, column("thread_id")))) == len(records)
        are_comments = mapping.has("title") or mapping.name("text").startswith("comment")
        if is_unique and not are_comments:
            reader.columns += (("id", mapping.fields["thread_id"][0]),)  # each row is a post

    # Rows that name no thread or parent are comments all the same, if they repeat a few titles.
    reader.placer.titles_are_the_posts = False
    if is_unlinked and mapping.has("title") and not mapping.has("thread_id"):
        keys = mapping.fields["title"]
        if mapping.name("title") == "title":
            keys = keys + mapping.fields["address"] if mapping.has("address") else ()
        posts = {tuple(str(record.cells.get(key)) for key in keys) for record in records}
        reader.placer.titles_are_the_posts = bool(keys) and 2 * len(posts) <= len(records)


def _is_outline(ids: list[Any]) -> bool:
    """Whether some ids are like 1.2 or 1_2, and most of those extend another of the ``ids``."""
    names = {str(name).strip().removesuffix(".") for name in ids}
    steps = [re.fullmatch(r"(\d+(?:[._]\d+)*)[._][1-9]\d*", name) for name in names]
    has_parent = [step[1] in names for step in steps if step]
    return 2 * sum(has_parent) > len(has_parent)
