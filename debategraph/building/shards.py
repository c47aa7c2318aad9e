"""Build a corpus shard by shard, here or on Ray, keeping the shards that an interrupted build finished."""

import hashlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from debategraph import __version__
from debategraph.building.builder import GraphBuilder
from debategraph.building.reuse import Built, Rebuilder
from debategraph.building.settings import BuildSettings, RaySettings
from debategraph.building.workers import Job, Worker, run_jobs
from debategraph.data.schema import write_shard
from debategraph.data.store import Graph, StoredGraph, graph_thread
from debategraph.progress import progress
from debategraph.stances import reasons_for_no_stance
from debategraph.storage.shards import is_intact, read_summary
from debategraph.threads import Thread


def graph_counts(graphs: Iterable[Graph]) -> dict[str, int]:
    """Graphs, comments, ADUs by kind, replies by stance or why they have none, and relations."""
    counts = Counter[str]()
    for thread in map(graph_thread, graphs):
        kinds = Counter(adu.kind for comment in thread.comments for adu in comment.adus)
        counts.update(graphs=1, comments=len(thread.comments))
        counts.update(premises=kinds["premise"], claims=kinds["claim"])
        no_stance = reasons_for_no_stance(thread)
        counts.update(no_stance.values())
        for index, comment in enumerate(thread.comments):
            if comment.stance and index not in no_stance:
                counts[comment.stance] += 1
        counts.update(inner_attack=0, inter_attack=0, inner_support=0, inter_support=0)
        for relation in thread.relations:
            scope = "inner" if relation.is_inner else "inter"
            counts[f"{scope}_{relation.type.lower()}"] += 1
    return dict(counts)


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
    threads: Iterable[Thread],
    size: int,
    rebuilder: Rebuilder,
    folder: Path,
    scratch: Path,
    ray: RaySettings | None,
) -> list[dict[str, Any]]:
    """Fill ``folder/shards``, and return the manifest's entry for each shard.

    The threads have ``size`` posts and comments in all.
    A shard is kept if it is whole, and was made from the same threads in the same way.
    """
    builder = rebuilder.builder
    miner = getattr(builder.miner, "fingerprint", None)
    recipe = msgspec.json.encode([__version__, builder.settings, builder.features, miner])
    entries: list[dict[str, Any]] = []

    def unfinished() -> Iterator[tuple[Job, list[Thread]]]:
        for number, group in enumerate(in_shards(threads)):
            entry = shard_entry(number, group, recipe)
            entries.append(entry)
            path, digest = folder / entry["file"], entry["digest"]
            count = sum(len(thread.comments) for thread in group)
            if is_intact(path) and read_summary(path)["digest"] == digest:
                advance(count)
            else:
                yield {"target": str(path), "digest": digest, "size": count}, group

    with progress("Building graphs", size) as advance:
        work = unfinished()
        done = _on_ray(work, rebuilder, scratch, ray) if ray else _here(work, rebuilder)
        for job in done:
            advance(job["size"])
    for stale in set((folder / "shards").iterdir()) - {folder / entry["file"] for entry in entries}:
        stale.unlink()
    return entries


def shard_entry(number: int, threads: list[Thread], recipe: bytes = b"") -> dict[str, Any]:
    """What the manifest says of a shard. Its digest is of the threads and of how they are built."""
    return {
        "file": f"shards/{number:05}.zip",
        "digest": hashlib.sha256(recipe + msgspec.json.encode(threads)).hexdigest(),
        "threads": [(thread.id, len(thread.comments)) for thread in threads],
    }


def _here(work: Iterator[tuple[Job, list[Thread]]], rebuilder: Rebuilder) -> Iterator[Job]:
    jobs = deque[Job]()  # the builder takes the next shard before it gives this one

    def groups() -> Iterator[list[Thread]]:
        for job, threads in work:
            jobs.append(job)
            yield threads

    with closing(rebuilder.build_groups(groups())) as shards:
        for built in shards:
            _write(jobs[0], built)
            yield jobs.popleft()


def _on_ray(
    work: Iterator[tuple[Job, list[Thread]]],
    rebuilder: Rebuilder,
    scratch: Path,
    ray: RaySettings,
) -> Iterator[Job]:
    jobs: list[Job] = []
    for job, threads in work:
        source = scratch / f"{len(jobs)}.json"
        source.write_bytes(msgspec.json.encode(threads))
        jobs.append(job | {"source": str(source)})
    arguments = rebuilder.builder.settings, rebuilder.earlier, rebuilder.table_stances
    return run_jobs(partial(_shard_worker, *arguments), jobs, ray)


def _shard_worker(
    settings: BuildSettings, earlier: Mapping[str, StoredGraph], table_stances: bool
) -> Worker:
    rebuilder = Rebuilder(GraphBuilder(settings), earlier, table_stances)

    def work(job: Job) -> None:
        threads = msgspec.json.decode(Path(job["source"]).read_bytes(), type=list[Thread])
        [built] = rebuilder.build_groups([threads])
        _write(job, built)

    return work


def _write(job: Job, built: Built) -> None:
    summary = {
        "digest": job["digest"],
        "counts": graph_counts(built.graphs),
        "reused": built.reused,
    }
    write_shard(Path(job["target"]), built.graphs, summary)
