"""One JSON record a line: Pushshift and Arctic Shift archives, and annotated threads."""

import json
from collections.abc import Iterator
from pathlib import Path

import msgspec

from debategraph.errors import DebateGraphError
from debategraph.io.annotated import annotated_rows, is_annotated
from debategraph.io.archives import read_line_blocks
from debategraph.io.records import to_row
from debategraph.io.report import ReadReport
from debategraph.io.rows import Row, mend_surrogates
from debategraph.settings import ReadSettings


class _PushshiftRow(Row, gc=False):
    comments: None = None  # a record that holds other records fails, and takes the slow path


_decoder = msgspec.json.Decoder(_PushshiftRow, strict=False)


def read_ndjson(path: Path, settings: ReadSettings, report: ReadReport) -> Iterator[list[Row]]:
    """Decode only the fields that matter, a block at a time; odd lines are read one by one."""
    fast = not (settings.columns or settings.keep)
    lines_before = 0
    for block in read_line_blocks(path):
        rows = _pushshift_rows(block) if fast else None
        if rows is None:
            rows = []
            for number, line in enumerate(block.split(b"\n"), start=lines_before + 1):
                plain = _pushshift_rows(line) if fast else None
                place = f"{path}, line {number}"
                rows += _any_rows(line, place, settings, report) if plain is None else plain
        lines_before += block.count(b"\n")
        yield rows


def _pushshift_rows(lines: bytes) -> list[Row] | None:
    try:
        rows: list[Row] = _decoder.decode_lines(lines)  # type: ignore[assignment]
    except (ValueError, RecursionError):
        return None
    usual = all(
        row.id
        and row.created_utc is not None
        and ((row.link_id and row.parent_id and row.body is not None) or row.selftext is not None)
        for row in rows
    )
    return rows if usual else None


def _any_rows(line: bytes, place: str, settings: ReadSettings, report: ReadReport) -> list[Row]:
    if not (line := line.strip(b"\x00 \t\r")):  # some archives pad with NUL between records
        return []
    try:
        record = json.loads(line.decode("utf-8-sig"), strict=False)
        if not isinstance(record, dict):
            raise ValueError("not a JSON object")
        if not is_annotated(record):
            return [to_row(record, settings, report)]
    except (ValueError, RecursionError) as error:
        report.reject("broken_line", f"{place}: {error}")
        return []
    try:
        rows = list(annotated_rows(record))
    except ValueError as error:
        raise DebateGraphError(f"{place}: {error}") from error
    report.repaired["lone_surrogate"] += sum(map(mend_surrogates, rows))
    return rows
