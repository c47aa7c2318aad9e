"""Stored vectors: Parquet with an ``embedding`` column, or NumPy with the ids beside it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from debategraph.errors import DebateGraphError
from debategraph.storage.outputs import staged_file
from debategraph.storage.tables import write_tables

Vectors = tuple[pa.Table, NDArray[np.float32]]  # the rows' ids, and their vectors
BATCH_ROWS = 8192


def ids_path(path: Path) -> Path:
    return path.with_suffix(".ids.parquet")


def write_vectors(
    parts: Iterable[Vectors], path: str | Path, overwrite: bool = False
) -> tuple[int, int]:
    """``.npy`` gets the matrix, with the other columns in ``.ids.parquet``. Returns the shape."""
    path = Path(path)
    size = 0

    def tables() -> Iterator[pa.Table]:
        nonlocal size
        for rows, vectors in parts:
            size = vectors.shape[1]
            yield rows.append_column(
                "embedding", pa.FixedSizeListArray.from_arrays(vectors.ravel(), size)
            )

    with staged_file(path, overwrite, (".parquet", ".pq", ".npy")) as stage:
        if path.suffix.lower() != ".npy":
            return write_tables(tables(), stage), size
        with staged_file(ids_path(path), overwrite) as ids, stage.open("wb") as file:
            whole = stage.with_name("whole.parquet")  # first, since the header needs the count
            count = write_tables(tables(), whole)
            header = {"descr": "<f4", "fortran_order": False, "shape": (count, size)}
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(vectors.tobytes() for _, vectors in read_vectors(whole))
            write_tables((rows for rows, _ in read_vectors(whole)), ids)
    return count, size


def read_vectors(path: Path) -> Iterator[Vectors]:
    """At least one batch, even of an empty file."""
    try:
        yield from _read_numpy(path) if path.suffix.lower() == ".npy" else _read_parquet(path)
    except (OSError, ValueError, KeyError, AttributeError, EOFError, TypeError) as error:
        raise DebateGraphError(
            f"{path}: not a file of vectors written by embed ({error})"
        ) from error


def _read_parquet(path: Path) -> Iterator[Vectors]:
    for rows in _batches(path):
        column = rows["embedding"].combine_chunks()
        vectors = column.flatten().to_numpy().reshape(-1, column.type.list_size)
        yield rows.drop_columns("embedding"), vectors


def _read_numpy(path: Path) -> Iterator[Vectors]:
    matrix = np.load(path, mmap_mode="r")
    count = pq.read_metadata(ids_path(path)).num_rows
    if matrix.ndim != 2 or len(matrix) != count:
        raise ValueError(f"{ids_path(path)} has {count:,} ids for the shape {matrix.shape}")
    start = 0
    for rows in _batches(ids_path(path)):
        yield rows, matrix[start : start + len(rows)]
        start += len(rows)


def _batches(path: Path) -> Iterator[pa.Table]:
    with pq.ParquetFile(path) as file:
        if file.metadata.num_rows:
            yield from map(pa.table, file.iter_batches(BATCH_ROWS))
        else:
            yield file.schema_arrow.empty_table()
