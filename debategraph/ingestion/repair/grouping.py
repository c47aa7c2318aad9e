"""Find each message's thread, and sort the messages by it, on disk and in bounded memory.

An id may be unique only within a folder, a file, or one thread of a file. Ids are taken to be
global until two different comments share one; then the widest scope that parts them applies.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import starmap
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from debategraph.errors import DebateGraphError
from debategraph.ingestion.columns.values import MISSING
from debategraph.ingestion.messages import SCHEMA, Message, to_table
from debategraph.ingestion.report import ReadReport, short_names
from debategraph.ingestion.settings import column_option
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
            db.execute(_MACROS)
            rows = _identified(db, sources, report)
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


def _unlinked(db: DuckDBPyConnection, sources: list[str], report: ReadReport) -> list[int]:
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


# The rest is the SQL that puts each row in one form, and finds its comment and its thread.
_MISSING = ", ".join(f"'{word}'" for word in MISSING)
_NOBODY = "|".join(map(re.escape, MISSING)) + "|-*|deleted([ _-](by )?(user|account))?|removed"
_NOBODY += "|unknown|unavailable|anonymous|nil|undefined"
_MACROS = rf"""
CREATE MACRO bare(name) AS if(name ^@ 't1_' OR name ^@ 't3_', name[4:], name);
CREATE MACRO unless_missing(name) AS if(strlen(name) <= 4 AND lower(name) IN ({_MISSING}), NULL, name);
CREATE MACRO unprefixed(name) AS
    CASE WHEN name ^@ 'u/' THEN name[3:] WHEN name ^@ '/u/' THEN name[4:] ELSE name END;
-- Nan, Na and Nat are names. Any of the other words may stand in brackets.
CREATE MACRO unbracketed(name) AS
    if(name ^@ '[' OR name ^@ '(' OR name ^@ '<', trim(name, '[]()<> '), name);
CREATE MACRO somebody(name) AS if(name NOT IN ('Nan', 'Na', 'Nat', 'nat')
    AND regexp_full_match(unbracketed(name), '{_NOBODY}', 'i'), NULL, name);
-- What stands in the place of a text that was taken down.
CREATE MACRO gone(text) AS if(strlen(text) < 200 AND (contains(text, ']') OR text ^@ '(' OR text ^@ '*'),
    regexp_full_match(text,
    '(?i)\s*(\\?\[ ?(deleted|removed)( by (user|author|moderator|mod))? ?\\?\]'
    || '|\\?\[ ?removed by reddit.*\]|\[(unavailable|dead|flagged)\]'
    || '|\(post (deleted|withdrawn) by author[^)]*\)|\*permanently deleted\*)\s*'), false);
-- Reddit escapes these three alone. With &amp; last, each is decoded once.
CREATE MACRO decoded(text) AS if(contains(text, '&'),
    replace(replace(replace(text, '&gt;', '>'), '&lt;', '<'), '&amp;', '&'), text);
-- What programs write for no time: 0 and -1, 1900 or before, and the most that a field can hold.
CREATE MACRO no_time(t) AS (t BETWEEN -86400 AND 0 OR t < -2208816000
    OR t IN (2147483647, 4294967295, 9999999999) OR t BETWEEN 253402128000 AND 253402387200) IS TRUE;
CREATE MACRO flagged(annotation, flag) AS
    annotation IS NOT NULL AND list_contains((annotation->'flags')::VARCHAR[], flag);
"""


def authors_among(names: Collection[str | None]) -> list[str]:
    """Those of ``names`` that stand for somebody, spelt as :func:`_normalised` spells them."""
    with duckdb.connect() as db:
        db.execute(_MACROS)
        db.register("names", pa.table({"name": pa.array(list(names), pa.string())}))
        rows = db.execute("SELECT somebody(unprefixed(trim(name))) FROM names").fetchall()
    return [name for (name,) in rows if name]


def _normalised(rows: str) -> str:
    """A query for ``rows`` with plain ids, one text, and a thread where the row itself names one."""
    return f"""
WITH named AS (
    SELECT * REPLACE (unless_missing(parent_id) AS parent_id, bare(unless_missing(link_id)) AS link_id,
                      unprefixed(trim(author)) AS author),
           coalesce(nullif(body, ''), selftext, '') AS content,
           (link_id ^@ 't3_' OR (subreddit <> '' AND strlen(bare(id)) > 4)) IS TRUE AS on_reddit
    FROM {rows}
), judged AS (
    SELECT *, gone(content) OR (content = '' AND gone(title)) AS is_gone
    FROM named
), placed AS (
    SELECT *, if(is_post AND annotation IS NULL AND NOT gone(title),
                 decoded(trim(coalesce(title, ''))), '') AS heading,
           if(annotation IS NULL, if(is_gone, '', decoded(content)), content) AS words
    FROM judged
)
SELECT coalesce(link_id, if(is_post, bare(id), if(parent_id ^@ 't3_', bare(parent_id), NULL)))
           AS thread_id,
       bare(id) AS id, if(is_post, NULL, parent_id) AS parent_id, somebody(author) AS author,
       if(heading = '', words, if(words = '', heading, heading || e'\\n\\n' || words)) AS text,
       -- Past the year 5000, a time is in milli-, micro- or nanoseconds.
       CASE WHEN NOT isfinite(created_utc) OR no_time(created_utc) THEN NULL
            WHEN created_utc > 1e17 THEN created_utc / 1e9
            WHEN created_utc > 1e14 THEN created_utc / 1e6
            WHEN created_utc > 1e11 THEN created_utc / 1e3 ELSE created_utc END AS created_utc,
       no_time(created_utc) AS placeholder_time,
       if(isfinite(score), score, NULL) AS score, nullif(subreddit, '') AS subreddit,
       if(annotation IS NULL, length(heading), (annotation->>'title_length')::INT)::INT
           AS title_length,
       flagged(annotation, 'placeholder') AS placeholder, flagged(annotation, 'orphan') AS orphan,
       is_gone OR flagged(annotation, 'deleted') AS deleted,
       annotation, extra, is_post, position, rank, implied,
       on_reddit, source, coalesce(scope, 0) AS scope
FROM placed
"""


# The name of a row's scope, from the widest to the narrowest.
_SCOPES = ("''", "folder", "file", "file || if(scope > 0, '-' || scope, '')")

_COMPARISONS = """
CREATE MACRO differ(x) AS coalesce(min(x) <> max(x), false);
CREATE MACRO agree(x) AS count(x) = count(*) AND min(x) = max(x);
CREATE MACRO gist(text) AS nullif(hash(regexp_replace(text, '\\s+', '', 'g')), hash(''));
"""
_REPEATED = (
    "CREATE TABLE repeated AS SELECT hash(bare(id)) FROM spool GROUP BY ALL HAVING count(*) > 1"
)
_COPIES = f"""
CREATE TABLE copies AS
SELECT thread_id, id, is_post, implied, position, source, scope, folder, file,
       on_reddit AND NOT regexp_full_match(id, '[0-9][0-9]?[0-9]?(_[0-9]+)*') AS on_reddit,
       lower(author) AS author, created_utc AS time, gist(text[:title_length]) AS title,
       if(deleted, NULL, gist(text[title_length + 1:])) AS words, bare(parent_id) AS parent,
       if(created_utc IS NULL AND NOT deleted, nullif(text[:300], ''), NULL) AS opening
FROM ({_normalised("(FROM spool WHERE hash(bare(id)) IN (FROM repeated))")}) JOIN sources USING (source)
"""
# Copies may differ in their text where an edit explains it: they have one time and no two authors.
# Reddit's own ids are never reused, so there one author is sign enough. A date is no time.
# Failing those signs, a copy with no other author or parent is an edit if it only adds to the text,
# or if the thread's unchanged copies are as many as its changed ones (more, if the post changed).
# An unchanged one counts only if it is in as many files, or a copy of one file would vouch for it.
_CLASHES = """
SELECT thread_id, first(id ORDER BY NOT clash, NOT reworded, id) AS id,
       first(sources ORDER BY NOT clash, NOT reworded, id) AS sources
FROM (
    SELECT thread_id, {scope} AS part, id, bool_or(is_post) AS post, bool_or(on_reddit) AS reddit,
           [min(source), max(source)] AS sources, differ(title) OR differ(words) AS reworded,
           agree(time) AND (min(time) % 86400 <> 0 OR agree(author)) AS one_time,
           differ(is_post) OR if(reddit,
               reworded AND (differ(author) OR NOT (agree(author) OR agree(time))),
               if(one_time, reworded AND differ(author), differ(author) OR (reworded AND differ(parent))))
               AS clash,
           reworded AND NOT coalesce(differ(opening) AND max(opening) ^@ min(opening), false) AS changed,
           changed AND NOT reddit AND NOT one_time AS unexplained,
           count(DISTINCT source) AS files,
           NOT reworded AND (agree(words) OR (agree(title) AND NOT implied))
               AND files >= max(if(changed, files, 0)) OVER (PARTITION BY thread_id, part) AS unchanged
    FROM {copies} GROUP BY thread_id, part, id, kind, implied HAVING count(*) > 1
) GROUP BY thread_id, part
HAVING bool_or(clash)
    OR (bool_or(unexplained) AND count_if(unchanged) < count_if(changed) + count_if(post AND changed))
    OR (bool_or(post AND changed AND NOT reddit) AND count_if(changed) > greatest(1, count(*) / 2))
"""
_IN_THREADS = "(SELECT *, is_post AS kind FROM copies)"
_UNPLACED = """(SELECT * REPLACE ('' AS thread_id), 0 AS kind
               FROM copies WHERE thread_id IS NULL OR is_post)"""

# Rows that name no thread climb to one, doubling their stride. A climb that ends at a missing
# parent makes that parent the thread; one that never ends is a cycle, named by its least id.
_CLIMBS = """
CREATE TABLE starts AS SELECT position, {scope} AS part, id, thread_id, bare(parent_id) AS above
FROM known JOIN sources USING (source);
CREATE TABLE climbs AS SELECT part, id, min(thread_id) AS thread_id, min(above) AS above, id AS least
FROM starts GROUP BY part, id
"""
_CLIMB = """
CREATE OR REPLACE TABLE climbs AS
SELECT a.part, a.id, b.above, least(a.least, b.least) AS least,
       coalesce(a.thread_id, b.thread_id, if(b.id IS NULL, coalesce(a.above, a.id), NULL)) AS thread_id
FROM climbs a LEFT JOIN climbs b ON a.part = b.part AND a.above = b.id
"""
_CLIMBED = """
CREATE TABLE tops AS SELECT position, coalesce(a.thread_id, b.least) AS top
FROM starts s JOIN climbs a USING (part, id) LEFT JOIN climbs b ON a.part = b.part AND a.above = b.id
WHERE s.thread_id IS NULL;
UPDATE copies SET thread_id = top FROM tops WHERE copies.position = tops.position;
CREATE OR REPLACE VIEW threaded AS SELECT known.* REPLACE (coalesce(thread_id, top) AS thread_id)
FROM known LEFT JOIN tops USING (position)
"""

# Parts that hold the same rows are copies of one thread, and get one name.
_PARTS = f"""
CREATE TABLE members AS
SELECT thread_id, source, scope, [{", ".join(_SCOPES)}][level + 1] AS part,
       bool_or(is_post) AS has_post, sum(hash(id, text, author)) AS content
FROM threaded JOIN levels USING (thread_id) JOIN sources USING (source) GROUP BY ALL;
CREATE TABLE parts AS
SELECT thread_id, part, has_post, thread_id || '@' || min(part) OVER (PARTITION BY thread_id, content) AS name
FROM (SELECT thread_id, part, bool_or(has_post) AS has_post, sum(content) AS content
      FROM members GROUP BY ALL)
"""
_RENAMED = """
SELECT threaded.* REPLACE (coalesce(name, thread_id) AS thread_id), thread_id AS written_thread_id
FROM threaded LEFT JOIN (FROM members JOIN parts USING (thread_id, part)) USING (thread_id, source, scope)
"""


def _identified(db: DuckDBPyConnection, sources: Sequence[str], report: ReadReport) -> str:
    """A query for the spooled rows in which each has its thread, and one id means one comment."""
    db.register("sources", _labels(sources))
    db.execute(f"CREATE VIEW known AS {_normalised('spool')}; CREATE VIEW threaded AS FROM known")
    db.execute(_COMPARISONS + _REPEATED)
    if repeats := _any(db, "FROM repeated"):
        db.execute(_COPIES)
    else:
        db.execute("CREATE TABLE copies (position BIGINT, thread_id VARCHAR)")
    if _any(db, "FROM known WHERE thread_id IS NULL"):
        for scope in _SCOPES:  # the widest in which no ids clash, or else the narrowest
            if not (repeats and _any(db, _clashes(_UNPLACED, scope))):
                break
        _climb(db, scope)
    if repeats and _any(db, _clashes(_IN_THREADS, _SCOPES[0])):
        _split(db, sources, report)
        return _RENAMED
    return "FROM threaded"


def _clashes(copies: str, scope: str) -> str:
    """A query for the threads in which different comments of one scope share an id."""
    return _CLASHES.format(copies=copies, scope=scope)


def _any(db: DuckDBPyConnection, query: str) -> bool:
    return bool(db.execute(f"SELECT 1 FROM ({query}) LIMIT 1").fetchall())


def _climb(db: DuckDBPyConnection, scope: str) -> None:
    db.execute(_CLIMBS.format(scope=scope))
    [(count,)] = db.execute("SELECT count(*) FROM climbs").fetchall()
    for _ in range(count.bit_length() + 1):
        if _any(db, "FROM climbs WHERE thread_id IS NULL"):
            db.execute(_CLIMB)
    db.execute(_CLIMBED)


def _split(db: DuckDBPyConnection, sources: Sequence[str], report: ReadReport) -> None:
    """Name each part of a thread whose ids clash after its scope, as in ``1@a.csv``."""
    db.execute(f"CREATE TABLE clashes AS {_clashes(_IN_THREADS, _SCOPES[0])}")
    db.execute("CREATE TABLE levels AS SELECT thread_id, NULL::INT AS level FROM clashes")
    for level, scope in enumerate(_SCOPES[1:], start=1):
        left = f"SELECT thread_id FROM ({_clashes(_IN_THREADS, scope)})"
        db.execute(
            f"UPDATE levels SET level = {level} WHERE level IS NULL AND thread_id NOT IN ({left})"
        )

    def refuse(query: str, advice: str) -> None:
        if clash := db.execute(f"{query} ORDER BY ALL LIMIT 1").fetchall():
            [(thread, name, numbers)] = clash
            files = " and ".join(dict.fromkeys(sources[number] for number in numbers))
            raise DebateGraphError(
                f"{files}: different comments have the id {name!r} in thread {thread!r}{advice}"
            )

    refuse(
        _clashes(_IN_THREADS, _SCOPES[-1]),
        f"; name the columns that tell them apart, with {column_option('id')} or "
        f"{column_option('thread_id')}",
    )
    db.execute(_PARTS)
    refuse(
        "FROM clashes WHERE thread_id IN (SELECT thread_id FROM parts GROUP BY ALL HAVING differ(has_post))",
        ", and it is not clear which post is whose; put the files of each export in a folder of "
        f"their own, or name a column of unique ids with {column_option('id')}",
    )
    [(count, example)] = db.execute("SELECT count(DISTINCT name), min(name) FROM parts").fetchall()
    report.repaired["reused_thread_id"] += count
    report.notes.insert(
        0, f"different comments share ids, so {count:,} threads are named by source, like {example}"
    )


def _labels(sources: Sequence[str]) -> pa.Table:
    """Short names for each source and for its folder, with no slash in them."""
    whole = (Path(source).parent.resolve() / Path(source).name for source in sources)
    paths = [Path(str(path).encode(errors="replace").decode()) for path in whole]
    of_files = short_names(map(str, paths))
    of_folders = short_names(str(path.parent) for path in paths)
    files = [of_files[str(path)].replace("/", "-") for path in paths]
    folders = [of_folders[str(path.parent)].replace("/", "-") for path in paths]
    schema = pa.schema({"source": pa.int32(), "folder": pa.string(), "file": pa.string()})
    return pa.table([list(range(len(paths))), folders, files], schema=schema)
