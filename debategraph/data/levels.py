"""The levels that can have labels: comments, ADUs, authors, threads, relations and held-out links.

Each is a subclass of :class:`Level`, listed in ``LEVELS``. It locates its items in stored graphs,
attaches values to them, and pools the vectors of nodes into theirs.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity
from torch_geometric.data import HeteroData
from torch_geometric.utils import scatter

from debategraph.data.authors import WROTE, Authors, people
from debategraph.data.schema import ATTACK, PAIR, RELATIONS, adu_owners, node_values, relation_ends
from debategraph.data.store import NodeFinder
from debategraph.data.views import with_held_out_links
from debategraph.errors import DebateGraphError
from debategraph.labels.files import Label
from debategraph.labels.table import Item
from debategraph.threads import Thread, bare_id

Located = Iterator[tuple[Item, Label]]
Columns = dict[str, Tensor]  # named groups of columns, each with a row for every node or item
PAIRS_AT_ONCE = 8192


class NodeInputs(NamedTuple):
    """The features of the nodes, by group. ``parents`` has those of each comment's parent."""

    comments: Columns
    parents: Tensor
    adus: Columns


class Level:
    """The items of one level in a graph or a batch.

    Attributes:
        node: The node type whose vectors are pooled.
        whole_threads: Whether an item needs its whole thread, which batches then do not split.
        spans_threads: Whether an item recurs in other threads, where its label may have been learned.
        is_structural: Whether its labels are the graph's own edges, which any training on it has seen.
    """

    name: ClassVar[str]
    node: ClassVar[str] = "comment"
    whole_threads: ClassVar[bool] = True
    spans_threads: ClassVar[bool] = False
    is_structural: ClassVar[bool] = False

    def __init__(self, data: HeteroData) -> None:
        self.data = data

    @classmethod
    def locate(cls, graphs: Any, rows: Sequence[Label]) -> Located:
        """Find the items that the rows of a label file name."""
        find = NodeFinder(graphs, cls.node, [row.id for row in rows])
        return (_located(*find(row.id, row.place, row.thread), row) for row in rows)

    @staticmethod
    def comments(thread: Thread) -> Sequence[int]:
        """For each position that an item can have, the position of its comment."""
        return range(len(thread.comments))

    @classmethod
    def attach(cls, data: HeteroData, columns: Mapping[str, Mapping[int, Any]]) -> HeteroData:
        """Give one graph's items attributes, from their values by position.

        The other items get False in a mask, and -1 elsewhere.
        """
        for name, values in columns.items():
            cls(data)._write(name, values, False if name.endswith("_mask") else -1)
        return data

    def in_parts(self) -> Iterator["Level"]:
        """The same items, in portions that fit into memory."""
        yield self

    def read(self, name: str = "y") -> Tensor:
        """An attached attribute of the items; -1 where there is none, or where it is not ``owned``."""
        stores = self._stores()
        if name not in stores[0][0]:
            return torch.full_like(self.owned, -1, dtype=torch.long)
        return torch.cat([store[name] for store, _ in stores]).masked_fill(~self.owned, -1)

    @cached_property
    def owned(self) -> Tensor:
        """The items that this batch answers for. A large thread's ancestors recur in several."""
        return self.data["comment"].owned.all().expand(sum(size for _, size in self._stores()))

    def ids(self) -> pa.Table:
        """A row for each item, with its ``thread_id`` and its own ids."""
        raise NotImplementedError

    def pool(self, x: Tensor) -> Tensor:
        """From a row for each node of the type ``node`` to a row for each item."""
        return x

    def vectors(self, z: Mapping[str, Tensor]) -> Tensor:
        """A vector for each item, from an encoder's vectors by node type."""
        return self.pool(z[self.node])

    def own_features(self, meaning: Tensor) -> Tensor:
        """What an item has beyond its nodes, given the ADUs' text vectors."""
        return meaning.new_zeros(len(self.owned), 0)

    def pool_inputs(self, inputs: NodeInputs, z: Tensor | None = None) -> Columns:
        """What a linear classifier reads of each item: the nodes' inputs, and their vectors ``z``."""
        return inputs.comments | {"parent": inputs.parents} | _vector(z)

    def _stores(self) -> list[tuple[Any, int]]:
        """Where the items' attributes lie, and how many items each store has."""
        return [(self.data[self.node], self.data[self.node].num_nodes)]

    def _write(self, name: str, values: Mapping[int, Any], missing: Any) -> None:
        stores, sizes = zip(*self._stores(), strict=True)
        column = [values.get(position, missing) for position in range(sum(sizes))]
        parts = torch.tensor([*column, missing])[:-1].split(sizes)
        for store, part in zip(stores, parts, strict=True):
            store[name] = part

    def _thread_ids(self, comments: Tensor) -> pa.Array:
        return pa.array(self.data.thread_id).take(self.data["comment"].batch[comments].tolist())


class CommentLevel(Level):
    name = "comment"
    whole_threads = False

    @cached_property
    def owned(self) -> Tensor:
        return self.data["comment"].owned

    def ids(self) -> pa.Table:
        threads = self._thread_ids(torch.arange(len(self.owned)))
        return pa.table({"thread_id": threads, "id": node_values(self.data, "comment", "id")})


class ADULevel(Level):
    name = node = "adu"
    whole_threads = False

    @staticmethod
    def comments(thread: Thread) -> Sequence[int]:
        return [i for i, comment in enumerate(thread.comments) for _ in comment.adus]

    @cached_property
    def owner(self) -> Tensor:
        return adu_owners(self.data)

    @cached_property
    def owned(self) -> Tensor:
        return self.data["comment"].owned[self.owner] & (self.owner >= 0)

    def ids(self) -> pa.Table:
        comments = CommentLevel(self.data).ids().take(self.owner.clamp(min=0).cpu().numpy())
        start, end = self.data["adu"].span.cpu().numpy().T
        own = pa.array(node_values(self.data, "adu", "id"), pa.string())
        columns = {"thread_id": comments["thread_id"], "id": own, "comment_id": comments["id"]}
        return pa.table(columns | {"start": start, "end": end})

    def pool_inputs(self, inputs: NodeInputs, z: Tensor | None = None) -> Columns:
        around = {f"comment's {name}": x[self.owner] for name, x in inputs.comments.items()}
        return inputs.adus | _vector(z) | around


class ThreadLevel(Level):
    name = "thread"

    @classmethod
    def locate(cls, graphs: Any, rows: Sequence[Label]) -> Located:
        """An id that no thread has exactly may differ from one in its letter case."""
        ids = {name.lower(): name for name in graphs.thread_ids}
        ids |= {name: name for name in graphs.thread_ids}
        for row in rows:
            name = bare_id(row.id)
            if not (thread := ids.get(name) or ids.get(name.lower())):
                raise DebateGraphError(
                    f"{row.place}: the graphs have no thread with the id {name!r}"
                )
            yield _located(thread, 0, row)

    def ids(self) -> pa.Table:
        return pa.table({"thread_id": self.data.thread_id, "id": self.data.thread_id})

    def pool(self, x: Tensor) -> Tensor:
        node = self.data["comment"]
        is_real = ~node.placeholder
        return scatter(x[is_real], node.batch[is_real], dim_size=len(self.owned), reduce="mean")

    def pool_inputs(self, inputs: NodeInputs, z: Tensor | None = None) -> Columns:
        starts, of_comments = self.data["comment"].ptr, inputs.comments | _vector(z)
        own = {"post": of_comments["text"][starts[:-1]], "size": starts.diff().log()[:, None]}
        return {name: self.pool(x) for name, x in of_comments.items()} | own

    def _stores(self) -> list[tuple[Any, int]]:
        ids = self.data.thread_id
        return [(self.data.stores[0], 1 if isinstance(ids, str) else len(ids))]


class AuthorLevel(Level):
    """An author in one thread. An attribute ``y`` lies on each of their comments, as ``author_y``."""

    name = "author"
    spans_threads = True

    @classmethod
    def locate(cls, graphs: Any, rows: Sequence[Label]) -> Located:
        """A row that names no thread labels its author in all of them."""
        first: dict[str, dict[str, int]] = defaultdict(dict)  # by author, then by thread
        for index, thread in enumerate(graphs.thread_ids):
            text = graphs.text(index)
            for position, name in enumerate(people(text["comment/author"], text["comment/text"])):
                if name:
                    first[name].setdefault(thread, position)
        for row in rows:
            person = row.id.removeprefix("/").removeprefix("u/").casefold()
            places = [place for place in first[person].items() if row.thread in (None, place[0])]
            if not places:
                where = f"thread {row.thread} has" if row.thread else "the graphs have"
                raise DebateGraphError(
                    f"{row.place}: {where} no author {row.id!r} (bots and deleted accounts are none)"
                )
            yield from ((Item(*place, -1, unit=person), row) for place in places)

    @cached_property
    def authors(self) -> Authors:
        return Authors.of(self.data)

    @cached_property
    def owned(self) -> Tensor:
        return self.data["comment"].owned[self.authors.first]

    def read(self, name: str = "y") -> Tensor:
        node = self.data["comment"]
        of_comments = node.get(f"author_{name}", torch.full_like(node.depth, -1))
        return self.authors.shared(of_comments).masked_fill(~self.owned, -1)

    def ids(self) -> pa.Table:
        names = pa.array(self.authors.names, pa.string())
        return pa.table({"thread_id": self._thread_ids(self.authors.first), "id": names})

    def pool(self, x: Tensor) -> Tensor:
        return self.authors.mean(x)

    def vectors(self, z: Mapping[str, Tensor]) -> Tensor:
        """The mean of their comments, and their own node's vector if ``AddAuthors`` made one."""
        has_nodes = "author" in z and WROTE in self.data.edge_types
        return torch.cat([super().vectors(z), *([z["author"]] if has_nodes else [])], dim=1)

    def pool_inputs(self, inputs: NodeInputs, z: Tensor | None = None) -> Columns:
        columns = super().pool_inputs(inputs, z)
        written = self.authors.of_comment
        size = written[written >= 0].bincount().log()[:, None]
        return {name: self.pool(x) for name, x in columns.items()} | {"size": size}

    def _write(self, name: str, values: Mapping[int, Any], missing: Any) -> None:
        column = [*(values.get(first, missing) for first in self.authors.first.tolist()), missing]
        self.data["comment"][f"author_{name}"] = torch.tensor(column)[self.authors.of_comment]


class _PairLevel(Level):
    """Pairs of ADUs."""

    node = "adu"
    edge_types: ClassVar[Sequence[tuple[str, str, str]]]

    @cached_property
    def ends(self) -> Tensor:
        return torch.cat([self.data[e].edge_index for e in self.edge_types], dim=1)

    def ids(self) -> pa.Table:
        source, target = map(ADULevel(self.data).ids().take, self.ends.cpu().numpy())
        ends = {"source_id": source["id"], "target_id": target["id"]}
        return pa.table({"thread_id": source["thread_id"]} | ends)

    def pool(self, x: Tensor) -> Tensor:
        source, target = x[self.ends]
        return torch.cat([source, target, source * target], dim=1)

    def own_features(self, meaning: Tensor) -> Tensor:
        (source, target), owner = self.ends, adu_owners(self.data)
        inner = owner[source] == owner[target]
        step = (target - source) * inner
        columns = [5 * cosine_similarity(meaning[source], meaning[target]), inner, step > 0]
        columns += [step.abs() == 1, step.abs().log1p()]
        return torch.stack(columns, dim=1).to(meaning)

    def pool_inputs(self, inputs: NodeInputs, z: Tensor | None = None) -> Columns:
        source, target = self.ends
        owner, of_adus = adu_owners(self.data)[source], inputs.adus | _vector(z)
        both = {name: torch.cat([x[source], x[target]], dim=1) for name, x in of_adus.items()}
        around = {f"comment's {name}": x[owner] for name, x in inputs.comments.items()}
        return both | around | {"pair": self.own_features(of_adus["text"])}

    def _stores(self) -> list[tuple[Any, int]]:
        return [(self.data[e], self.data[e].num_edges) for e in self.edge_types]


class EdgeLevel(_PairLevel):
    """The Attack edges, then the Support edges."""

    name = "edge"
    edge_types = RELATIONS

    @classmethod
    def locate(cls, graphs: Any, rows: Sequence[Label]) -> Located:
        find = NodeFinder(
            graphs, "adu", [end or "" for row in rows for end in (row.id, row.target)]
        )
        index = {name: i for i, name in enumerate(graphs.thread_ids)}

        @cache
        def positions(thread: str) -> dict[tuple[int, int], int]:
            ends = relation_ends(graphs.stored(index[thread])).T.tolist()
            return {(source, target): i for i, (source, target) in enumerate(ends)}

        for row in rows:
            thread, source = find(row.id, row.place, row.thread)
            _, target = find(row.target or "", row.place, thread)
            if (source, target) not in positions(thread):
                raise DebateGraphError(
                    f"{row.place}: the graphs have no relation from {row.id!r} to {row.target!r}"
                )
            yield _located(thread, positions(thread)[source, target], row)

    @staticmethod
    def comments(thread: Thread) -> Sequence[int]:
        return [relation.source[0] for relation in thread.relations]

    def own_features(self, meaning: Tensor) -> Tensor:
        confidence = torch.cat([self.data[e].confidence for e in RELATIONS])
        attacks = torch.arange(len(confidence), device=meaning.device) < self.data[ATTACK].num_edges
        own = torch.stack([attacks, confidence], dim=1).to(meaning)
        return torch.cat([super().own_features(meaning), own], dim=1)


class LinkLevel(_PairLevel):
    """Relations that are taken out of the graph, and unrelated pairs beside them."""

    name = "link"
    edge_types = (PAIR,)
    is_structural = True

    def in_parts(self) -> Iterator[Level]:
        """A thread's candidate links are many. Each part takes their place in the batch."""
        if "y" in self.data[PAIR]:
            yield self
            return
        for part in self.ends.split(PAIRS_AT_ONCE, dim=1):
            self.data[PAIR].edge_index = part
            yield LinkLevel(self.data)

    @classmethod
    def attach(cls, data: HeteroData, columns: Mapping[str, Mapping[int, Any]]) -> HeteroData:
        data = with_held_out_links(data)
        true = data[PAIR].y
        data = super().attach(data, columns)
        # The graph's own classes count, since a random transform gives other pairs at each read.
        data[PAIR].y = true.where(data[PAIR].y >= 0, -1)
        return data


LEVELS: dict[str, type[Level]] = {
    level.name: level
    for level in (CommentLevel, ADULevel, AuthorLevel, EdgeLevel, ThreadLevel, LinkLevel)
}


def _located(thread: str, position: int, row: Label) -> tuple[Item, Label]:
    return Item(thread, position, -1, unit=thread), row


def _vector(z: Tensor | None) -> Columns:
    return {} if z is None else {"vector": z}
