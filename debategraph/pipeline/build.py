"""Threads to graph shards."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from debategraph.errors import DebateGraphError
from debategraph.graph.builder import GraphBuilder
from debategraph.graph.shards import write_shard
from debategraph.io.corpus import corpus_threads
from debategraph.io.reading import as_corpus
from debategraph.progress import progress
from debategraph.settings import BuildSettings, ReadSettings
from debategraph.storage import CORPUS, GRAPHS, REPORT, staged_folder
from debategraph.threads import Thread

SHARD_COMMENTS = 512
SHARD_THREADS = 128


def build(
    *inputs: Any,
    output: str | Path,
    settings: BuildSettings | None = None,
    reading: ReadSettings | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write one graph for each thread of the inputs, and return what was read and built."""
    builder, reading = GraphBuilder(settings), reading or ReadSettings()
    columns = [
        s.removeprefix("column:") for s in builder.settings.scores if s.startswith("column:")
    ]
    reading = replace(reading, keep=(*reading.keep, *columns))
    with (
        staged_folder(output, overwrite) as folder,
        as_corpus(inputs, reading) as corpus,
    ):
        read = reading_report(corpus, builder.settings.miner)
        for name in reading.keep:
            if all(c.column(name) is None for t in corpus_threads(corpus) for c in t.comments):
                raise DebateGraphError(
                    f"no row has the column {name!r} (a corpus needs ingest --keep {name})"
                )
        shards, built = [], Counter[str]()
        with progress("Building graphs", read["threads"] + read["comments"]) as advance:
            for number, threads in enumerate(in_shards(corpus_threads(corpus))):
                graphs = builder.build_all(threads, advance)
                counts = _counts(graphs)
                file = f"shards/{number:05}.zip"
                write_shard(folder / file, graphs, {"counts": counts})
                shards.append({"file": file, "threads": [(t.id, len(t.comments)) for t in threads]})
                built.update(counts)
        described = msgspec.to_builtins(
            {"features": builder.features, "settings": builder.settings}
        )
        GRAPHS.write(folder, described | {"built": built, "shards": shards})
        REPORT.write(folder, read | {"built": built})
    return read | {"built": dict(built)}


def reading_report(corpus: Path, miner: str) -> dict[str, Any]:
    """The corpus's account of its rows, once it is known to hold what the miner needs."""
    report = CORPUS.read(corpus)
    if miner == "gold" and not report["annotated"]:
        files = ", ".join(file["path"] for file in report["files"][:3])
        raise DebateGraphError(f"{files}: has no annotations, which --miner gold needs")
    return {key: report[key] for key in report if key not in ("format", "version", "parts")}


def in_shards(threads: Iterable[Thread]) -> Iterator[list[Thread]]:
    shard, size = [], 0
    for thread in threads:
        shard.append(thread)
        size += len(thread.comments)
        if size >= SHARD_COMMENTS or len(shard) == SHARD_THREADS:
            yield shard
            shard, size = [], 0
    if shard:
        yield shard


def _counts(graphs: list[Any]) -> dict[str, int]:
    counts = Counter[str]()
    for data in graphs:
        premises = int(data["adu"].kind.sum())
        counts.update(graphs=1, comments=len(data["comment"].id), premises=premises)
        counts.update(claims=len(data["adu"].id) - premises)
        for name in ("Attack", "Support"):
            inner = data[name].is_inner
            counts.update({f"inner_{name.lower()}": int(inner.sum())})
            counts.update({f"inter_{name.lower()}": int((~inner).sum())})
    return dict(counts)
