"""The node and edge types of a debate graph, a thread as such a graph, and its form in a shard."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.data.graph import DebateGraph
from debategraph.data.store import COMMENT_FLAGS
from debategraph.errors import DebateGraphError
from debategraph.nn.trees import parents_from_edges, parents_from_replies
from debategraph.storage.shards import read_values, write_values
from debategraph.threads import KINDS, STANCES, Comment, Thread

ATTACK, ATTACKED_BY = ("adu", "Attack", "adu"), ("adu", "AttackedBy", "adu")
SUPPORT, SUPPORTED_BY = ("adu", "Support", "adu"), ("adu", "SupportedBy", "adu")
REPLIES_TO, REPLIED_BY = ("comment", "RepliesTo", "comment"), ("comment", "RepliedBy", "comment")
PART_OF, CONTAINS = ("adu", "PartOf", "comment"), ("comment", "Contains", "adu")
REVERSE = {ATTACK: ATTACKED_BY, SUPPORT: SUPPORTED_BY, REPLIES_TO: REPLIED_BY, PART_OF: CONTAINS}
RELATIONS = (ATTACK, SUPPORT)
NODE_TYPES = ["comment", "adu"]
EDGE_TYPES = [edge_type for pair in REVERSE.items() for edge_type in pair]
PAIR = ("adu", "Pair", "adu")  # what a head is asked about; no message travels along it
METADATA = (NODE_TYPES, EDGE_TYPES)


def graph_structure(thread: Thread) -> HeteroData:
    """A thread's graph without its features. Every edge type is there, even if empty."""
    data = DebateGraph()
    data.thread_id = thread.id
    data.subreddit = thread.subreddit or ""
    comments = thread.comments
    named_parents = {c.id: c.named_parent for c in comments if c.named_parent is not None}
    data.named_parents = msgspec.json.encode(named_parents).decode()
    parents = thread.parents()
    depth = [0]
    for parent in parents[1:]:
        depth.append(depth[parent] + 1)
    node = data["comment"]
    node.id = [comment.id for comment in comments]
    node.author = _authors(comments)
    node.text = [comment.text for comment in comments]
    node.extra = [msgspec.json.encode(comment.extra).decode() for comment in comments]
    node.depth = torch.tensor(depth)
    node.title_length = torch.tensor([comment.title_length for comment in comments])
    for name in ("created_utc", "score"):
        values = [getattr(comment, name) for comment in comments]
        node[name] = torch.tensor(
            [math.nan if v is None else v for v in values], dtype=torch.double
        )
    for name in COMMENT_FLAGS:
        node[name] = torch.tensor([getattr(comment, name) for comment in comments])
    node.update(stance_columns(comments))

    adus = [(i, j, adu) for i, comment in enumerate(comments) for j, adu in enumerate(comment.adus)]
    number = {(i, j): k for k, (i, j, _) in enumerate(adus)}
    node = data["adu"]
    node.id = [f"{comments[i].id}:{j}" for i, j, _ in adus]
    node.span = _pairs([(adu.start, adu.end) for *_, adu in adus])
    node.kind = torch.tensor([KINDS.index(adu.kind) for *_, adu in adus], dtype=torch.long)
    node.is_title = torch.tensor(
        [a.end <= comments[i].title_length for i, _, a in adus], dtype=torch.bool
    )

    _connect(data, REPLIES_TO, list(enumerate(parents))[1:])
    _connect(data, PART_OF, [(k, i) for (i, _), k in number.items()])
    for edge_type in RELATIONS:
        relations = [relation for relation in thread.relations if relation.type == edge_type[1]]
        lost = [r for r in relations if r.source not in number or r.target not in number]
        if lost:
            raise DebateGraphError(f"thread {thread.id}: an end of {lost[0]} is no ADU")
        _connect(
            data,
            edge_type,
            [(number[r.source], number[r.target]) for r in relations],
            is_inner=torch.tensor([r.is_inner for r in relations], dtype=torch.bool),
            confidence=torch.tensor([r.confidence for r in relations], dtype=torch.float),
        )
    return _with_adu_texts(data)


def _with_adu_texts(data: DebateGraph) -> HeteroData:
    """They are cut from the comments' texts, so a shard need not hold them."""
    texts = data["comment"].text
    owners, spans = dict(data[PART_OF].edge_index.T.tolist()), data["adu"].span.tolist()
    data["adu"].text = [texts[owners[adu]][start:end] for adu, (start, end) in enumerate(spans)]
    return data.with_texts()


def stance_columns(comments: Sequence[Comment]) -> dict[str, Tensor]:
    """-1 where there is no stance, and NaN where there are no probabilities."""
    stances = [STANCES.index(c.stance) if c.stance else -1 for c in comments]
    probabilities = [c.stance_probabilities or [math.nan] * len(STANCES) for c in comments]
    return {
        "stance": torch.tensor(stances),
        "stance_probabilities": torch.tensor(probabilities).float(),
    }


def node_values(data: HeteroData, node_type: str, name: str) -> list[str]:
    """A text attribute for every node, of one graph or of a batch, which nests them."""
    values = data[node_type][name]
    return values if isinstance(data.thread_id, str) else [v for graph in values for v in graph]


def adu_owners(data: HeteroData) -> Tensor:
    return parents_from_edges(data[PART_OF].edge_index, data["adu"].num_nodes)


def relation_ends(data: HeteroData) -> Tensor:
    """The Attack edges, then the Support edges, ``[2, e]``."""
    return torch.cat([data[edge_type].edge_index for edge_type in RELATIONS], dim=1)


def check_confidences(edges: Mapping[Any, Tensor], confidences: Mapping[Any, Tensor]) -> None:
    """Refuse relations of which some were taken out of ``edge_index`` alone."""
    for e in RELATIONS:
        if e in edges and (count := len(confidences.get(e, ()))) > edges[e].shape[1]:
            raise DebateGraphError(
                f"{e[1]} has {edges[e].shape[1]} edges, but {count} confidences. PyG's dropout_edge "
                "leaves an edge's attributes and its reverse behind; use dg.transforms.DropRelations"
            )


def comment_parents(data: HeteroData) -> Tensor:
    return parents_from_replies(data[REPLIES_TO].edge_index, data["comment"].num_nodes)


def answers_parent(data: HeteroData) -> Tensor:
    """``[comments]`` of a graph or a batch: whether each has a text, and replies to one that has."""
    node, parent = data["comment"], comment_parents(data)
    written = [bool(text.strip()) for text in node_values(data, "comment", "text")]
    readable = node.deleted.new_tensor(written) & ~node.deleted & ~node.placeholder
    return readable & (parent >= 0) & ~node.orphan & readable[parent]


def _authors(comments: list[Comment]) -> list[str]:
    """Names that differ in letter case alone are one person, spelt as at their first comment."""
    spelling = {"[deleted]": ""}
    return [spelling.setdefault((c.author or "").casefold(), c.author or "") for c in comments]


def _pairs(pairs: list[tuple[int, int]]) -> Tensor:
    return torch.tensor(pairs, dtype=torch.long).reshape(-1, 2)


def _connect(
    data: HeteroData, edge_type: tuple[str, str, str], pairs: list[tuple[int, int]], **more: Tensor
) -> None:
    edge_index = _pairs(pairs).T.contiguous()
    data[edge_type].update({"edge_index": edge_index} | more)
    data[REVERSE[edge_type]].update({"edge_index": edge_index.flip(0)} | more)


def write_shard(path: Path, graphs: Sequence[HeteroData], summary: dict[str, Any]) -> None:
    write_values(path, map(_values, graphs), summary)


def read_graph(path: Path, digest: str, number: int) -> HeteroData:
    data = DebateGraph()
    stores = _stores(data)
    for key, value in sorted(read_values(path, digest, number).items()):
        store, _, name = key.partition("/")
        stores[store][name] = torch.from_numpy(value) if isinstance(value, np.ndarray) else value
    return _with_adu_texts(data)


def _values(data: HeteroData) -> dict[str, Any]:
    values = {}
    for prefix, store in _stores(data).items():
        for name, value in store.items():
            if isinstance(value, torch.Tensor):
                value = value.contiguous().numpy(force=True)
            values[f"{prefix}/{name}"] = value
    values.pop("adu/text", None)
    return values


def _stores(data: HeteroData) -> dict[str, Any]:
    """The graph's own attributes, then each node and edge type's, by their prefix in a shard."""
    nodes = {node_type: data[node_type] for node_type in NODE_TYPES}
    edges = {edge_type[1]: data[edge_type] for edge_type in EDGE_TYPES}
    return {"": data.stores[0]} | nodes | edges
