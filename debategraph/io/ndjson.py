"""One JSON record a line: Pushshift and Arctic Shift archives, or a thread a line."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from debategraph.io.archives import read_line_blocks
from debategraph.io.nested import decode_json, nested_rows
from debategraph.io.report import ReadReport
from debategraph.io.rows import Row
from debategraph.settings import ReadSettings


class _PushshiftRow(Row, gc=False):
    # A record that holds other records fails here, and takes the slow path.
    comments: None = None
    children: None = None
    replies: str | tuple[()] | None = None


_decoder = msgspec.json.Decoder(_PushshiftRow, strict=False)


def read_ndjson(path: Path, settings: ReadSettings, report: ReadReport) -> Iterator[list[Row]]:
    """Decode only the fields that matter, a block at a time; odd lines are read one by one."""
    fast = not (settings.columns or settings.keep)
    lines_before = 0
    for block in read_line_blocks(path):
        rows = _pushshift_rows(block) if fast else None
        if rows is None:
            rows = []
            for number, line in enumerate(block.splitlines(), start=lines_before + 1):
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


def _any_rows(line: bytes, place: str, settings: ReadSettings, report: ReadReport) -> Iterable[Row]:
    value = line_value(line, place, report)
    return () if value is None else nested_rows(value, place, settings, report)


def line_value(line: bytes, place: str, report: ReadReport) -> Any:
    """The JSON on a line; None for a blank line, or a broken one, which is counted."""
    try:
        if not (text := line.decode("utf-8-sig").strip("\x00 \t\r")):  # some archives pad with NUL
            return None
        value, end = decode_json(text, 0, place)
        if text[end:] not in ("", ",") or value is None:
            raise json.JSONDecodeError("not one record", text, end)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        report.reject("broken_line", f"{place}: {error}")
        return None
    return value
