"""One JSON record a line: Pushshift and Arctic Shift archives, or a thread a line."""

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

from debategraph.ingestion.archives import read_line_blocks
from debategraph.ingestion.prefetch import prefetched
from debategraph.ingestion.readers.documents import line_value
from debategraph.ingestion.readers.nested import nested_rows
from debategraph.ingestion.records import RecordReader
from debategraph.ingestion.rows import MAX_VALUE_NESTING, Row, in_batches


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


def read_ndjson(path: Path, records: RecordReader) -> Iterator[list[Row]]:
    """Decode only the fields that matter, a block at a time; odd lines are read one by one.

    The first comment and the first post are read in full too. That shows what the keys are, and
    whether the short way misses anything.
    """
    keep = tuple(dict.fromkeys(records.settings.keep))
    fast = not records.settings.columns and all(re.fullmatch(r"[a-z]\w*", name) for name in keep)
    trusted: dict[type, bool] = {}

    def line_by_line(block: bytes, lines_before: int) -> Iterator[Row]:
        for number, line in enumerate(block.splitlines(), start=lines_before + 1):
            if not line.strip():
                continue
            plain = _pushshift_rows(line, keep) if fast else None
            if plain and trusted.get(type(plain[0])):
                yield from plain
                continue
            where = f"{path}, line {number}"
            value = line_value(line, where, records.report)
            rows = [] if value is None else list(nested_rows(value, where, records))
            if plain:
                trusted.setdefault(type(plain[0]), _is_whole(plain, rows, keep))
            yield from rows

    lines_before = 0
    for block in _first_line_apart(prefetched(read_line_blocks(path))):
        rows = _pushshift_rows(block, keep) if any(trusted.values()) else None
        if rows and trusted.get(type(rows[0])):
            yield rows
        else:
            yield from in_batches(line_by_line(block, lines_before))
        lines_before += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def _first_line_apart(blocks: Iterator[bytes]) -> Iterator[bytes]:
    line, end, rest = next(blocks).partition(b"\n")
    return chain([line + end, rest], blocks)


def _is_whole(plain: list[Row], full: list[Row], keep: tuple[str, ...]) -> bool:
    """Whether the short way found all that the full reading did, and every column to keep."""
    short, long = (
        [(r.author, r.score, json.loads(r.extra or "{}")) for r in rows] for rows in (plain, full)
    )
    return short == long and len(short[0][2]) == len(keep)


def _pushshift_rows(lines: bytes, keep: tuple[str, ...]) -> list[Row] | None:
    for decoder in _DECODERS:
        with suppress(ValueError, RecursionError):
            rows: list[Row] = decoder.decode_lines(lines)  # type: ignore[assignment]
            for row, kept in zip(
                rows, _keeper(keep).decode_lines(lines) if keep else (), strict=False
            ):
                row.extra = msgspec.json.encode(kept).decode()
                if row.extra.count("[") + row.extra.count("{") > MAX_VALUE_NESTING:
                    return None  # the full reading measures how deep it is
            return rows
    return None


@lru_cache(maxsize=4)
def _keeper(keep: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    fields = [(name, Any, msgspec.UNSET) for name in keep]
    return msgspec.json.Decoder(msgspec.defstruct("Kept", fields))
