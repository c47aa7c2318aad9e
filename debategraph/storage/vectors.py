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
from debategraph.threads import bare_id

Vectors = tuple[pa.Table, NDArray[np.float32]]  # the rows' ids, and their vectors
BATCH_ROWS = 8192


def ids_path(path: Path) -> Path:
    return path.with_suffix(".ids.parquet")


def write_vectors(
    parts: Iterable[Vectors], path: str | Path, overwrite: bool = False
) -> tuple[int, int]:
    """``.npy`` gets the matrix, with the other columns in ``.ids.parquet``. Returns the shape."""
    path, size = Path(path), 0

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
            count = write_tables(tables(), whole := stage.with_name("whole.parquet"))
            header = {"descr": "<f4", "fortran_order": False, "shape": (count, size)}
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(vectors.tobytes() for _, vectors in read_vectors(whole))
            write_tables((rows for rows, _ in read_vectors(whole)), ids)
    return count, size


def read_vectors(path: Path) -> Iterator[Vectors]:
    """At least one batch, even of an empty file."""
    try:
        matrix = np.load(path, mmap_mode="r") if path.suffix.lower() == ".npy" else None
        with pq.ParquetFile(path if matrix is None else ids_path(path)) as file:
            if matrix is not None and (matrix.ndim, len(matrix)) != (2, file.metadata.num_rows):
                raise ValueError(
                    f"{ids_path(path)} has {file.metadata.num_rows:,} ids for the shape {matrix.shape}"
                )
            start, empty = 0, [file.schema_arrow.empty_table()]
            for batch in file.iter_batches(BATCH_ROWS) if file.metadata.num_rows else empty:
                rows, start = pa.table(batch), start + len(batch)
                if matrix is not None:
                    yield rows, matrix[start - len(rows) : start]
                    continue
                column = rows["embedding"].combine_chunks()
                yield (
                    rows.drop_columns("embedding"),
                    column.flatten().to_numpy().reshape(-1, column.type.list_size),
                )
    except (OSError, ValueError, KeyError, AttributeError, EOFError, TypeError) as error:
        raise DebateGraphError(
            f"{path}: not a file of vectors written by embed ({error})"
        ) from error


def nearest(
    path: str | Path, query: str | NDArray[np.float32], k: int = 10, thread: str | None = None
) -> pa.Table:
    """The ``k`` rows with the highest cosine to a vector, or to the row with an id, by exact search.

    For a participant the query is their last round. ``thread`` says which, if an id recurs.
    """
    path, own = Path(path), None
    if isinstance(query, str):
        own, query = _find(path, bare_id(query), thread and bare_id(thread))
    unit, best = query / max(float(np.linalg.norm(query)), 1e-12), []
    for rows, vectors in read_vectors(path):
        cosine = vectors @ unit / np.maximum(np.linalg.norm(vectors, axis=1), 1e-12)
        others = np.flatnonzero(~_is(rows, *own)) if own else np.arange(len(rows))
        top = others[np.argsort(-cosine[others], kind="stable")[:k]]
        best.append(rows.take(top).append_column("cosine", pa.array(cosine[top])))
    return pa.concat_tables(best).sort_by([("cosine", "descending")])[:k]


def _find(path: Path, name: str, thread: str | None) -> tuple[tuple[str, str], NDArray[np.float32]]:
    found = {
        rows["thread_id"][row].as_py(): vectors[row].copy()
        for rows, vectors in read_vectors(path)
        for row in np.flatnonzero(_is(rows, name, thread))
    }
    if len(found) != 1:
        fault = f"is in {len(found)} threads; choose one with --thread" if found else "is not there"
        raise DebateGraphError(f"{path}: the id {name!r} {fault}")
    [(thread_id, vector)] = found.items()
    return (name, thread_id), vector


def _is(rows: pa.Table, name: str, thread: str | None) -> NDArray[np.bool_]:
    same: NDArray[np.bool_] = rows["id"].to_numpy() == name
    return same if thread is None else same & (rows["thread_id"].to_numpy() == thread)
