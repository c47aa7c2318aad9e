"""Write a stream of result tables as one file."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from debategraph.storage import staged_file


def vector_column(vectors: NDArray[np.float32]) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])


def write_tables(tables: Iterable[pa.Table], path: str | Path, overwrite: bool = False) -> int:
    """Write at least one table as Parquet, and return the number of rows."""
    with staged_file(path, overwrite) as stage:
        stream, rows = iter(tables), 0
        first = next(stream)
        with pq.ParquetWriter(stage, first.schema, use_dictionary=["thread_id"]) as writer:
            for table in chain([first], stream):
                writer.write_table(table)
                rows += len(table)
    return rows
