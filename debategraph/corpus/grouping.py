"""Normalise rows and group them by thread, on disk, in bounded memory."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from debategraph.errors import DebateGraphError
from debategraph.formats.results import coalesced
from debategraph.formats.rows import ROW_SCHEMA, Row, to_table

MEMORY_LIMIT = "512MB"
CHUNK_ROWS = 1 << 15

_MACROS = """
CREATE MACRO bare(name) AS if(name ^@ 't1_' OR name ^@ 't3_', name[4:], name);
CREATE MACRO given(name) AS if(length(name) <= 4 AND lower(name) IN
    ('', 'na', 'n/a', 'nan', 'null', 'none', '<na>', '#n/a'), NULL, name);
CREATE MACRO gone(text) AS coalesce(text IN ('[deleted]', '[removed]'), false);
-- Reddit escapes these three alone. With &amp; last, each is decoded once.
CREATE MACRO decoded(text) AS if(contains(text, '&'),
    replace(replace(replace(text, '&gt;', '>'), '&lt;', '<'), '&amp;', '&'), text);
CREATE MACRO flagged(annotation, flag) AS
    annotation IS NOT NULL AND list_contains((annotation->'flags')::VARCHAR[], flag);
"""

_NORMALISED = """
CREATE VIEW known AS
WITH named AS (
    SELECT * REPLACE (given(parent_id) AS parent_id, bare(given(link_id)) AS link_id),
           coalesce(nullif(body, ''), selftext, '') AS content
    FROM spool
), placed AS (
    SELECT *, id ^@ 't3_' OR (NOT id ^@ 't1_' AND if(parent_id IS NULL,
                  link_id IS NULL OR link_id = id OR title <> '',
                  title <> '' AND parent_id = id) IS TRUE) AS is_post,
           if(is_post AND annotation IS NULL, decoded(trim(coalesce(title, ''))), '') AS heading,
           if(annotation IS NULL, if(gone(content), '', decoded(content)), content) AS words
    FROM named
)
SELECT coalesce(link_id, if(is_post, bare(id), if(parent_id ^@ 't3_', bare(parent_id), NULL)))
           AS thread_id,
       bare(id) AS id, if(is_post, NULL, parent_id) AS parent_id,
       if(trim(author) IN ('', '[deleted]', '[removed]'), NULL, trim(author)) AS author,
       if(heading = '', words, if(words = '', heading, heading || e'\\n\\n' || words)) AS text,
       -- Past the year 5000, a time is in milli-, micro- or nanoseconds.
       CASE WHEN NOT isfinite(created_utc) THEN NULL
            WHEN created_utc > 1e17 THEN created_utc / 1e9
            WHEN created_utc > 1e14 THEN created_utc / 1e6
            WHEN created_utc > 1e11 THEN created_utc / 1e3 ELSE created_utc END AS created_utc,
       if(isfinite(score), score, NULL) AS score, nullif(subreddit, '') AS subreddit,
       if(annotation IS NULL, length(heading), (annotation->>'title_length')::INT)::INT
           AS title_length,
       flagged(annotation, 'placeholder') AS placeholder, flagged(annotation, 'orphan') AS orphan,
       gone(content) OR flagged(annotation, 'deleted') AS deleted,
       annotation, extra, is_post, position
FROM placed
"""


# Rows that name no thread climb to one, doubling their stride. A climb that ends at a missing
# parent makes that parent the thread; one that never ends is a cycle, named by its least id.
_CLIMBS = """
CREATE TABLE climbs AS SELECT id, min(thread_id) AS thread_id, min(bare(parent_id)) AS above, id AS least
FROM known GROUP BY id
"""
_CLIMB = """
CREATE OR REPLACE TABLE climbs AS
SELECT a.id, coalesce(a.thread_id, b.thread_id, if(b.id IS NULL, coalesce(a.above, a.id), NULL)) AS thread_id,
       b.above, least(a.least, b.least) AS least
FROM climbs a LEFT JOIN climbs b ON a.above = b.id
"""
_CLIMBED = """
SELECT k.* REPLACE (coalesce(k.thread_id, a.thread_id, b.least) AS thread_id)
FROM known k JOIN climbs a ON k.id = a.id LEFT JOIN climbs b ON a.above = b.id
"""


def group_by_thread(
    batches: Iterable[list[Row]], scratch: Path, seed: int | None = None
) -> Iterator[pa.Table]:
    """Tables of whole threads in the order of their ids, or in a random one given a ``seed``."""
    spool = scratch / "rows.parquet"
    count = _spool(batches, spool)
    config = {"memory_limit": MEMORY_LIMIT, "temp_directory": str(scratch / "sort"), "threads": 2}
    try:
        with duckdb.connect(str(scratch / "rows.duckdb"), config=config) as db:  # type: ignore[arg-type]
            db.execute("SET enable_progress_bar = false")
            db.read_parquet(str(spool)).create_view("spool")
            db.execute(_MACROS + _NORMALISED)
            order = "thread_id" if seed is None else f"md5('{seed:d}:' || thread_id)"
            query = db.sql(f"SELECT * FROM ({_with_threads(db, count)}) ORDER BY {order}")
            yield from whole_threads(query.to_arrow_reader(CHUNK_ROWS))
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise DebateGraphError(f"{scratch}: cannot sort the rows on disk ({error})") from error


def _with_threads(db: duckdb.DuckDBPyConnection, count: int) -> str:
    """A query for the rows in which each has its thread."""

    def lost(table: str) -> bool:
        return bool(db.sql(f"SELECT 1 FROM {table} WHERE thread_id IS NULL LIMIT 1").fetchall())

    if not lost("known"):
        return "FROM known"
    db.execute(_CLIMBS)
    for _ in range(count.bit_length() + 1):
        if lost("climbs"):
            db.execute(_CLIMB)
    return _CLIMBED


def _spool(batches: Iterable[list[Row]], path: Path) -> int:
    schema = ROW_SCHEMA.append(pa.field("position", pa.int64()))
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(path, schema, **options) as writer, ThreadPoolExecutor(1) as pool:
        written, writing = 0, pool.submit(int)
        for table in coalesced(map(to_table, batches)):
            positions = pa.array(np.arange(written, written := written + len(table)))
            writing.result()
            writing = pool.submit(writer.write_table, table.append_column("position", positions))
        writing.result()
    return written


def whole_threads(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Cut a stream that has each thread's rows together so that no thread spans two tables."""
    pending: list[pa.RecordBatch] = []
    for batch in batches:
        threads = batch["thread_id"]
        if not len(batch):
            continue
        cut = pc.index(threads, threads[-1]).as_py()
        if cut or (pending and pending[-1]["thread_id"][-1] != threads[0]):
            yield pa.Table.from_batches([*pending, batch.slice(0, cut)])
            pending = []
        pending.append(batch.slice(cut))
    if pending:
        yield pa.Table.from_batches(pending)
