"""The one reader of tables: CSV or TSV with any usual separator, Excel, or Parquet.

Dumps, label files and lists of ids all come through it. The caller says which columns it needs,
and that finds the header and the separator, also under a title or notes.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import MAX_LINE_BYTES, decode, read_head, read_line_blocks
from debategraph.ingestion.columns.layouts import MISSING_HEADERS
from debategraph.storage.spreadsheets import workbook_rows

SEPARATORS = ",\t;|"
HEADER_WITHIN = 50  # lines
WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET_MAGIC = b"PAR1"
IsHeader = Callable[[list[str]], bool]
Record = tuple[str, dict[str, Any]]  # where it stands, and its cells by column


def read_table(
    path: Path, is_header: IsHeader, needs: str, strict: bool = True
) -> Iterator[Record]:
    """The rows under the header; in a workbook, of every sheet that has one. Text stays text.

    Args:
        path: The file, whose format is told from its content.
        is_header: Says whether a line with these names is the header.
        needs: Those columns in words, for the error when there is no header.
        strict: Whether bytes that are not UTF-8 are an error. Otherwise they become U+FFFD, and
            the caller refuses it in the cells that it needs.
    """
    return chain.from_iterable(read_sheets(path, is_header, needs, strict))


def read_sheets(
    path: Path, is_header: IsHeader, needs: str, strict: bool = True, twins: bool = False
) -> list[Iterator[Record]]:
    """As :func:`read_table`, with the sheets of a workbook apart. Any other file is one sheet.

    Of two columns of one name the first counts, unless ``twins`` asks for :func:`numbered_twins`.
    """
    if not path.is_file():
        raise DebateGraphError(f"{path}: no such file")
    head = read_head(path)
    if head.startswith(PARQUET_MAGIC):
        return [_parquet(path, is_header, needs)]
    if not head.startswith(WORKBOOK_MAGIC):
        return [_delimited(path, is_header, needs, strict, twins)]
    sheets = []
    for sheet, group in groupby(workbook_rows(path), itemgetter(0)):
        rows = [(f"{path}, sheet {sheet}, row {n}", _values(cells)) for _, n, cells in group]
        for number, (_, cells) in enumerate(rows[:HEADER_WITHIN], start=1):
            if is_header(names := _names(cells)):
                sheets.append(_records(names, rows[number:], twins))
                break
    if not sheets:
        raise DebateGraphError(f"{path}: no header with {needs}")
    return sheets


def numbered_records(
    source: object,
    names: list[str],
    rows: Iterable[dict[str, Any]],
    is_header: IsHeader,
    needs: str,
) -> Iterator[Record]:
    """The records of a table that knows the ``names`` of its columns."""
    if not is_header(names):
        columns = ", ".join(names[:30])
        raise DebateGraphError(f"{source}: needs {needs}, but its columns are {columns}")
    return ((f"{source}, row {number}", row) for number, row in enumerate(rows, start=1))


def find_header(lines: list[str], is_header: IsHeader) -> tuple[int, str, list[str]] | None:
    """How many lines come before the rows, the separator, and the names of the columns."""
    csv.field_size_limit(MAX_LINE_BYTES)
    for first_row, header in MISSING_HEADERS.items():
        if lines and re.match(first_row, lines[0]) and is_header(header.split(",")):
            return 0, ",", header.split(",")
    for number, line in enumerate(lines[:HEADER_WITHIN], start=1):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            names = _names(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            if is_header(names):
                return number, separator, names
    return None


def numbered_twins(names: Iterable[str]) -> list[str]:
    """A name that comes again, as after a join in SQL, gets a number: ``id``, ``id.1``, ``id.2``."""
    seen = Counter[str]()
    numbered = []
    for name in names:
        numbered.append(f"{name}.{seen[name]}" if name and seen[name] else name)
        seen[name] += 1
    return numbered


def _names(cells: Sequence[Any]) -> list[str]:
    return [str(cell).strip() for cell in cells]


def _values(cells: Sequence[Any]) -> list[Any]:
    from openpyxl.utils.escape import unescape  # slow to import

    values = ["" if cell.value is None else cell.value for cell in cells]
    return [unescape(value) if isinstance(value, str) else value for value in values]


def _records(
    names: list[str], rows: Iterable[tuple[str, list[Any]]], twins: bool
) -> Iterator[Record]:
    """Empty rows and repeated headers are left out."""
    distinct = numbered_twins(names) if twins else names
    columns = {name: distinct.index(name) for name in distinct}
    for place, cells in rows:
        is_empty = not any(str(cell).strip() for cell in cells)
        if not is_empty and (str(cells[0]).strip() != names[0] or _names(cells) != names):
            cells += [""] * (len(names) - len(cells))
            yield place, {name: cells[column] for name, column in columns.items()}


def _parquet(path: Path, is_header: IsHeader, needs: str) -> Iterator[Record]:
    try:
        with pq.ParquetFile(path) as file:
            rows = (row for batch in file.iter_batches(4096) for row in batch.to_pylist())
            yield from numbered_records(path, file.schema_arrow.names, rows, is_header, needs)
    except (OSError, pa.ArrowException) as error:
        raise DebateGraphError(f"{path}: damaged Parquet ({error})") from error


def _delimited(
    path: Path, is_header: IsHeader, needs: str, strict: bool, twins: bool
) -> Iterator[Record]:
    lines = _lines(path, strict)
    top = list(islice(lines, HEADER_WITHIN))
    header = find_header(top, is_header)
    if header is None:
        first = next((line.strip() for line in top if line.strip()), "")
        raise DebateGraphError(f"{path}: no header with {needs}; the file starts {first[:80]!r}")
    skipped, separator, names = header
    is_padded = skipped > 0 and f"{separator} " in top[skipped - 1]  # as in: a, "b", c
    reader = csv.reader(
        chain(top[skipped:], lines), delimiter=separator, strict=True, skipinitialspace=is_padded
    )

    def rows() -> Iterator[tuple[str, list[str]]]:
        place = f"{path}, line {skipped + 1}"
        try:
            for cells in reader:
                _check_cells(cells, len(names), separator, place)
                yield place, cells
                place = f"{path}, line {skipped + 1 + reader.line_num}"
        except csv.Error as error:
            raise DebateGraphError(
                f"{place}: a quotation mark is not closed or not doubled ({error})"
            ) from error

    return _records(names, rows(), twins)


def _check_cells(cells: list[str], width: int, separator: str, place: str) -> None:
    if any(cell.strip() for cell in cells[width:]):
        raise DebateGraphError(
            f"{place}: {len(cells)} cells under {width} columns; put quotes around text that "
            f"holds {separator!r}"
        )
    inner_lines = (line for cell in cells for line in cell.split("\n")[1:])
    if separator == "\t" and any(line.count("\t") == width - 1 for line in inner_lines):
        raise DebateGraphError(f"{place}: a quotation mark runs on over the rows below; double it")


def _lines(path: Path, strict: bool) -> Iterator[str]:
    before = 0
    for block in read_line_blocks(path):
        text = decode(block, path, before) if strict else block.decode("utf-8-sig", "replace")
        yield from io.StringIO(text, newline=None)
        before += block.count(b"\n")
