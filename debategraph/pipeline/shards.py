"""Build a corpus shard by shard, here or on Ray, keeping the shards that an interrupted build finished."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from torch_geometric.data import HeteroData

from debategraph import __version__
from debategraph.data.builder import GraphBuilder
from debategraph.data.counts import graph_counts
from debategraph.data.settings import BuildSettings
from debategraph.data.shards import write_shard
from debategraph.ingestion.store import corpus_threads
from debategraph.pipeline.settings import RaySettings
from debategraph.pipeline.workers import Job, Worker, run_jobs
from debategraph.progress import progress
from debategraph.storage.shards import is_intact, read_summary
from debategraph.threads import Thread

SHARD_COMMENTS = 256
SHARD_THREADS = 128


def in_shards(threads: Iterable[Thread]) -> Iterator[list[Thread]]:
    """Whole threads, in groups of about ``SHARD_COMMENTS`` comments."""
    shard, size = [], 0
    for thread in threads:
        shard.append(thread)
        size += len(thread.comments)
        if size >= SHARD_COMMENTS or len(shard) == SHARD_THREADS:
            yield shard
            shard, size = [], 0
    if shard:
        yield shard


def write_shards(
    corpus: Path,
    report: dict[str, Any],
    builder: GraphBuilder,
    folder: Path,
    scratch: Path,
    ray: RaySettings | None,
) -> list[dict[str, Any]]:
    """Fill ``folder/shards``, and return the manifest's entry for each shard.

    A shard is kept if it is whole, and was made from the same threads in the same way.
    """
    miner = getattr(builder.miner, "fingerprint", None)
    recipe = msgspec.json.encode([__version__, builder.settings, builder.features, miner])
    entries: list[dict[str, Any]] = []

    def unfinished() -> Iterator[tuple[Job, list[Thread]]]:
        for number, threads in enumerate(in_shards(corpus_threads(corpus))):
            file = f"shards/{number:05}.zip"
            digest = hashlib.sha256(recipe + msgspec.json.encode(threads)).hexdigest()
            sizes = [(thread.id, len(thread.comments)) for thread in threads]
            entries.append({"file": file, "digest": digest, "threads": sizes})
            size = sum(count for _, count in sizes)
            if is_intact(folder / file) and read_summary(folder / file)["digest"] == digest:
                advance(size)
            else:
                yield {"target": str(folder / file), "digest": digest, "size": size}, threads

    with progress("Building graphs", report["threads"] + report["comments"]) as advance:
        done = (
            _on_ray(unfinished(), builder.settings, scratch, ray)
            if ray
            else _here(unfinished(), builder)
        )
        for job in done:
            advance(job["size"])
    for stale in set((folder / "shards").iterdir()) - {folder / entry["file"] for entry in entries}:
        stale.unlink()
    return entries


def _here(work: Iterator[tuple[Job, list[Thread]]], builder: GraphBuilder) -> Iterator[Job]:
    jobs = deque[Job]()  # the builder takes the next shard before it gives this one

    def groups() -> Iterator[list[Thread]]:
        for job, threads in work:
            jobs.append(job)
            yield threads

    with closing(builder.build_groups(groups())) as shards:
        for graphs in shards:
            _write(jobs[0], graphs)
            yield jobs.popleft()


def _on_ray(
    work: Iterator[tuple[Job, list[Thread]]],
    settings: BuildSettings,
    scratch: Path,
    ray: RaySettings,
) -> Iterator[Job]:
    jobs: list[Job] = []
    for job, threads in work:
        source = scratch / f"{len(jobs)}.json"
        source.write_bytes(msgspec.json.encode(threads))
        jobs.append(job | {"source": str(source)})
    return run_jobs(partial(_shard_worker, settings), jobs, ray)


def _shard_worker(settings: BuildSettings) -> Worker:
    builder = GraphBuilder(settings)

    def work(job: Job) -> None:
        threads = msgspec.json.decode(Path(job["source"]).read_bytes(), type=list[Thread])
        _write(job, builder.build_all(threads))

    return work


def _write(job: Job, graphs: list[HeteroData]) -> None:
    write_shard(
        Path(job["target"]), graphs, {"digest": job["digest"], "counts": graph_counts(graphs)}
    )
