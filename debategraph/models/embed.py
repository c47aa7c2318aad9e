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
from debategraph.data.authors import people
from debategraph.data.dataset import DebateDataset, Graphs, as_dataset
from debategraph.data.levels import CommentLevel
from debategraph.devices import best_device, seeded
from debategraph.errors import DebateGraphError, unknown
from debategraph.models.encoder import DebateEncoder
from debategraph.models.inference import batches, described_comments, thread_vectors
from debategraph.models.interface import block_names
from debategraph.models.model import ModelSource, model_for
from debategraph.models.participants import authors_of, participant_encoder
from debategraph.progress import log, progress
from debategraph.storage.outputs import partial_path
from debategraph.storage.vectors import Vectors, read_vectors, write_vectors
from debategraph.threads import time_order

ROW_LEVELS = ("comment", "adu", "participant", "author", "thread")
JOB_THREADS = 256


@seeded()
def embed(
    *graphs: Graphs,
    output: str | Path,
    model: ModelSource = "bundled",
    level: str = "comment",
    block: str | None = None,
    ray: RaySettings | None = None,
    overwrite: bool = False,
) -> tuple[int, int]:
    """Write a vector for each comment, ADU, participant, author or thread of some graphs.

    Args:
        *graphs: Folders written by ``build``, or datasets.
        output: A Parquet file; or a ``.npy`` file ``[rows, size]``, with the ids in a file beside it.
        model: A model's folder, its name on the Hugging Face hub, ``bundled``, or any encoder.
        level: What gets a row: ``comment``; ``adu``; ``thread``, the mean of its comments;
            ``participant``, for each turn of an author in a thread the mean of their turns so far,
            or with the block ``stance`` their vector from the :class:`ParticipantEncoder`; or
            ``author``, the learned vector of each person in each community.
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
    if level not in ROW_LEVELS:
        raise unknown("level", level, ROW_LEVELS)
    dataset = as_dataset(*graphs)
    loaded = model_for(dataset, model)
    encoder = loaded.encoder
    blocks = () if level in ("adu", "author") else block_names(encoder)
    if level == "participant" and participant_encoder(encoder):
        blocks = blocks or ("stance",)
    if block and not blocks:
        raise DebateGraphError("only the default architecture has blocks, and only for comments")
    if block and block not in blocks:
        raise unknown("block", block, blocks)
    if level == "author":
        return write_vectors([_author_vectors(dataset, encoder)], output, overwrite)
    if level == "participant" and block == "stance":
        note_authors_without_vectors(dataset, encoder)
    dataset = loaded.with_text_outputs(dataset)
    if ray:
        make_worker = partial(_part_worker, dataset, encoder, level, block)
        return write_vectors(_on_ray(dataset, make_worker, ray, Path(output)), output, overwrite)
    return write_vectors(level_vectors(dataset, encoder, level, block), output, overwrite)


def note_authors_without_vectors(dataset: DebateDataset, encoder: nn.Module) -> None:
    """Say how many they are, if the encoder has author vectors. Their zeros tell nothing of them."""
    if not (authors := authors_of(encoder)) or not len(dataset):
        return
    rows = torch.cat([authors.rows(*thread) for thread in _thread_people(dataset)])
    if (rows < 0).all():
        log.warning(
            "warning: nobody in these graphs has an author vector in this model; it may have learned "
            "from other communities, or from names that were anonymised differently"
        )
    elif lacking := int((rows < 0).sum()):
        log.warning(
            f"note: {lacking:,} of the {len(rows):,} authors, counted in each thread, have no author vector"
        )


def _thread_people(dataset: DebateDataset) -> Iterator[tuple[list[str], str, str]]:
    """Each thread's authors as the graph spells them, its subreddit, and its id."""
    for index, thread in enumerate(dataset.thread_ids):
        text = dataset.text(index)
        names = text["comment/author"]
        spelled = zip(people(names, text["comment/text"]), names, strict=True)
        yield list({key: name for key, name in spelled if key}.values()), text["/subreddit"], thread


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
    """Each thread's rows and vectors at one of the ``ROW_LEVELS`` that lie within a thread."""
    authors, participants = authors_of(encoder), participant_encoder(encoder)
    if level == "participant" and block == "stance" and participants:
        for rows, vectors in _participant_vectors(dataset, encoder, participants):
            is_learned = bool(authors and authors.learned_from(rows["thread_id"][0].as_py()))
            rows, vectors = _rounds(rows, vectors, running_mean=False)
            yield rows.append_column("learned_from", pa.repeat(is_learned, len(rows))), vectors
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


def _author_vectors(dataset: DebateDataset, encoder: nn.Module) -> Vectors:
    """A row for each person and community of the graphs, with zeros for those who have no vector."""
    if not (authors := authors_of(encoder)):
        raise DebateGraphError(
            "the model has no author vectors; `train GRAPHS --history DUMP` learns them, and says so "
            "if they gain nothing"
        )
    note_authors_without_vectors(dataset, encoder)
    members: dict[tuple[int, str], tuple[str, str, int, list[str]]] = {}
    for names, subreddit, thread in _thread_people(dataset):
        key = authors.community_key(subreddit, thread)
        community = subreddit or f"unnamed-{key % 16**6:06x}"  # the model holds no names
        for name, row in zip(names, authors.rows(names, subreddit, thread).tolist(), strict=True):
            members.setdefault((key, name.casefold()), (name, community, row, []))[3].append(thread)
    if not members:
        raise DebateGraphError(f"{dataset.folders[0]}: no comment has an author")
    ids, communities, rows, threads = zip(*members.values(), strict=True)

    def of_members(column: torch.Tensor) -> np.ndarray:
        return torch.cat([column, torch.zeros_like(column[:1])])[list(rows)].numpy()  # -1: none

    columns = {
        "id": ids,
        "community": communities,
        "exchanges": of_members(authors.exchanges),
        "threads": of_members(authors.threads),
        "learned_from": [any(map(authors.learned_from, own)) for own in threads],
        "thread_id": [own[0] for own in threads],
        "thread_ids": threads,
    }
    return pa.table(columns), of_members(authors.vectors)


@torch.no_grad()
def _participant_vectors(
    dataset: DebateDataset, encoder: nn.Module, participants: nn.Module
) -> Iterator[Vectors]:
    """Each thread's comments in the graph's order, with the vectors of their authors at that time."""
    device = best_device()
    backbone = encoder.to(device).eval().backbone if isinstance(encoder, DebateEncoder) else None
    participants.to(device).eval()
    for data in batches(dataset, "Embedding", whole_threads=True):
        data = data.to(device)
        vectors = participants(backbone(data) if backbone else data)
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
