"""JSON values from a file or from one line, with the place of any fault."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import read_text
from debategraph.ingestion.report import ReadReport

MAX_NESTING = 7000  # levels of JSON; the Reddit API spends five on each reply
_BLANK = re.compile(r"\s*")
_DECODER = json.JSONDecoder(strict=False)


def _decode(text: str, start: int, place: str) -> tuple[Any, int]:
    """One JSON value, and where it ends."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, MAX_NESTING + 200))
    try:
        return _DECODER.raw_decode(text, start)
    except RecursionError as error:
        raise DebateGraphError(
            f"{place}: nested beyond the limit of {MAX_NESTING:,} levels; write one comment a line"
        ) from error
    finally:
        sys.setrecursionlimit(limit)


def documents(path: Path) -> Iterator[Any]:
    """The JSON values of a file, however they are spread over lines."""
    text = read_text(path)
    position = 0
    while (position := _BLANK.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, position = _decode(text, position, str(path))
        except json.JSONDecodeError as error:
            raise DebateGraphError(
                f"{path}, line {error.lineno}, column {error.colno}: not JSON ({error.msg})"
            ) from error
        yield value


def line_value(line: bytes, place: str, report: ReadReport) -> Any:
    """The JSON on a line; None for a blank line, or a broken one, which is counted."""
    try:
        if not (text := line.decode("utf-8-sig").strip("\x00 \t\r")):  # some archives pad with NUL
            return None
        value, end = _decode(text, 0, place)
        if text[end:] not in ("", ",") or value is None:
            raise json.JSONDecodeError("not one record", text, end)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        report.reject("broken_line", f"{place}: {error}")
        return None
    return value
