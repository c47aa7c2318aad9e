"""The tidy tables of a set of graphs, from one pass over them."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path

import duckdb
import pyarrow as pa
from torch_geometric.data import HeteroData

from debategraph.analysis.codebook import ACTIVITY, CODEBOOK, NUMBER, TEXT
from debategraph.analysis.rows import Row, ThreadRows
from debategraph.analysis.spool import BATCH_ROWS, Spool
from debategraph.data.dataset import DebateDataset
from debategraph.data.schema import graph_thread
from debategraph.ingestion.grouping import MEMORY_LIMIT
from debategraph.progress import progress
from debategraph.threads import STANCES, Thread

_EXCHANGES = pa.schema(
    dict.fromkeys(("thread_id", "source", "target", "stance"), TEXT) | {"agreement": NUMBER}
)
# The tables that add up the rows of another across threads.
_SUMS = {
    "authors": (
        "participants",
        f"""SELECT author, count(*) AS threads, count_if(is_poster) AS posts,
            count_if(camp IS NOT DISTINCT FROM 'for' AND NOT is_poster) AS threads_for,
            count_if(camp IS NOT DISTINCT FROM 'against' AND NOT is_poster) AS threads_against,
            {", ".join(f"sum({name}) AS {name}" for name in ACTIVITY)}
        FROM spool GROUP BY author ORDER BY author""",
    ),
    "author_pairs": (
        "exchanges",
        f"""SELECT source, target, count(DISTINCT thread_id) AS threads, count(*) AS replies,
            {", ".join(f"count_if(stance = '{name}') AS {name}" for name in STANCES)},
            round(avg(agreement), 6) AS agreement
        FROM spool GROUP BY source, target ORDER BY source, target""",
    ),
}


def each_thread(dataset: DebateDataset, label: str) -> Iterator[tuple[HeteroData, Thread]]:
    """The graphs with their threads, in which an author's name is spelt as it was first met."""
    spelling: dict[str, str] = {}
    with progress(label, sum(dataset.sizes)) as advance:
        for data in dataset:
            thread = graph_thread(data)
            for comment in thread.comments:
                if name := comment.author:
                    comment.author = spelling.setdefault(name.casefold(), name)
            yield data, thread
            advance(len(thread.comments))


class Tables:
    """The tables of these ``names``, spooled into the folder ``scratch``, and their ``totals``."""

    def __init__(
        self,
        dataset: DebateDataset,
        scratch: Path,
        names: Collection[str],
        min_confidence: float | None = None,
    ) -> None:
        self.scratch, self.totals, info = scratch, Counter[str](), dataset.features.info
        schemas = {name: entry.schema for name, entry in CODEBOOK.items()}
        schemas["comments"] = pa.schema([*schemas["comments"], *((n, pa.float32()) for n in info)])
        schemas["exchanges"] = _EXCHANGES
        needed = {_SUMS[name][0] if name in _SUMS else name for name in names}
        self._spools = {name: Spool(scratch / name, schemas[name]) for name in needed}
        with ExitStack() as stack:
            for spool in self._spools.values():
                stack.enter_context(spool)
            for data, thread in each_thread(dataset, "Making tables"):
                own = ThreadRows(thread, min_confidence)
                self.totals += own.totals()
                for name, spool in self._spools.items():
                    rows = getattr(own, name)()
                    if name == "comments":
                        scores = dataset.features.named(data.x_dict, "comment")["info"].numpy()
                        rows = (
                            _with_scores(row, dict(zip(info, values.tolist(), strict=True)))
                            for row, values in zip(rows, scores, strict=True)
                        )
                    spool.add(rows)

    def batches(self, name: str) -> pa.RecordBatchReader:
        if name not in _SUMS:
            return self._spools[name].batches()
        schema = CODEBOOK[name].schema
        return pa.RecordBatchReader.from_batches(schema, (b.cast(schema) for b in self._sums(name)))

    def _sums(self, name: str) -> Iterator[pa.RecordBatch]:
        source, query = _SUMS[name]
        spill = str(self.scratch / f"spill-{name}")
        config = {"memory_limit": MEMORY_LIMIT, "threads": 1, "temp_directory": spill}
        with duckdb.connect(config=config) as db:  # type: ignore[arg-type]
            db.execute("SET enable_progress_bar = false")
            db.register("spool", self._spools[source].batches())
            yield from db.sql(query).to_arrow_reader(BATCH_ROWS)


def _with_scores(row: Row, scores: dict[str, float]) -> Row:
    """The stance scorer knows no authors, so it answers also where a reply can have no stance."""
    if row["no_stance"]:
        scores = {name: value for name, value in scores.items() if not name.startswith("stance.")}
    return row | scores
