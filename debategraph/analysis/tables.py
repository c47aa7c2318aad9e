"""The tidy tables of a set of graphs, from one pass over them."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path

import duckdb
import pyarrow as pa

from debategraph.analysis.codebook import ACTIVITY, CODEBOOK, NUMBER, TEXT
from debategraph.analysis.rows import TableRow, ThreadRows
from debategraph.analysis.spool import BATCH_ROWS, Spool
from debategraph.data.arrays import Graph, feature_block, graph_thread
from debategraph.data.features import Features
from debategraph.data.store import GraphStore
from debategraph.ingestion.grouping import MEMORY_LIMIT
from debategraph.progress import progress
from debategraph.threads import STANCES, Thread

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


def each_thread(graphs: GraphStore, label: str) -> Iterator[tuple[Graph, Thread]]:
    """The graphs with their threads, in which an author's name is spelt as it was first met."""
    spelling: dict[str, str] = {}
    with progress(label, sum(graphs.sizes)) as advance:
        for graph in graphs:
            thread = graph_thread(graph)
            for comment in thread.comments:
                if comment.author:
                    comment.author = spelling.setdefault(comment.author.casefold(), comment.author)
            yield graph, thread
            advance(len(thread.comments))


class Tables:
    """The tables with these ``names``, kept in the folder ``scratch``, and their ``totals``."""

    def __init__(
        self,
        graphs: GraphStore,
        scratch: Path,
        names: Collection[str],
        min_confidence: float | None = None,
    ) -> None:
        self.scratch = scratch
        self.totals = Counter[str]()
        schemas = {name: table.schema for name, table in CODEBOOK.items()}
        info_columns = [(name, pa.float32()) for name in graphs.features.info]
        schemas["comments"] = pa.schema([*schemas["comments"], *info_columns])
        schemas["exchanges"] = _EXCHANGES
        needed = {_SUMMED_FROM.get(name, name) for name in names}
        self._spools = {name: Spool(scratch / name, schemas[name]) for name in needed}
        with ExitStack() as stack:
            for spool in self._spools.values():
                stack.enter_context(spool)
            for graph, thread in each_thread(graphs, "Making tables"):
                rows = ThreadRows(thread, min_confidence)
                self.totals += rows.totals()
                for name, spool in self._spools.items():
                    if name == "comments":
                        spool.add(_with_info_scores(rows.comments(), graph, graphs.features))
                    else:
                        spool.add(getattr(rows, name)())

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


def _with_info_scores(
    comments: Iterator[TableRow], graph: Graph, features: Features
) -> Iterator[TableRow]:
    info = feature_block(graph, features, "comment", "info")
    for row, values in zip(comments, info, strict=True):
        scores = dict(zip(features.info, values.tolist(), strict=True))
        if row["no_stance"]:  # the stance scorer knows no authors, so it answers for these too
            scores = {name: v for name, v in scores.items() if not name.startswith("stance.")}
        yield row | scores
