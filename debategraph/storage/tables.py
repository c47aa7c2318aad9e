"""Write result tables, in which no text runs as a formula and ids are alike in every format.

An apostrophe before a cell does the first, but moves the offsets in a text and changes a key.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from debategraph.threads import bare_id

_LOOK_ALIKES = {"=": "═", "+": "✚", "-": "–", "@": "ⓐ", "\t": "␉", "\r": "␍"}
_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+-]\d+(\.\d+)?$"
# With no bracket, bar, quotation mark or exclamation mark, a cell can call or fetch nothing.
_HARMLESS_KEY = r"^[+\-@][0-9A-Za-z_.:/@+=\-]*$"
_HAS_OFFSETS = re.compile(r"(.*_)?text")
_PROSE = re.compile(r"(.*_)?(title|parent|reply|claim)")


def safe_key(key: str) -> str:
    """An id or a name as all outputs spell it: behind an apostrophe only if it could call something."""
    if key[:1] in _LOOK_ALIKES and not re.fullmatch(_HARMLESS_KEY, key):
        return f"'{key}"
    return key


def returned_key(cell: str) -> str:
    """The :func:`safe_key` that a user's ``cell`` means, with or without an apostrophe or a prefix."""
    name = bare_id(cell)
    return cell.removesuffix(name) + safe_key(unguarded(name))


def unguarded(cell: str) -> str:
    """``cell`` without the apostrophe that kept it from being a formula."""
    return cell[1:] if cell[:1] == "'" and cell[1:2] in _LOOK_ALIKES else cell


def for_spreadsheets(table: pa.Table) -> pa.Table:
    """``table`` with no cell that a spreadsheet could run."""
    for i, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if column.type in (pa.string(), pa.large_string()):
            table = table.set_column(i, name, _guarded(name, column))
    return table


def _guarded(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    has_offsets = _HAS_OFFSETS.fullmatch(name)
    exempt = _NUMBER if has_offsets or _PROSE.fullmatch(name) else _HARMLESS_KEY
    guarded = column
    if has_offsets:
        for sign, look_alike in _LOOK_ALIKES.items():
            guarded = pc.replace_substring_regex(guarded, rf"\A\x{ord(sign):02x}", look_alike)
    else:
        guarded = pc.replace_substring_regex(column, _FORMULA, r"'\0")
    return pc.if_else(pc.match_substring_regex(column, exempt), column, guarded)


TABLE_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv")
GROUP_BYTES = 16 << 20


def write_tables(tables: Iterable[pa.Table], path: Path, byte_order_mark: bool = False) -> int:
    """Write at least one table, as CSV or TSV by the suffix and otherwise as Parquet. Returns the rows."""
    separator = {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower())
    stream = map(for_spreadsheets, tables) if separator else iter(tables)
    first = next(stream)
    rows = 0
    with ExitStack() as stack:
        if separator:
            file = stack.enter_context(pa.output_stream(path))
            if byte_order_mark:
                file.write(codecs.BOM_UTF8)
            options = csv.WriteOptions(delimiter=separator)
            writer = csv.CSVWriter(file, first.schema, write_options=options)
        else:
            writer = pq.ParquetWriter(path, first.schema, use_dictionary=["thread_id"])
        stack.enter_context(writer)
        for table in coalesced(chain([first], stream)):
            writer.write_table(table)
            rows += len(table)
    return rows


def coalesced(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Small tables joined, since each becomes a row group of its own."""
    pending = []
    size = 0
    for table in tables:
        pending.append(table)
        size += table.nbytes
        if size > GROUP_BYTES:
            yield pa.concat_tables(pending)
            pending = []
            size = 0
    if pending:
        yield pa.concat_tables(pending)
