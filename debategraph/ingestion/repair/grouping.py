"""Sort the messages by thread, on disk, in bounded memory."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import starmap
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from debategraph.errors import DebateGraphError
from debategraph.ingestion.messages import SCHEMA, Message, to_table
from debategraph.ingestion.repair.identity import MACROS, identified
from debategraph.ingestion.report import ReadReport
from debategraph.storage.tables import coalesced

MEMORY_LIMIT = "512MB"
CHUNK_ROWS = 1 << 15


def group_by_thread(
    batches: Iterable[tuple[str, list[Message]]],
    scratch: Path,
    report: ReadReport,
    seed: int | None,
    keep_order: bool,
) -> Iterator[pa.Table]:
    """Tables of whole threads, by default in the order of their ids.

    Args:
        batches: The messages, each batch with the name of its source.
        scratch: A folder for temporary files.
        report: Counts the threads that had to be renamed.
        seed: Asks for a random order.
        keep_order: Asks for the order in which the threads come.
    """
    spool = scratch.resolve() / "rows.parquet"
    sources = _spool(batches, spool)
    # DuckDB misreads a ? in the path of a database, so that has no file, only a folder to spill
    # into. In that folder's path it takes a backslash for a slash.
    beside = None if "\\" in spool.as_posix() else spool.parent
    config = {"memory_limit": MEMORY_LIMIT, "threads": 2}
    try:
        with (
            TemporaryDirectory(prefix="sort-", dir=beside) as spill,
            duckdb.connect(config=config | {"temp_directory": spill}) as db,  # type: ignore[arg-type]
        ):
            db.execute("SET enable_progress_bar = false")
            spooled = db.read_parquet(str(spool), hive_partitioning=False, file_row_number=True)
            spooled.select("* RENAME (file_row_number AS position)").create_view("spool")
            db.execute(MACROS)
            rows = identified(db, sources, report)
            order = "min(position) OVER (PARTITION BY thread_id)" if keep_order else "thread_id"
            if seed is not None:
                order = f"md5('{seed:d}:' || thread_id)"
            unlinked = _unlinked(db, sources, report)
            query = f"""
                SELECT * EXCLUDE (scope),
                       if(annotation IS NULL, source IN (SELECT unnest({unlinked}::INT[])),
                          flagged(annotation, 'unknown_parent')) AS unknown_parent
                FROM ({rows}) ORDER BY {order}"""
            yield from _whole_threads(db.sql(query).to_arrow_reader(CHUNK_ROWS))
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise DebateGraphError(f"{scratch}: cannot sort the rows on disk ({error})") from error


def _unlinked(db: duckdb.DuckDBPyConnection, sources: list[str], report: ReadReport) -> list[int]:
    """The numbers of the sources that name no parents, or only ever the thread as one."""
    unlinked = [n for n, name in enumerate(sources) if name in report.without_parents]
    if doubtful := [n for n, name in enumerate(sources) if name in report.in_doubt]:
        query = f"""
            SELECT source FROM threaded WHERE source IN (SELECT unnest({doubtful})) AND NOT is_post
            GROUP BY source HAVING bool_and(bare(parent_id) = thread_id)"""
        unlinked += [source for (source,) in db.execute(query).fetchall()]
    return unlinked


def _spool(batches: Iterable[tuple[str, list[Message]]], path: Path) -> list[str]:
    """Write the rows with their source's number. Returns the sources."""
    sources: dict[str, int] = {}

    def table_of(source: str, rows: list[Message]) -> pa.Table:
        number = sources.setdefault(source, len(sources))
        numbers = pa.array(np.full(len(rows), number, np.int32))
        return to_table(rows).append_column("source", numbers)

    schema = SCHEMA.append(pa.field("source", pa.int32()))
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(path, schema, **options) as writer, ThreadPoolExecutor(1) as pool:
        writing = pool.submit(int)  # a task that is done at once
        for table in coalesced(starmap(table_of, batches)):
            writing.result()
            writing = pool.submit(writer.write_table, table)
        writing.result()
    return list(sources)


def _whole_threads(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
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
