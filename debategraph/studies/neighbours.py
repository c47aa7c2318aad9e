"""The nearest neighbours among the vectors that ``embed`` wrote. It needs no torch."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from debategraph.errors import DebateGraphError
from debategraph.scores import Array
from debategraph.storage.vectors import read_vectors
from debategraph.threads import bare_id


def nearest(
    path: str | Path, query: str | Array, k: int = 10, thread: str | None = None
) -> pa.Table:
    """Find the stored vectors with the highest cosine to a query, by exact search.

    Args:
        path: a Parquet or ``.npy`` file written by ``embed``.
        query: a vector ``[size]``, or the id of a row, which is then left out of the result. A
            participant's vector is that of their last round.
        k: the most rows to return.
        thread: the id of the query's thread, if its id occurs in several.

    Returns:
        The file's columns without the vectors, and ``cosine``. The nearest row comes first.

    Example:
        >>> _ = dg.embed("graphs", output="neighbours.parquet")
        >>> dg.nearest("neighbours.parquet", "d1c01", k=3).select(["id", "cosine"]).shape
        (3, 2)
    """
    path = Path(path)
    name = None
    if isinstance(query, str):
        name = bare_id(query)
        thread, query = _stored_vector(path, name, thread and bare_id(thread))
    unit = query / max(float(np.linalg.norm(query)), 1e-12)
    best = []
    for rows, vectors in read_vectors(path):
        cosine = vectors @ unit / np.maximum(np.linalg.norm(vectors, axis=1), 1e-12)
        others = np.flatnonzero(~_matches(rows, name, thread)) if name else np.arange(len(rows))
        top = others[np.argsort(-cosine[others], kind="stable")[:k]]
        best.append(rows.take(top).append_column("cosine", pa.array(cosine[top])))
    return pa.concat_tables(best).sort_by([("cosine", "descending")])[:k]


def _stored_vector(path: Path, name: str, thread: str | None) -> tuple[str, Array]:
    """The thread of the row with this id, and its vector."""
    by_thread = {}
    for rows, vectors in read_vectors(path):
        for row in np.flatnonzero(_matches(rows, name, thread)):
            by_thread[rows["thread_id"][row].as_py()] = vectors[row].copy()
    if not by_thread:
        raise DebateGraphError(f"{path}: the id {name!r} is not there")
    if len(by_thread) > 1:
        raise DebateGraphError(
            f"{path}: the id {name!r} is in {len(by_thread)} threads; choose one with `thread`"
        )
    return by_thread.popitem()


def _matches(rows: pa.Table, name: str, thread: str | None) -> Array:
    matches = rows["id"].to_numpy() == name
    if thread is not None:
        matches &= rows["thread_id"].to_numpy() == thread
    return matches
