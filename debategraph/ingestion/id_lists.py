"""The file of ``--thread-ids``, as people type or save it."""

import re
from pathlib import Path

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import read_head, read_text
from debategraph.ingestion.fields import column_named
from debategraph.ingestion.tables import PARQUET_MAGIC, WORKBOOK_MAGIC, find_header, read_table
from debategraph.ingestion.values import parse_key

_COLUMNS = "thread_id link_id submission_id post_id thread_ids id ids permalink url"


def read_thread_ids(path: Path) -> list[str]:
    """A table's column of ids, or a bare list with lines, commas or spaces between them."""
    if not path.is_file():
        raise DebateGraphError(f"{path}: no such file")
    head = read_head(path)
    top = head.decode(errors="replace").splitlines()
    if head.startswith((PARQUET_MAGIC, *WORKBOOK_MAGIC)) or find_header(top, _is_header):
        rows = read_table(path, _is_header, "a column thread_id", strict=False)
        cells = [(place, row[_column(list(row))]) for place, row in rows]
    else:
        cells = [
            (f"{path}, line {number}", word)
            for number, line in enumerate(read_text(path).splitlines(), start=1)
            if not line.lstrip().startswith("#")
            for word in re.findall(r"\d,\d+[eE]\+\d+|[^\s,;\"'\[\]]+", line)
        ]
    ids = []
    for place, cell in cells:
        try:
            ids.append(parse_key(cell))
        except ValueError as error:
            raise DebateGraphError(f"{place}: {error}") from error
    if not any(ids):
        raise DebateGraphError(f"{path}: holds no id")
    return list(filter(None, ids))


def _column(names: list[str]) -> str:
    return next(filter(None, (column_named(name, names) for name in _COLUMNS.split())), "")


def _is_header(names: list[str]) -> bool:
    return bool(_column(names))
