"""Tables as people save them: CSV or TSV with any usual separator, or Parquet."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import MAX_LINE_BYTES, decode, read_head, read_line_blocks
from debategraph.ingestion.layouts import MISSING_HEADERS

SEPARATORS = ",\t;|"
HEADER_WITHIN = 50  # lines; a title and notes may stand above the header
Record = tuple[str, dict[str, Any]]  # where it stands, and its cells by column


def read_table(path: Path, is_header: Callable[[list[str]], bool], needs: str) -> Iterator[Record]:
    """The rows under the first line that ``is_header`` accepts. Text cells stay text.

    ``needs`` says in words which columns that is, for the error when there is none.
    """
    if not path.is_file():
        raise DebateGraphError(f"{path}: no such file")
    head = read_head(path)
    if head.startswith(b"PK\x03\x04"):
        raise DebateGraphError(f"{path}: a spreadsheet or zip file; save it as CSV, or unpack it")
    if not head.startswith(b"PAR1"):
        yield from _delimited(path, is_header, needs)
        return
    try:
        with pq.ParquetFile(path) as file:
            rows = (row for batch in file.iter_batches(4096) for row in batch.to_pylist())
            yield from named_records(file.schema_arrow.names, rows, path, is_header, needs)
    except (OSError, pa.ArrowException) as error:
        raise DebateGraphError(f"{path}: damaged Parquet ({error})") from error


def named_records(
    names: list[str],
    rows: Iterable[dict[str, Any]],
    source: object,
    is_header: Callable[[list[str]], bool],
    needs: str,
) -> Iterator[Record]:
    if not is_header(names):
        raise DebateGraphError(
            f"{source}: needs {needs}, but its columns are {', '.join(names[:30])}"
        )
    return ((f"{source}, row {number}", row) for number, row in enumerate(rows, start=1))


def find_header(
    lines: list[str], is_header: Callable[[list[str]], bool]
) -> tuple[int, str, list[str]] | None:
    """The header's place among ``lines``, its separator, and its names. One left out is at -1."""
    csv.field_size_limit(MAX_LINE_BYTES)
    for start, header in MISSING_HEADERS.items():
        if lines and re.match(start, lines[0]) and is_header(header.split(",")):
            return -1, ",", header.split(",")
    for number, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            cells: list[str] = next(_cells([line], separator, skipinitialspace=True), [])
            if is_header(names := [name.strip() for name in cells]):
                return number, separator, names
    return None


def _delimited(path: Path, is_header: Callable[[list[str]], bool], needs: str) -> Iterator[Record]:
    lines = _lines(path)
    top = list(islice(lines, HEADER_WITHIN))
    if (header := find_header(top, is_header)) is None:
        first = next((line.strip() for line in top if line.strip()), "")
        raise DebateGraphError(f"{path}: no header with {needs}; the file starts {first[:80]!r}")
    number, separator, names = header
    columns = {name: names.index(name) for name in names}  # of two alike, the first
    # In "a, b, c" a quote may follow the space.
    padded = number >= 0 and f"{separator} " in top[number]
    rest = chain(top[number + 1 :], lines)
    reader, line = _cells(rest, separator, strict=True, skipinitialspace=padded), number + 2
    try:
        for cells in reader:
            place, line = f"{path}, line {line}", number + 2 + reader.line_num
            if not any(cell.strip() for cell in cells) or [c.strip() for c in cells] == names:
                continue
            if any(cell.strip() for cell in cells[len(names) :]):
                raise DebateGraphError(
                    f"{place}: {len(cells)} cells under {len(names)} columns; put quotes around "
                    f"text that holds {separator!r}"
                )
            if separator == "\t" and any(
                part.count("\t") == len(names) - 1 for c in cells for part in c.split("\n")[1:]
            ):
                raise DebateGraphError(
                    f"{place}: a quotation mark runs on over the rows below; double it"
                )
            cells += [""] * (len(names) - len(cells))
            yield place, {name: cells[column] for name, column in columns.items()}
    except csv.Error as error:
        raise DebateGraphError(
            f"{path}, line {line}: a quotation mark is not closed or not doubled ({error})"
        ) from error


def _cells(lines: Any, separator: str, **options: bool) -> Any:
    return csv.reader(lines, delimiter=separator, **options)  # type: ignore[arg-type]


def _lines(path: Path) -> Iterator[str]:
    before = 0
    for block in read_line_blocks(path):
        yield from io.StringIO(decode(block, path, before), newline=None)
        before += block.count(b"\n")
