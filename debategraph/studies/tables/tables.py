"""The stages ``table`` and ``tables``: one pass over some graphs fills the columns of ``codebook.py``."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import duckdb
import pyarrow as pa

from debategraph.data.features import Features
from debategraph.data.store import Graph, Graphs, GraphStore, feature_block, open_graphs
from debategraph.errors import unknown
from debategraph.ingestion.repair.grouping import MEMORY_LIMIT
from debategraph.storage.formats import TABLES
from debategraph.storage.outputs import staged_folder
from debategraph.storage.spreadsheets import write_for_spreadsheets
from debategraph.studies.analysis import Analysis, TableRow, each_thread, milliseconds
from debategraph.studies.export.formats import write_author_network
from debategraph.studies.methods import methods
from debategraph.studies.replies import adu_places
from debategraph.studies.tables.codebook import ACTIVITY, CODEBOOK, NUMBER, TEXT, codebook
from debategraph.threads import STANCES

BATCH_ROWS = 2048


class Spool:
    """Add rows inside a ``with`` block, and read them after it."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path = path
        self.schema = schema
        self.count = 0
        self._pending: list[TableRow] = []

    def __enter__(self) -> Self:
        self._file = self.path.open("wb")
        self._writer = pa.ipc.new_stream(self._file, self.schema)
        return self

    def __exit__(self, *_: object) -> None:
        with self._file, self._writer:
            self._flush()

    def add(self, rows: Iterable[TableRow]) -> None:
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


_COPIED = ("author", "created_utc", "score", "depth", "placeholder", "orphan", "deleted", "text")


def _comments(analysis: Analysis) -> Iterator[TableRow]:
    reply_at = {reply.index: reply for reply in analysis.replies}
    for i, comment in enumerate(analysis.thread.comments):
        row = {name: getattr(comment, name) for name in _COPIED}
        row |= {
            "thread_id": analysis.thread.id,
            "id": analysis.ids[i],
            "subreddit": analysis.thread.subreddit,
            "time": milliseconds(comment.created_utc),
            "no_stance": analysis.no_stance.get(i),
            "claims": sum(adu.kind == "claim" for adu in comment.adus),
            "premises": sum(adu.kind == "premise" for adu in comment.adus),
            "attacks_received": analysis.received.by_comment[i, "Attack"],
            "supports_received": analysis.received.by_comment[i, "Support"],
            "extra": json.dumps(comment.extra, ensure_ascii=False) if comment.extra else None,
        }
        if i > 0 and not comment.orphan:
            parent = analysis.parents[i]
            row |= {"parent_id": analysis.ids[parent], "parent_author": analysis.authors[parent]}
        if reply := reply_at.get(i):
            row |= {"stance": reply.stance, "stance_from_relations": reply.inferred}
        if reply and comment.stance_probabilities:
            row["p_disagree"], row["p_neutral"], row["p_agree"] = comment.stance_probabilities
        yield row


def _with_info_scores(
    comments: Iterable[TableRow], graph: Graph, features: Features
) -> Iterator[TableRow]:
    info = feature_block(graph, features, "comment", "info")
    for row, values in zip(comments, info, strict=True):
        scores = dict(zip(features.info, values.tolist(), strict=True))
        if row["no_stance"]:  # the stance scorer knows no authors, so it answers for these too
            scores = {name: v for name, v in scores.items() if not name.startswith("stance.")}
        yield row | scores


def _adus(analysis: Analysis) -> Iterator[TableRow]:
    for place in adu_places(analysis.thread):
        yield analysis.adu(place) | {
            "is_quotation": place in analysis.quotations,
            "attacks_received": len(analysis.received.to(place, "Attack")),
            "supports_received": len(analysis.received.to(place, "Support")),
        }


def _relations(analysis: Analysis) -> Iterator[TableRow]:
    for relation in analysis.reliable:
        yield {
            "thread_id": analysis.thread.id,
            "type": relation.type,
            "confidence": relation.confidence,
            "is_inner": relation.is_inner,
            **{f"source_{name}": value for name, value in analysis.adu(relation.source).items()},
            **{f"target_{name}": value for name, value in analysis.adu(relation.target).items()},
        }


def _participants(analysis: Analysis) -> Iterator[TableRow]:
    activity: dict[str | None, Counter[str]] = defaultdict(Counter)
    for author in analysis.authors:
        activity[author]["comments"] += 1
    for reply in analysis.replies:
        activity[analysis.authors[reply.index]][reply.stance] += 1
        activity[analysis.authors[reply.parent]][f"{reply.stance}_received"] += 1
    towards_post = analysis.camps.towards_post()
    for author, side in analysis.camps.sides.items():
        yield {
            "thread_id": analysis.thread.id,
            "author": author,
            "side": side,
            "network": analysis.camps.networks.get(author),
            "camp": towards_post.get(author),
            "is_poster": author == analysis.authors[0],
            **{name: activity[author][name] for name in ACTIVITY},
        }


def _exchanges(analysis: Analysis) -> Iterator[TableRow]:
    """Each reply from one known author to another, which ``author_pairs`` adds up."""
    for reply in analysis.replies:
        if analysis.authors[reply.index] and analysis.authors[reply.parent]:
            p_disagree, _, p_agree = reply.probabilities
            yield {
                "thread_id": analysis.thread.id,
                "source": analysis.authors[reply.index],
                "target": analysis.authors[reply.parent],
                "stance": reply.stance,
                "agreement": p_agree - p_disagree,
            }


_ROWS: dict[str, Callable[[Analysis], Iterable[TableRow]]] = {
    "threads": lambda analysis: [analysis.summary()],
    "comments": _comments,
    "adus": _adus,
    "relations": _relations,
    "participants": _participants,
    "exchanges": _exchanges,
}
_EXCHANGES = pa.schema(
    dict.fromkeys(("thread_id", "source", "target", "stance"), TEXT) | {"agreement": NUMBER}
)
# Two tables add up other rows across threads: which rows, and how.
_SUMMED_FROM = {"authors": "participants", "author_pairs": "exchanges"}
_SUMS = {
    "authors": f"""
        SELECT author, count(*) AS threads, count_if(is_poster) AS posts,
            count_if(camp IS NOT DISTINCT FROM 'for' AND NOT is_poster) AS threads_for,
            count_if(camp IS NOT DISTINCT FROM 'against' AND NOT is_poster) AS threads_against,
            {", ".join(f"sum({name}) AS {name}" for name in ACTIVITY)}
        FROM spool GROUP BY author ORDER BY author""",
    "author_pairs": f"""
        SELECT source, target, count(DISTINCT thread_id) AS threads, count(*) AS replies,
            {", ".join(f"count_if(stance = '{name}') AS {name}" for name in STANCES)},
            round(avg(agreement), 6) AS agreement
        FROM spool GROUP BY source, target ORDER BY source, target""",
}


class Tables:
    """All the tables with their ``totals``, or ``only`` one table, kept in the folder ``scratch``."""

    def __init__(
        self, graphs: GraphStore, scratch: Path, min_confidence: float | None, only: str = ""
    ) -> None:
        self.scratch = scratch
        self.totals = Counter[str]()
        schemas = {name: table.schema for name, table in CODEBOOK.items()}
        info_columns = [(name, pa.float32()) for name in graphs.features.info]
        schemas["comments"] = pa.schema([*schemas["comments"], *info_columns])
        schemas["exchanges"] = _EXCHANGES
        needed = [_SUMMED_FROM.get(only, only)] if only else list(_ROWS)
        with ExitStack() as stack:
            self._spools = {n: stack.enter_context(Spool(scratch / n, schemas[n])) for n in needed}
            for graph, analysis in each_thread(graphs, "Making tables", min_confidence):
                if not only:  # they take most of the analysis, which one table may not need
                    self.totals += analysis.totals()
                for name, spool in self._spools.items():
                    rows = _ROWS[name](analysis)
                    if name == "comments":
                        rows = _with_info_scores(rows, graph, graphs.features)
                    spool.add(rows)

    def batches(self, name: str) -> pa.RecordBatchReader:
        if name in _SUMS:
            return pa.RecordBatchReader.from_batches(CODEBOOK[name].schema, self._sums(name))
        return self._spools[name].batches()

    def _sums(self, name: str) -> Iterator[pa.RecordBatch]:
        spill = str(self.scratch / f"spill-{name}")
        config = {"memory_limit": MEMORY_LIMIT, "threads": 1, "temp_directory": spill}
        with duckdb.connect(config=config) as db:  # type: ignore[arg-type]
            db.execute("SET enable_progress_bar = false")
            db.register("spool", self._spools[_SUMMED_FROM[name]].batches())
            for batch in db.sql(_SUMS[name]).to_arrow_reader(BATCH_ROWS):
                yield batch.cast(CODEBOOK[name].schema)


FORMATS = ("csv", "parquet")
NETWORK_FILE = "author_pairs.graphml"
CODEBOOK_FILE = "codebook.md"


def table(*graphs: Graphs, name: str, min_confidence: float | None = None) -> pa.Table:
    """Make one of the tables that :func:`tables` writes, in memory.

    Args:
        graphs: folders written by ``build``, or datasets.
        name: ``threads``, ``comments``, ``adus``, ``relations``, ``participants``, ``authors`` or
            ``author_pairs``.
        min_confidence: the least confidence of a relation that counts. By default it is the one
            from which six in ten are right.

    Returns:
        An Arrow table. Its ``to_pandas()`` makes it a data frame.

    Example:
        >>> comments = dg.table("graphs", name="comments")
        >>> len(comments), comments["id"][1].as_py()
        (66, 'd1c01')
    """
    if name not in CODEBOOK:
        raise unknown("table", name, CODEBOOK)
    with TemporaryDirectory(prefix="tables-") as scratch:
        made = Tables(open_graphs(*graphs), Path(scratch), min_confidence, only=name)
        return made.batches(name).read_all()


def tables(
    *graphs: Graphs,
    output: str | Path,
    format: str = "csv",
    overwrite: bool = False,
    min_confidence: float | None = None,
) -> dict[str, int]:
    """Write seven tidy tables, a codebook that explains them, and the authors' network as GraphML.

    Args:
        graphs: folders written by ``build``, or datasets.
        output: the folder to write.
        format: ``csv`` or ``parquet``.
        overwrite: replace the tables that are there, unless they have been changed.
        min_confidence: the least confidence of a relation that counts. By default it is the one
            from which six in ten are right.

    Returns:
        The number of rows of each table, by the names that :func:`table` takes.

    Example:
        >>> dg.tables("graphs", output="my-tables")
        {'threads': 6, 'comments': 66, 'adus': ...}
    """
    store = open_graphs(*graphs)
    table_files = file_names(CODEBOOK, format)
    files = [*table_files.values(), NETWORK_FILE, CODEBOOK_FILE]
    with (
        staged_folder(output, TABLES, overwrite, files, graphs) as folder,
        TemporaryDirectory(dir=folder) as scratch,
    ):
        made = Tables(store, Path(scratch), min_confidence)
        counts = {}
        for name, file in table_files.items():
            batches = made.batches(name)
            parts = chain([batches.schema.empty_table()], map(pa.table, batches))
            counts[name] = write_for_spreadsheets(parts, folder / file)
        authors, pairs = made.batches("authors"), made.batches("author_pairs")
        write_author_network(authors, pairs, folder / NETWORK_FILE)
        text = codebook(store.features.info, methods(store, made.totals, min_confidence))
        (folder / CODEBOOK_FILE).write_text(text, encoding="utf-8")
        TABLES.write(folder, {"files": files})
    return counts


def file_names(names: Iterable[str], format: str) -> dict[str, str]:
    """The file of each table, in the format that the user asked for."""
    suffix = format.lower().lstrip(".")
    if suffix not in FORMATS:
        raise unknown("format", format, FORMATS)
    return {name: f"{name}.{suffix}" for name in names}
