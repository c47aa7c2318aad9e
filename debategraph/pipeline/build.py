"""Threads to graph shards, resuming from those that an interrupted build finished."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from debategraph import __version__
from debategraph._stored.miner import LearnedMiner
from debategraph.data.builder import GraphBuilder
from debategraph.data.counts import graph_counts
from debategraph.data.records import build_record
from debategraph.data.settings import BuildSettings
from debategraph.data.shards import write_shard
from debategraph.errors import DebateGraphError
from debategraph.ingestion.locations import without_locations
from debategraph.ingestion.reading import as_corpus
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import corpus_threads
from debategraph.mining.frozen import ReaderMiner
from debategraph.pipeline.settings import RaySettings
from debategraph.pipeline.workers import Job, Worker, run_jobs
from debategraph.progress import progress
from debategraph.storage.formats import CORPUS, GRAPHS, REPORT
from debategraph.storage.outputs import staged_folder
from debategraph.storage.shards import is_intact, read_summary
from debategraph.storage.weights import fingerprint
from debategraph.text.turns import check_lengths
from debategraph.threads import Thread

SHARD_COMMENTS = 256
SHARD_THREADS = 128
MAX_THREAD_COMMENTS = 500_000  # a thread's graph is built in memory


def build(
    *inputs: Any,
    output: str | Path,
    settings: BuildSettings | None = None,
    reading: ReadSettings | None = None,
    ray: RaySettings | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write one graph for each thread of the inputs, and return what was read and built."""
    builder, reading = GraphBuilder(settings), reading or ReadSettings()
    columns = [
        s.removeprefix("column:") for s in builder.settings.scores if s.startswith("column:")
    ]
    reading = replace(reading, keep=(*reading.keep, *columns))
    with (
        staged_folder(output, GRAPHS, overwrite, inputs=inputs, resumable=True) as folder,
        _scratch(folder) as scratch,
    ):
        described = msgspec.to_builtins(
            {
                "features": builder.features,
                "settings": builder.settings,
                "miner": _miner_fingerprint(builder),
            }
        )
        record = build_record(builder.settings.miner, builder.features)
        with as_corpus(inputs, reading, scratch) as corpus:
            read = reading_report(corpus, builder.settings.miner)
            _check(corpus, read, reading.keep)
            shards = _build_shards(corpus, read, builder, folder, scratch, ray)
        built = Counter[str]()
        for shard in shards:
            built.update(read_summary(folder / shard["file"])["counts"])
        for stale in set((folder / "shards").iterdir()) - {
            folder / shard["file"] for shard in shards
        }:
            stale.unlink()
        record.write(folder)
        GRAPHS.write(folder, described | {"built": built, "shards": shards})
        REPORT.write(folder, read | {"built": built})
    return read | {"built": dict(built)}


def _build_shards(
    corpus: Path,
    read: dict[str, Any],
    builder: GraphBuilder,
    folder: Path,
    scratch: Path,
    ray: RaySettings | None,
) -> list[dict[str, Any]]:
    """A shard is done again unless it is whole, and was made from the same threads in the same way."""
    recipe = msgspec.json.encode(
        [__version__, builder.settings, builder.features, _miner_fingerprint(builder)]
    )
    shards = []

    def jobs() -> Iterator[Job]:
        for number, threads in enumerate(in_shards(corpus_threads(corpus))):
            content, file = msgspec.json.encode(threads), f"shards/{number:05}.zip"
            digest = hashlib.sha256(recipe + content).hexdigest()
            sizes = [len(t.comments) for t in threads]
            shards.append(
                {
                    "file": file,
                    "digest": digest,
                    "threads": list(zip([t.id for t in threads], sizes, strict=True)),
                }
            )
            if is_intact(folder / file) and read_summary(folder / file)["digest"] == digest:
                advance(sum(sizes))
                continue
            (source := scratch / f"{number}.json").write_bytes(content)
            yield {
                "source": str(source),
                "target": str(folder / file),
                "digest": digest,
                "size": sum(sizes),
            }

    make_worker = partial(_shard_worker, builder.settings if ray else builder)
    with progress("Building graphs", read["threads"] + read["comments"]) as advance:
        for job in run_jobs(make_worker, jobs(), ray):
            Path(job["source"]).unlink()
            advance(job["size"])
    return shards


def _miner_fingerprint(builder: GraphBuilder) -> str | None:
    if isinstance(miner := builder.miner, ReaderMiner):
        return (
            f"{miner.source.fingerprint} {miner.threshold} {miner.source.reader.settings.decoding}"
        )
    return (
        fingerprint(miner.state_dict(), miner.settings) if isinstance(miner, LearnedMiner) else None
    )


def _shard_worker(given: GraphBuilder | BuildSettings) -> Worker:
    builder = given if isinstance(given, GraphBuilder) else GraphBuilder(given)

    def work(job: Job) -> None:
        graphs = builder.build_all(
            msgspec.json.decode(Path(job["source"]).read_bytes(), type=list[Thread])
        )
        write_shard(
            Path(job["target"]), graphs, {"digest": job["digest"], "counts": graph_counts(graphs)}
        )

    return work


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """Beside the output, where there is room and where workers reach; a killed build's is cleared."""
    scratch = folder / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch)


def reading_report(corpus: Path, miner: str) -> dict[str, Any]:
    """The corpus's account of its rows, once it is known to hold what the miner needs."""
    report = without_locations(CORPUS.read(corpus))
    if miner == "gold" and not report["annotated"]:
        raise DebateGraphError(f"{_files(report)}: has no annotations, which --miner gold needs")
    return {key: report[key] for key in report if key not in ("format", "version", "parts")}


def _check(corpus: Path, report: dict[str, Any], columns: Iterable[str]) -> None:
    if report["largest_thread"] > MAX_THREAD_COMMENTS:
        raise DebateGraphError(
            f"{_files(report)}: a thread has {report['largest_thread']:,} comments, over the limit of "
            f"{MAX_THREAD_COMMENTS:,}; --max-comments leaves it out"
        )
    for thread in corpus_threads(corpus):  # now, and not hours into the build
        try:
            check_lengths(thread)
        except DebateGraphError as error:
            raise DebateGraphError(f"{_files(report)}: {error}") from error
    for name in columns:
        if all(
            c.column(name) is None for thread in corpus_threads(corpus) for c in thread.comments
        ):
            raise DebateGraphError(
                f"{_files(report)}: no row has the column {name!r} (a corpus needs ingest --keep {name})"
            )


def _files(report: dict[str, Any]) -> str:
    return ", ".join(file["path"] for file in report["files"][:3])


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
