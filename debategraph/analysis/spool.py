"""Rows that go to disk as they come, so that memory stays flat."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

BATCH_ROWS = 2048


class Spool:
    """Add rows inside a ``with`` block, and read them after it."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path = path
        self.schema = schema
        self.count = 0
        self._pending: list[dict[str, Any]] = []

    def __enter__(self) -> Self:
        self._file = self.path.open("wb")
        self._writer = pa.ipc.new_stream(self._file, self.schema)
        return self

    def __exit__(self, *_: object) -> None:
        with self._file, self._writer:
            self._flush()

    def add(self, rows: Iterable[dict[str, Any]]) -> None:
        for row in rows:
            self._pending.append(row)
            self.count += 1
            if len(self._pending) == BATCH_ROWS:
                self._flush()

    def batches(self) -> pa.RecordBatchReader:
        def read() -> Iterator[pa.RecordBatch]:
            with pa.OSFile(str(self.path)) as file:
                yield from pa.ipc.open_stream(file)

        return pa.RecordBatchReader.from_batches(self.schema, read())

    def mapped(self) -> pa.Table:
        """All rows at once, left on the disk until they are touched."""
        return pa.ipc.open_stream(pa.memory_map(str(self.path))).read_all()

    def _flush(self) -> None:
        self._writer.write_batch(pa.RecordBatch.from_pylist(self._pending, self.schema))
        self._pending = []
