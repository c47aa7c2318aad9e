"""The folders that ``build`` wrote: each graph as arrays or as its thread, found by ids. It needs no torch.

A ``Graph`` is a ``HeteroData``, or the nested dict of NumPy arrays that a ``GraphStore`` gives.
Both are indexed alike: ``graph["comment"]["depth"]``, ``graph["Attack"]["edge_index"]``.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import msgspec
import numpy as np

from debategraph.data.features import Features
from debategraph.data.sources import graphs_record
from debategraph.errors import DebateGraphError, unknown
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import GRAPHS, REPORT
from debategraph.storage.shards import read_text, read_values
from debategraph.threads import (
    ADU,
    KINDS,
    RELATION_TYPES,
    STANCES,
    Comment,
    Relation,
    Thread,
    bare_id,
)

Graph = Any
COMMENT_FLAGS = ("placeholder", "orphan", "deleted", "unreadable", "stance_from_table")


def graph_thread(graph: Graph) -> Thread:
    """The annotated thread that one graph was built from."""
    comments = _comments(graph)
    spans = graph["adu"]["span"].tolist()
    kinds = graph["adu"]["kind"].tolist()
    places = {}
    for adu, owner in sorted(graph["PartOf"]["edge_index"].T.tolist()):
        start, end = spans[adu]
        places[adu] = (owner, len(comments[owner].adus))
        comments[owner].adus.append(ADU(start, end, KINDS[kinds[adu]]))
    relations = []
    for kind in RELATION_TYPES:
        ends = graph[kind]["edge_index"].T.tolist()
        confidences = graph[kind]["confidence"].tolist()
        for (source, target), confidence in zip(ends, confidences, strict=True):
            relations.append(Relation(places[source], places[target], kind, round(confidence, 6)))
    return Thread(graph["thread_id"], comments, relations, graph["subreddit"] or None)


def feature_block(graph: Graph, features: "Features", node: str, block: str) -> np.ndarray:
    """The columns of a node type's ``x`` that have this name, ``[nodes, width]``."""
    widths = features.blocks(node)
    parts = np.split(np.asarray(graph[node]["x"]), np.cumsum(list(widths.values()))[:-1], axis=1)
    return dict(zip(widths, parts, strict=True))[block]


def _comments(graph: Graph) -> list[Comment]:
    node = graph["comment"]
    parents = dict(graph["RepliesTo"]["edge_index"].T.tolist())
    ids = node["id"]
    columns = {name: node[name].tolist() for name in ("depth", "title_length", *COMMENT_FLAGS)}
    for name in ("created_utc", "score"):
        columns[name] = [None if math.isnan(value) else value for value in node[name].tolist()]
    columns["id"] = ids
    columns["parent_id"] = [ids[parents[i]] if i in parents else None for i in range(len(ids))]
    named_parents = msgspec.json.decode(graph["named_parents"])
    columns["named_parent"] = [None, *map(named_parents.get, ids[1:])]
    columns["author"] = [author or None for author in node["author"]]
    columns["text"] = node["text"]
    columns["extra"] = [msgspec.json.decode(extra) for extra in node["extra"]]
    columns["stance"] = [STANCES[k] if k >= 0 else None for k in node["stance"].tolist()]
    columns["stance_probabilities"] = [
        None if math.isnan(row[0]) else tuple(round(p, 6) for p in row)
        for row in node["stance_probabilities"].tolist()
    ]
    rows = zip(*columns.values(), strict=True)
    return [Comment(**dict(zip(columns, row, strict=True))) for row in rows]


if TYPE_CHECKING:
    from debategraph.data.dataset import DebateDataset

Graphs: TypeAlias = "str | Path | DebateDataset"
REBUILD = "Give them a model's features with: debategraph build GRAPHS -o NEW --for-model MODEL"


@dataclass
class _Shard:
    file: str
    digest: str
    threads: list[tuple[str, int]]


@dataclass
class _Manifest:
    features: Features
    shards: list[_Shard]


class StoredGraph(NamedTuple):
    """Where one graph lies: it is the ``number``-th of its ``shard``, and has ``size`` comments."""

    shard: Path
    digest: str
    number: int
    thread_id: str
    size: int

    @property
    def folder(self) -> Path:
        return self.shard.parents[1]

    def read(self) -> Graph:
        """The graph as nested dicts of NumPy arrays, which are quicker to make than a ``HeteroData``."""
        graph: dict[str, Any] = {}
        for key, value in read_values(self.shard, self.digest, self.number).items():
            store, _, name = key.partition("/")
            if store:
                graph.setdefault(store, {})[name] = value
            else:
                graph[name] = value
        return graph


class GraphStore:
    """The graphs of one or more folders, read when asked for.

    Attributes:
        features: what the columns of ``x`` mean. All the folders must agree on it.
        manifests: the ``manifest.json`` of each folder.
    """

    def __init__(self, *folders: str | Path) -> None:
        if not folders:
            raise DebateGraphError("name at least one folder of graphs")
        self.manifests = [GRAPHS.read(Path(folder)) for folder in folders]
        self.features = GRAPHS.read_as(Path(folders[0]), _Manifest).features
        self.folders = [Path(folder).resolve() for folder in folders]
        self._entries: list[StoredGraph] = []
        for folder in map(Path, folders):
            manifest = GRAPHS.read_as(folder, _Manifest)
            differences = self.features.differences(manifest.features)
            differences = differences or manifest.features.differences(self.features)
            if differences:
                raise DebateGraphError(
                    f"{folder} and {folders[0]} differ: {'; '.join(differences)}. {REBUILD}"
                )
            for shard in manifest.shards:
                path = folder.resolve() / shard.file
                for number, (thread_id, size) in enumerate(shard.threads):
                    self._entries.append(StoredGraph(path, shard.digest, number, thread_id, size))

    def indices(self) -> Sequence[int]:
        return range(len(self._entries))

    def __len__(self) -> int:
        return len(self.indices())

    def __iter__(self) -> Iterator[Graph]:
        return (entry.read() for entry in self._entries)

    @property
    def entries(self) -> list[StoredGraph]:
        """Where each graph lies."""
        return [self._entries[i] for i in self.indices()]

    @property
    def stance_tables(self) -> list[dict[str, str]]:
        """The name and the fingerprint of each table whose stances took the place of the miner's."""
        return [table for manifest in self.manifests for table in manifest.get("stances", [])]

    @property
    def thread_ids(self) -> list[str]:
        """The id of each graph's thread."""
        return [self._entries[i].thread_id for i in self.indices()]

    @property
    def sizes(self) -> list[int]:
        """The number of comment nodes in each graph."""
        return [self._entries[i].size for i in self.indices()]

    @property
    def reports(self) -> list[dict[str, Any]]:
        """How the input of each folder was read, where the folder still has its ``report.json``."""
        return [REPORT.read(folder) for folder in self.folders if REPORT.describes(folder)]

    def position(self, thread_id: str) -> int:
        """Find a thread among these graphs.

        Args:
            thread_id: The thread's id, with or without ``t3_``.

        Returns:
            The position of its graph.
        """
        ids = self.thread_ids
        if bare_id(thread_id) not in ids:
            raise unknown("thread", thread_id, ids)
        return ids.index(bare_id(thread_id))

    def text(self, index: int) -> dict[str, Any]:
        """One graph's ids, authors and text, without reading its arrays.

        Args:
            index: The graph's position among these graphs.

        Returns:
            A dict with keys such as ``comment/id`` and ``comment/text``, each with a list.
        """
        entry = self._entries[self.indices()[index]]
        return read_text(entry.shard, entry.digest, entry.number)

    def miner_record(self) -> TrainingRecord:
        """What the miners that built these graphs were trained or tuned on."""
        record = TrainingRecord()
        for folder in {entry.folder for entry in self._entries}:
            record |= graphs_record(folder)
        return record

    def check_distinct(self) -> None:
        """Refuse a thread that is in the graphs twice."""
        folders: dict[str, Path] = {}
        for entry in self.entries:
            if entry.thread_id in folders:
                raise DebateGraphError(
                    f"thread {entry.thread_id} is in the graphs more than once "
                    f"({folders[entry.thread_id]} and {entry.folder}), and would be counted twice; "
                    "name folders that share no thread, or build their dumps together"
                )
            folders[entry.thread_id] = entry.folder


def open_graphs(*graphs: Graphs) -> GraphStore:
    """All of some folders or datasets as one. A dataset keeps its subset and its transform."""
    if not all(isinstance(part, str | Path) for part in graphs):
        from debategraph.data.dataset import as_dataset  # the caller has imported torch already

        return as_dataset(*graphs)
    store = GraphStore(*graphs)
    store.check_distinct()
    return store


Node = tuple[str, int]  # a thread's id, and a position among its comments, ADUs or relations


class NodeFinder:
    """Looks up the ``wanted`` ids, which may be bare or have Reddit's ``t1_`` or ``t3_``."""

    def __init__(self, graphs: GraphStore, node: str, wanted: Iterable[str]) -> None:
        self.node = node
        self._nodes: dict[str, dict[Node, str]] = defaultdict(dict)  # by the id in lower case
        names = {bare_id(name).lower() for name in wanted}
        for index, thread in enumerate(graphs.thread_ids):
            for position, name in enumerate(graphs.text(index)[f"{node}/id"]):
                if name.lower() in names:
                    self._nodes[name.lower()][thread, position] = name

    def __call__(self, name: str, place: str, thread: str | None = None) -> Node:
        """The one node with this id. ``place`` says where the id stands, for an error."""
        spellings = self._nodes[bare_id(name).lower()]
        nodes = [node for node in spellings if thread in (None, node[0])]
        nodes = [node for node in nodes if spellings[node] == bare_id(name)] or nodes
        if self.node == "comment" and name != bare_id(name):
            is_post = name.startswith("t3_")
            nodes = [node for node in nodes if (node[1] == 0) == is_post]
        if not nodes:
            raise DebateGraphError(f"{place}: the graphs have no {self.node} with the id {name!r}")
        if len(nodes) > 1:
            raise DebateGraphError(
                f"{place}: several nodes have the id {name!r}; write t1_ for a comment or t3_ for a "
                "post, or add a thread_id column"
            )
        return nodes[0]
