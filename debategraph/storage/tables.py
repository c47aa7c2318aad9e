"""Write a stream of result tables as one file."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from debategraph.storage.formulas import for_spreadsheets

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
