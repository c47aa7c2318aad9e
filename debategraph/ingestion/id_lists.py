"""Lists of thread ids, as people type or save them."""

import re
from pathlib import Path

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import read_head, read_text
from debategraph.ingestion.fields import plain_name
from debategraph.ingestion.sheets import read_sheet
from debategraph.ingestion.tables import find_header
from debategraph.ingestion.values import parse_key

_COLUMNS = (
    "threadid",
    "linkid",
    "submissionid",
    "postid",
    "threadids",
    "id",
    "ids",
    "permalink",
    "url",
)
_NOT_TEXT = (b"PK\x03\x04", b"PAR1", b"\xff\xfe", b"\xfe\xff")


def read_thread_ids(path: Path) -> list[str]:
    """A table's column of ids, or a bare list with lines, commas or spaces between them."""
    if not path.is_file():
        raise DebateGraphError(f"{path}: no such file")
    head = read_head(path)
    top = head.decode(errors="replace").splitlines()
    if head.startswith(_NOT_TEXT) or find_header(top, lambda names: bool(_column(names))):
        rows = read_sheet(path, lambda names: bool(_column(names)), "a column thread_id")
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
    known = {plain_name(name): name for name in names}
    return next((known[name] for name in _COLUMNS if name in known), "")
