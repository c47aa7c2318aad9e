"""Run an encoder, and its head, over stored graphs, a batch at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from random import Random

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from debategraph.data.batching import ThreadBatches
from debategraph.data.dataset import DebateDataset
from debategraph.data.levels import LEVELS, Columns, Level
from debategraph.data.schema import answers_parent, comment_parents, node_values
from debategraph.devices import best_device
from debategraph.errors import DebateGraphError
from debategraph.labels.table import Labels
from debategraph.models.classifiers import Sample
from debategraph.models.heads import Head
from debategraph.models.interface import EncodedBatch, input_groups, is_causal
from debategraph.models.text_features import text_logits
from debategraph.progress import progress
from debategraph.storage.vectors import Vectors

BATCH_COMMENTS = 2048


@dataclass
class Predicted:
    """A head's answers for some items.

    Attributes:
        ids: A row for each item.
        chosen: The class of each, or -1 where the head gives none.
        probabilities: ``[items, classes]``.
        true: The class to score each against, or -1.
    """

    ids: pa.Table
    chosen: Tensor
    probabilities: Tensor
    true: Tensor


def batches(dataset: DebateDataset, task: str, whole_threads: bool) -> Iterator[HeteroData]:
    """The graphs in their order, under a progress bar named ``task``."""
    loader = ThreadBatches(dataset, BATCH_COMMENTS, whole_threads)
    with progress(task, sum(dataset.sizes)) as advance:
        for data in map(loader.load, loader.plan()):
            yield data
            advance(int(data["comment"].owned.sum()))


@torch.no_grad()
def encode_all(
    dataset: DebateDataset,
    encoder: nn.Module,
    task: str,
    level: str = "comment",
    blocks: Collection[str] = (),
) -> Iterator[EncodedBatch]:
    """Encode the graphs in eval mode, in batches that suit the items of a ``level``."""
    device = best_device()
    encoder.to(device).eval()
    for data in batches(dataset, task, LEVELS[level].whole_threads or not is_causal(encoder)):
        encoded = EncodedBatch(encoder, data.to(device), blocks)
        if not encoded.of(LEVELS[level].node).isfinite().all():
            raise DebateGraphError(
                f"the model gives vectors that are not finite, in or after thread {data.thread_id[0]}; "
                "train it again with a lower learning rate"
            )
        yield encoded


def thread_vectors(
    dataset: DebateDataset, encoder: nn.Module, node: str, block: str | None = None
) -> Iterator[Vectors]:
    """Each thread's rows and vectors in the graph's order, however it was cut into batches."""

    def pieces() -> Iterator[tuple[str, pa.Table, np.ndarray, np.ndarray]]:
        for batch in encode_all(dataset, encoder, "Embedding", node, [block] if block else []):
            items, store = LEVELS[node](batch.data), batch.data[node]
            rows = described_comments(items) if node == "comment" else items.ids()
            rows = rows.filter(items.owned.cpu().numpy())
            whole = batch.blocks[block] if block else batch.of(node)
            vectors, position = (
                x[items.owned].cpu().numpy() for x in (whole.float(), store.position)
            )
            threads = batch.data.thread_id
            ends = store.batch[items.owned].bincount(minlength=len(threads)).cumsum(0).tolist()
            for thread, start, end in zip(threads, [0, *ends], ends, strict=False):
                yield thread, rows[start:end], vectors[start:end], position[start:end]

    for _, group in groupby(pieces(), itemgetter(0)):
        _, tables, vectors, positions = zip(*group, strict=True)
        order = np.concatenate(positions).argsort()
        yield pa.concat_tables(tables).take(order), np.concatenate(vectors)[order]


def described_comments(comments: Level) -> pa.Table:
    """Their ids, with each one's author, time, depth and placeholder flag, and its parent's position."""
    data = comments.data
    authors = pa.array(
        [name or None for name in node_values(data, "comment", "author")], pa.string()
    )
    rows = comments.ids().append_column("author", authors)
    for name in ("created_utc", "depth", "placeholder"):
        rows = rows.append_column(
            name, pa.array(data["comment"][name].cpu().numpy(), from_pandas=True)
        )
    parent = comment_parents(data)
    position = data["comment"].position[parent].masked_fill(parent < 0, -1)
    return rows.append_column("parent", pa.array(position.cpu().numpy()))


@torch.no_grad()
def labelled_sample(
    dataset: DebateDataset,
    labels: Labels,
    encoder: nn.Module | None = None,
    vectors: bool = False,
    most: int | None = None,
) -> Sample:
    """What the classifiers read of the labelled items, from threads in a random order.

    Args:
        encoder: Without one, the sample has only the graphs' own features.
        vectors: Whether the encoder's vectors are among the groups.
        most: Reading stops once there are so many items.
    """
    graphs = dataset.of_threads(labels.by_thread).with_labels(labels)
    graphs = graphs.subset(Random(0).sample(range(len(graphs)), len(graphs)))
    level, samples = LEVELS[labels.level], list[Sample]()
    for items, parts, groups in _classifier_inputs(graphs, level, encoder, vectors):
        y = items.read()
        groups = {name: x[y >= 0].cpu() for name, x in groups.items()}
        samples.append(Sample([x[y >= 0].cpu() for x in parts], groups, y=y[y >= 0].cpu()))
        if most and sum(len(sample.y) for sample in samples) >= most:
            break
    return Sample.joined(*samples)


def _classifier_inputs(
    graphs: DebateDataset, level: type[Level], encoder: nn.Module | None, vectors: bool
) -> Iterator[tuple[Level, list[Tensor], Columns]]:
    if encoder is None:
        for items in map(level, batches(graphs, "Reading labels", level.whole_threads)):
            yield items, [], items.pool_inputs(input_groups(items.data))
        return
    for encoded in encode_all(graphs, encoder, "Reading labels", level.name):
        items = level(encoded.data)
        yield (
            items,
            encoded.network_inputs(items),
            encoded.linear_inputs(items, vectors) | text_logits(items),
        )


@torch.no_grad()
def predict_items(dataset: DebateDataset, encoder: nn.Module, head: Head) -> Iterator[Predicted]:
    """What a head says of each batch of the graphs. Their ``y`` is what it is scored against."""
    head.to(best_device())
    for encoded in encode_all(dataset, encoder, "Predicting", head.level):
        data = encoded.data
        for items in LEVELS[head.level](data).in_parts():
            sample = Sample(mined=data["comment"].stance_probabilities)
            if head.linear_share < 1:
                sample.parts = encoded.network_inputs(items)
            if head.linear_share:
                sample.groups = encoded.linear_inputs(items, head.linear_reads_vectors)
            sample.groups |= text_logits(items)
            chosen, probabilities = head.predict(sample)
            if head.gives_stances:
                chosen[~answers_parent(data)] = -1
            true = items.read().masked_fill(chosen < 0, -1)
            owned = (x[items.owned].cpu() for x in (chosen, probabilities, true))
            yield Predicted(items.ids().filter(items.owned.cpu().numpy()), *owned)
