"""Graphs and a model to a table of vectors."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from debategraph.data.dataset import DebateDataset
from debategraph.data.rounds import time_order
from debategraph.errors import DebateGraphError, unknown
from debategraph.models.encoder import DebateEncoder
from debategraph.models.inference import Model, encoded_participants, encoded_threads, loaded
from debategraph.pipeline.settings import RaySettings
from debategraph.pipeline.workers import Job, Worker, run_jobs
from debategraph.progress import progress
from debategraph.storage.outputs import partial_path
from debategraph.storage.vectors import Vectors, read_vectors, write_vectors

LEVELS = ("comment", "adu", "participant", "thread")
JOB_THREADS = 256


def embed(
    *graphs: str | Path | DebateDataset,
    output: str | Path,
    model: Model = "bundled",
    level: str = "comment",
    block: str | None = None,
    ray: RaySettings | None = None,
    overwrite: bool = False,
) -> tuple[int, int]:
    """Write a vector for each comment, ADU, participant or thread of some graphs.

    Args:
        *graphs: Folders written by ``build``, or datasets.
        output: A Parquet file; or a ``.npy`` file ``[rows, size]``, with the ids in a file beside it.
        model: A model's folder, its name on the Hugging Face hub, ``bundled``, or an encoder.
        level: What gets a row: ``comment``; ``adu``; ``thread``, the mean of its comments; or
            ``participant``, for each turn of an author in a thread the mean of their turns so far,
            or with the block ``stance`` their vector from the :class:`ParticipantEncoder`.
        block: A projection to write instead of the whole vector: ``text``, ``stance``, ``speaker``
            or ``counts``.
        ray: A Ray cluster to run on.
        overwrite: Whether to replace an earlier output.

    Returns:
        The number of vectors, and their size.

    Example:
        >>> dg.embed("graphs", output="topics.parquet", block="text")
        (66, 384)
    """
    if level not in LEVELS:
        raise unknown("level", level, LEVELS)
    dataset, encoder = loaded(graphs, model)
    if block and (level == "adu" or not encoder.blocks):
        raise DebateGraphError("only the default architecture has blocks, and only for comments")
    if block and encoder.blocks and block not in encoder.blocks.sizes:
        raise unknown("block", block, encoder.blocks.sizes)
    if ray:
        make_worker = partial(_part_worker, dataset, encoder, level, block)
        parts = _on_ray(dataset, make_worker, ray, Path(output))
    else:
        parts = level_vectors(dataset, encoder, level, block)
    return write_vectors(parts, output, overwrite)


def _on_ray(
    dataset: DebateDataset, make_worker: Callable[[], Worker], ray: RaySettings, output: Path
) -> Iterator[Vectors]:
    beside = partial_path(output).parent  # where workers reach
    with TemporaryDirectory(dir=beside) as scratch, progress("Embedding", len(dataset)) as advance:
        starts = range(0, len(dataset), JOB_THREADS)
        jobs = [
            {"start": start, "stop": start + JOB_THREADS, "target": f"{scratch}/{start}"}
            for start in starts
        ]
        for _ in run_jobs(make_worker, jobs, ray):
            advance(JOB_THREADS)
        for job in jobs:
            yield from read_vectors(Path(str(job["target"])))


def _part_worker(
    dataset: DebateDataset, encoder: DebateEncoder, level: str, block: str | None
) -> Worker:
    def work(job: Job) -> None:
        part = dataset[int(job["start"]) : int(job["stop"])]
        write_vectors(level_vectors(part, encoder, level, block), job["target"], overwrite=True)

    return work


def level_vectors(
    dataset: DebateDataset, encoder: DebateEncoder, level: str, block: str | None
) -> Iterator[Vectors]:
    if level == "participant" and block == "stance" and encoder.participants:
        for rows, vectors in encoded_participants(dataset, encoder):
            yield _rounds(rows, vectors, running_mean=False)
        return
    node = "adu" if level == "adu" else "comment"
    for rows, vectors in encoded_threads(dataset, encoder, node, block):
        if level == "participant":
            yield _rounds(rows, vectors, running_mean=True)
        elif level == "thread":
            is_real = ~rows["placeholder"].to_numpy()
            averaged = vectors[is_real] if is_real.any() else vectors
            ids = rows["thread_id"][:1]
            yield pa.table({"thread_id": ids, "id": ids}), averaged.mean(0, keepdims=True)
        else:
            yield rows, vectors


def _rounds(rows: pa.Table, vectors: np.ndarray, running_mean: bool) -> Vectors:
    """One thread's comments by author, and then by time. ``[deleted]`` is nobody."""
    turns = defaultdict(list)
    authors = rows["author"].to_pylist()
    for row in time_order(rows["created_utc"].to_numpy()):
        if authors[row]:
            turns[authors[row]].append(row)
    order = np.array(list(chain.from_iterable(turns.values())), np.int64)
    rounds = np.array([i + 1 for written in turns.values() for i in range(len(written))], np.int64)
    rows = rows.take(order)
    columns = {
        "thread_id": rows["thread_id"],
        "id": rows["author"],
        "round": rounds,
        "comment_id": rows["id"],
    }
    if not running_mean:
        return pa.table(columns), vectors[order]
    sums = [vectors[:0], *(vectors[written].cumsum(0) for written in turns.values())]
    return pa.table(columns), (np.concatenate(sums) / rounds[:, None]).astype(np.float32)
