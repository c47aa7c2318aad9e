"""The matrix that a task scores, with a row for each of its items: from an encoder, or the user's own."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor, nn

from debategraph.data.dataset import DebateDataset
from debategraph.data.levels import LEVELS, Level
from debategraph.errors import DebateGraphError
from debategraph.labels.table import Labels
from debategraph.models.inference import batches, encode_all
from debategraph.scores import Array
from debategraph.storage.vectors import ids_path, read_vectors

Matrices = dict[str, Array]  # by name, each ``[items, columns]``


def encoder_vectors(
    dataset: DebateDataset, labels: Labels, encoder: nn.Module, blocks: Collection[str] = ()
) -> Matrices:
    """The items' vectors as ``model``, and each of the ``blocks`` under its name.

    If the encoder has author vectors, those are its vectors of authors.
    """
    graphs = dataset.of_threads(labels.by_thread).with_labels(labels, numbered=True)

    def pooled() -> Iterable[tuple[Level, dict[str, Tensor]]]:
        for encoded in encode_all(graphs, encoder, "Embedding", labels.level, blocks):
            items = LEVELS[labels.level](encoded.data)
            named = {name: items.pool(encoded.blocks[name]) for name in blocks}
            vectors = {"model": encoded.pooled(items)}
            for learned in encoded.author_vectors(items).values():
                vectors = {"model": learned, "mean of their comments": vectors["model"]}
            yield items, vectors | named

    return _in_order(labels, pooled())


def graph_vectors(
    dataset: DebateDataset, labels: Labels, read: Callable[[Level], dict[str, Tensor]]
) -> Matrices:
    """What ``read`` gives for the items of a batch of whole threads."""
    graphs = dataset.of_threads(labels.by_thread).with_labels(labels, numbered=True)
    every = map(LEVELS[labels.level], batches(graphs, "Reading features", whole_threads=True))
    return _in_order(labels, ((items, read(items)) for items in every))


def _in_order(labels: Labels, found: Iterable[tuple[Level, dict[str, Tensor]]]) -> Matrices:
    rows, parts = [], defaultdict(list)
    for items, matrices in found:
        row = items.read("row")
        rows.append(row[row >= 0].cpu())
        for name, x in matrices.items():
            parts[name].append(x[row >= 0].float().cpu())
    order = torch.cat(rows).argsort()
    if len(order) != len(labels):
        raise DebateGraphError(
            f"the dataset's transform leaves {len(order):,} of the {len(labels):,} items to score"
        )
    return {name: torch.cat(part)[order].numpy() for name, part in parts.items()}


class OwnVectors:
    """Vectors that the user brings, for the items of a level or for the nodes that those pool.

    Args:
        source: A file as ``embed`` writes it. Or a matrix, a ``.npy`` file without ids, or a dict of
            matrices by node type, whose rows are in the order of the dataset.
    """

    def __init__(self, source: Any, dataset: DebateDataset, level: str) -> None:
        self.dataset, self.level = dataset, LEVELS[level]
        self.name = str(source) if isinstance(source, str | Path) else "vectors"
        path = Path(source) if isinstance(source, str | Path) else None
        if path and (path.suffix.lower() != ".npy" or ids_path(path).exists()):
            tables, parts = zip(*read_vectors(path), strict=True)
            ids, matrix = pa.concat_tables(tables), np.concatenate(parts)
        else:
            matrix = self._matrix(source)
            ids = self._ids_in_order(len(matrix))
        if "thread_ids" in ids.column_names:  # an author's vector serves in each of these
            rows, threads = (
                f(ids["thread_ids"]) for f in (pc.list_parent_indices, pc.list_flatten)
            )
            ids, matrix = pa.table({"thread_id": threads, "id": ids["id"].take(rows)}), matrix[rows]
        if "id" not in ids.column_names:
            raise DebateGraphError(f"{self.name}: has no column id")
        self.matrix = torch.tensor(matrix, dtype=torch.float)
        self.has_threads = "thread_id" in ids.column_names
        self.rows = defaultdict(list)
        for row, key in enumerate(self._keys(ids)):
            self.rows[key].append(row)

    def of(self, labels: Labels) -> Array:
        """``[items, size]``"""
        is_own = self._are_of_items(labels)

        def read(items: Level) -> dict[str, Tensor]:
            nodes = items if is_own else LEVELS[items.node](items.data)
            x = self._find(nodes.ids(), last=is_own)
            x = x if is_own else items.pool(x)
            unusable = ~x.isfinite().all(1) & (items.read("row") >= 0)
            for row in items.ids().filter(unusable.numpy()).to_pylist():
                raise DebateGraphError(
                    f"{self.name}: has no finite vector for the {items.name} {row}"
                )
            return {"model": x}

        return graph_vectors(self.dataset, labels, read)["model"]

    def _are_of_items(self, labels: Labels) -> bool:
        """Whether the rows are those of authors or threads, and not of their comments."""
        if self.level.name == "author":
            names = {name for _, name in self.rows}
            return any(item.unit in names for item in labels)
        threads = [*self.dataset.thread_ids, *(thread for thread, _ in self.rows if thread)]
        known = set(map(str.casefold, threads))
        return self.level.name == "thread" and all(name in known for _, name in self.rows)

    def _keys(self, ids: pa.Table) -> list[tuple[str | None, str]]:
        threads = ids["thread_id"].to_pylist() if self.has_threads else [None] * len(ids)
        names = (str(name) for name in ids["id"].to_pylist())
        if self.level.name in ("author", "thread"):
            names = (name.casefold() for name in names)
        return list(zip(threads, names, strict=True))

    def _find(self, ids: pa.Table, last: bool) -> Tensor:
        """NaN where there is none. A participant has a row for each round, of which the ``last`` counts.

        A post and a comment may share an id, and then have their rows in that order.
        """
        met: dict[Any, int] = defaultdict(int)
        found = []
        for key in self._keys(ids):
            rows = self.rows.get(key, [])[-1:] if last else self.rows.get(key, [])[met[key] :]
            found.append(rows[0] if rows else -1)
            met[key] += 1
        index = torch.tensor(found, dtype=torch.long)
        return self.matrix[index].masked_fill(index[:, None] < 0, torch.nan)

    def _matrix(self, source: Any) -> Array:
        if isinstance(source, Mapping):
            source = source.get(self.level.name, source.get(self.level.node))
        try:
            if isinstance(source, str | Path):
                source = np.load(source)
            elif isinstance(source, Tensor):
                source = source.detach().float().cpu()
            matrix = np.asarray(source, np.float32)
        except (OSError, ValueError, TypeError, EOFError) as error:
            raise DebateGraphError(f"{self.name}: no matrix of numbers ({error})") from error
        if matrix.ndim != 2:
            raise DebateGraphError(f"{self.name}: has the shape {matrix.shape}, not [rows, size]")
        return matrix

    def _ids_in_order(self, count: int) -> pa.Table:
        names = dict.fromkeys([self.level.node, self.level.name])
        tables: dict[str, list[pa.Table]] = {name: [] for name in names if name != "edge"}
        for data in batches(self.dataset, "Reading ids", whole_threads=True):
            for name, found in tables.items():
                found.append(LEVELS[name](data).ids())
        joined = {name: pa.concat_tables(found) for name, found in tables.items()}
        for ids in joined.values():
            if len(ids) == count:
                return ids
        there = " and ".join(f"{len(ids):,} {name}s" for name, ids in joined.items())
        raise DebateGraphError(f"{self.name}: has {count:,} rows, but the graphs have {there}")
