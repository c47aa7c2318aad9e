"""Posts and comments in a table: a file, or a pandas or Arrow table in memory."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from debategraph.errors import DebateGraphError
from debategraph.formats.records import match_fields, plain_name, to_row
from debategraph.formats.report import ReadReport
from debategraph.formats.rows import Row
from debategraph.formats.settings import ReadSettings
from debategraph.formats.tables import Record, named_records, read_table
from debategraph.threads import bare_id

NEEDS = "columns for the id and the text (name others like --column text=Message)"
_SUBSTANCE = ("text", "title", "selftext", "parent_id", "thread_id")
_POST_KEYS = ("id", "postid", "linkid", "submissionid")
_SPREADSHEET_DAYS = range(36_526, 54_789)  # 2000 to 2049, as spreadsheets count; 1970 is day 25,569
_POINT_OR_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def is_header(settings: ReadSettings, names: list[str]) -> bool:
    fields = match_fields(tuple(names), settings.columns)
    return "id" in fields and bool(fields.keys() & {"text", "title", "selftext"})


def is_label_header(settings: ReadSettings, names: list[str]) -> bool:
    """Labels often come with the text, but not with the place of a reply."""
    fields = match_fields(tuple(names), settings.columns)
    return (
        "id" in fields
        and "label" in map(plain_name, names)
        and not fields.keys() & {"parent_id", "title"}
    )


def read_table_file(path: Path, settings: ReadSettings, report: ReadReport) -> Iterator[Row]:
    return _rows(read_table(path, partial(is_header, settings), NEEDS), settings, report)


def read_frame(table: Any, settings: ReadSettings, report: ReadReport) -> Iterator[Row]:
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
        named_records(names, rows, "the table", partial(is_header, settings), NEEDS),
        settings,
        report,
    )


def _rows(records: Iterable[Record], settings: ReadSettings, report: ReadReport) -> Iterator[Row]:
    conventions, last_thread = _Conventions(), None
    for place, record in records:
        fields = match_fields(tuple(record), settings.columns)
        if all(record[fields[name]] in (None, "") for name in _SUBSTANCE if name in fields):
            report.reject("not_a_row", f"{place}: has no text, parent or thread, like a total")
            continue
        try:
            row = to_row(record, settings, report, strict=True)
        except ValueError as error:
            raise DebateGraphError(f"{place}: {error}") from error
        if _POINT_OR_THOUSANDS.fullmatch(score := str(record.get(fields.get("score", "")))):
            report.note(f"{place}: the score {score} was read as a decimal, not as thousands")
        conventions.apply(row, fields)
        if _repeats_its_post(row, fields):
            if row.link_id != last_thread:
                post = f"t3_{bare_id(row.link_id or '')}"
                yield Row(post, title=row.title, selftext=row.selftext, subreddit=row.subreddit)
            last_thread, row.title, row.selftext = row.link_id, None, None
        yield row


@dataclass
class _Conventions:
    """How spreadsheets, pandas and databases write times and ids, as far as the table has shown it."""

    counts_days: bool | None = None
    has_id_zero: bool = False

    def apply(self, row: Row, fields: dict[str, str]) -> None:
        if row.created_utc is not None:
            if self.counts_days is None:
                self.counts_days = int(row.created_utc) in _SPREADSHEET_DAYS
            if self.counts_days:
                row.created_utc = round((row.created_utc - 25_569) * 86_400)
        if whole := re.fullmatch(r"(\d+)\.0", row.parent_id or ""):
            row.parent_id = whole[1]  # pandas writes integers so once a column has a gap
        self.has_id_zero |= row.id == "0"
        if row.parent_id == "-1" or (row.parent_id == "0" and not self.has_id_zero):
            row.parent_id = None
        of_comments = plain_name(fields.get("thread_id", "")) == "postid" and "title" not in fields
        if of_comments and row.link_id == row.id and row.id.isdecimal():
            row.id = f"t1_{row.id}"  # a database numbers its posts and its comments separately


def _repeats_its_post(row: Row, fields: dict[str, str]) -> bool:
    """Some scrapers put the post's title and text on the row of each of its comments."""
    if not (row.title and row.link_id) or bare_id(row.link_id) == bare_id(row.id):
        return False
    keyed_by_post = plain_name(fields["thread_id"]) in _POST_KEYS
    return bool(row.parent_id) or keyed_by_post or plain_name(fields["title"]) != "title"
