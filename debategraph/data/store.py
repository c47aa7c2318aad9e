"""The folders that ``build`` wrote: what they hold, and each graph as arrays. It needs no torch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from debategraph.data.arrays import Graph
from debategraph.data.features import Features
from debategraph.data.records import graphs_record
from debategraph.errors import DebateGraphError
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import GRAPHS, REPORT
from debategraph.storage.shards import read_text, read_values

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
        for entry in self._entries:
            graph: dict[str, Any] = {}
            for key, value in read_values(entry.shard, entry.digest, entry.number).items():
                store, _, name = key.partition("/")
                if store:
                    graph.setdefault(store, {})[name] = value
                else:
                    graph[name] = value
            yield graph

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
