"""Graphs and a model to a table of vectors."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import nn

from debategraph.building.settings import RaySettings
from debategraph.building.workers import Job, Worker, run_jobs
from debategraph.data.dataset import DebateDataset, Graphs, as_dataset
from debategraph.data.levels import CommentLevel
from debategraph.devices import best_device
from debategraph.errors import DebateGraphError, unknown
from debategraph.models.inference import batches, described_comments, thread_vectors
from debategraph.models.interface import block_names
from debategraph.models.model import ModelSource, encoder_for, graphs_for
from debategraph.progress import progress
from debategraph.storage.outputs import partial_path
from debategraph.storage.vectors import Vectors, read_vectors, write_vectors
from debategraph.threads import time_order

LEVELS = ("comment", "adu", "participant", "thread")
JOB_THREADS = 256


def embed(
    *graphs: Graphs,
    output: str | Path,
    model: ModelSource = "bundled",
    level: str = "comment",
    block: str | None = None,
    ray: RaySettings | None = None,
    overwrite: bool = False,
) -> tuple[int, int]:
    """Write a vector for each comment, ADU, participant or thread of some graphs.

    Args:
        *graphs: Folders written by ``build``, or datasets.
        output: A Parquet file; or a ``.npy`` file ``[rows, size]``, with the ids in a file beside it.
        model: A model's folder, its name on the Hugging Face hub, ``bundled``, or any encoder.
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
    dataset = as_dataset(*graphs)
    encoder = encoder_for(dataset, model)
    if block and (level == "adu" or not block_names(encoder)):
        raise DebateGraphError("only the default architecture has blocks, and only for comments")
    if block and block not in block_names(encoder):
        raise unknown("block", block, block_names(encoder))
    dataset = graphs_for(dataset, model)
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
    dataset: DebateDataset, encoder: nn.Module, level: str, block: str | None
) -> Worker:
    def work(job: Job) -> None:
        part = dataset[int(job["start"]) : int(job["stop"])]
        write_vectors(level_vectors(part, encoder, level, block), job["target"], overwrite=True)

    return work


def level_vectors(
    dataset: DebateDataset, encoder: Any, level: str, block: str | None
) -> Iterator[Vectors]:
    """Each thread's rows and vectors at one of the ``LEVELS``."""
    if level == "participant" and block == "stance" and encoder.participants:
        for rows, vectors in _participant_vectors(dataset, encoder):
            yield _rounds(rows, vectors, running_mean=False)
        return
    node = "adu" if level == "adu" else "comment"
    for rows, vectors in thread_vectors(dataset, encoder, node, block):
        if level == "participant":
            yield _rounds(rows, vectors, running_mean=True)
        elif level == "thread":
            is_real = ~rows["placeholder"].to_numpy()
            averaged = vectors[is_real] if is_real.any() else vectors
            ids = rows["thread_id"][:1]
            yield pa.table({"thread_id": ids, "id": ids}), averaged.mean(0, keepdims=True)
        else:
            yield rows.drop_columns("parent") if level == "comment" else rows, vectors


@torch.no_grad()
def _participant_vectors(dataset: DebateDataset, encoder: Any) -> Iterator[Vectors]:
    """Each thread's comments in the graph's order, with the vectors of their authors at that time."""
    device = best_device()
    encoder.to(device).eval()
    for data in batches(dataset, "Embedding", whole_threads=True):
        data = data.to(device)
        vectors = encoder.participants(encoder.backbone(data) if encoder.backbone else data)
        rows = described_comments(CommentLevel(data))
        for start, end in pairwise(data["comment"].ptr.tolist()):
            yield rows[start:end], vectors[start:end].float().cpu().numpy()


def _rounds(rows: pa.Table, vectors: np.ndarray, running_mean: bool) -> Vectors:
    """One thread's comments by author, and then by time. ``[deleted]`` is nobody."""
    turns = defaultdict(list)
    authors = rows["author"].to_pylist()
    for row in time_order(rows["created_utc"].to_pylist(), rows["parent"].to_pylist()):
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
