"""One JSON record a line: Pushshift and Arctic Shift archives, or a thread a line."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from debategraph.formats.archives import read_line_blocks
from debategraph.formats.nested import decode_json, nested_rows
from debategraph.formats.prefetch import prefetched
from debategraph.formats.report import ReadReport
from debategraph.formats.rows import Row
from debategraph.formats.settings import ReadSettings


class _PushshiftRow(Row, gc=False):
    # A record that holds other records fails here, and takes the slow path.
    comments: None = None
    children: None = None
    replies: str | tuple[()] | None = None


_Id = Annotated[str, msgspec.Meta(min_length=1)]


class _Comment(_PushshiftRow, gc=False, kw_only=True):
    id: _Id
    link_id: _Id
    parent_id: _Id
    body: str
    created_utc: float


class _Submission(_PushshiftRow, gc=False, kw_only=True):
    id: _Id
    title: str
    selftext: str
    created_utc: float


_DECODERS = [msgspec.json.Decoder(kind, strict=False) for kind in (_Comment, _Submission)]


def read_ndjson(path: Path, settings: ReadSettings, report: ReadReport) -> Iterator[list[Row]]:
    """Decode only the fields that matter, a block at a time; odd lines are read one by one."""
    fast = not (settings.columns or settings.keep)
    lines_before = 0
    for block in prefetched(read_line_blocks(path)):
        rows = _pushshift_rows(block) if fast else None
        if rows is None:
            rows = []
            for number, line in enumerate(block.splitlines(), start=lines_before + 1):
                plain = _pushshift_rows(line) if fast else None
                place = f"{path}, line {number}"
                rows += _any_rows(line, place, settings, report) if plain is None else plain
        lines_before += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        yield rows


def _pushshift_rows(lines: bytes) -> list[Row] | None:
    for decoder in _DECODERS:
        with suppress(ValueError, RecursionError):
            return decoder.decode_lines(lines)  # type: ignore[return-value]
    return None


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
