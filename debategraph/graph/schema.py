"""The node and edge types of a debate graph, and the features that its nodes carry."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.errors import DebateGraphError
from debategraph.reader.counts import COUNT_NAMES, HABIT_NAMES
from debategraph.reader.settings import BackboneSettings
from debategraph.threads import ADU, KINDS, RELATION_TYPES, Comment, Relation, Thread

ATTACK, ATTACKED_BY = ("adu", "Attack", "adu"), ("adu", "AttackedBy", "adu")
SUPPORT, SUPPORTED_BY = ("adu", "Support", "adu"), ("adu", "SupportedBy", "adu")
REPLIES_TO, REPLIED_BY = ("comment", "RepliesTo", "comment"), ("comment", "RepliedBy", "comment")
PART_OF, CONTAINS = ("adu", "PartOf", "comment"), ("comment", "Contains", "adu")
REVERSE = {ATTACK: ATTACKED_BY, SUPPORT: SUPPORTED_BY, REPLIES_TO: REPLIED_BY, PART_OF: CONTAINS}
NODE_TYPES = ["comment", "adu"]
EDGE_TYPES = [edge_type for pair in REVERSE.items() for edge_type in pair]
METADATA = (NODE_TYPES, EDGE_TYPES)
_FLAGS = ("placeholder", "orphan", "deleted")


class Parts(NamedTuple):
    """The columns of ``x``: the first four of comments, the others of ADUs."""

    summary: Tensor
    counts: Tensor
    habits: Tensor
    info: Tensor
    adu_mean: Tensor
    is_premise: Tensor
    is_title: Tensor


@dataclass(frozen=True)
class Features:
    """What the numbers in a graph mean. A model only takes graphs with the features it knows.

    Attributes:
        dim: the size of a token's state.
        info: the names of the info scores.
        tokens: whether the graph holds every token's state.
    """

    backbone: BackboneSettings
    dim: int
    info: tuple[str, ...] = ()
    tokens: bool = False

    def parts(self, x: Mapping[str, Tensor]) -> Parts:
        sizes = [4 * self.dim, len(COUNT_NAMES), len(HABIT_NAMES), len(self.info)]
        found, needed = (x["comment"].shape[1], x["adu"].shape[1]), (sum(sizes), self.dim + 2)
        if found != needed:
            raise DebateGraphError(
                f"comments and ADUs have {found} features, but {needed} are needed"
            )
        summary, counts, habits, info = x["comment"].split(sizes, dim=1)
        adu = x["adu"]
        return Parts(summary, counts, habits, info, adu[:, :-2], adu[:, -2] > 0, adu[:, -1] > 0)

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def of(cls, data: HeteroData) -> set["Features"]:
        """The distinct features of the graphs in a batch."""
        texts = {data.features} if isinstance(data.features, str) else set(data.features)
        return {msgspec.json.decode(text, type=cls) for text in texts}

    def differences(self, graphs: "Features") -> list[str]:
        """Why a model of these features cannot read ``graphs``; empty if it can."""
        pairs = {
            "backbone": (self.backbone.name, graphs.backbone.name),
            "context tokens": (self.backbone.context_tokens, graphs.backbone.context_tokens),
            "feature size": (self.dim, graphs.dim),
        }
        found = [f"{name} {b}, not {a}" for name, (a, b) in pairs.items() if a != b]
        if self.info != graphs.info:
            odd = sorted(set(self.info) ^ set(graphs.info)) or ["their order"]
            found.append(f"other info scores ({', '.join(odd[:3])}{', ...' * (len(odd) > 3)})")
        if self.tokens and not graphs.tokens:
            found.append("no token states (build with --span-encoder lstm-minus)")
        return found


def graph_structure(thread: Thread) -> HeteroData:
    """A thread's graph without its features. Every edge type is there, even if empty."""
    data, comments, parents = HeteroData(), thread.comments, thread.parents()
    data.thread_id = thread.id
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
    for name in _FLAGS:
        node[name] = torch.tensor([getattr(comment, name) for comment in comments])

    adus = [(i, j, adu) for i, comment in enumerate(comments) for j, adu in enumerate(comment.adus)]
    node, number = data["adu"], {(i, j): k for k, (i, j, _) in enumerate(adus)}
    node.id = [f"{comments[i].id}:{j}" for i, j, _ in adus]
    node.span = _pairs([(adu.start, adu.end) for *_, adu in adus])
    node.kind = torch.tensor([KINDS.index(adu.kind) for *_, adu in adus], dtype=torch.long)
    node.is_title = torch.tensor(
        [a.end <= comments[i].title_length for i, _, a in adus], dtype=torch.bool
    )

    _connect(data, REPLIES_TO, list(enumerate(parents))[1:])
    _connect(data, PART_OF, [(k, i) for (i, _), k in number.items()])
    for edge_type in (ATTACK, SUPPORT):
        relations = [relation for relation in thread.relations if relation.type == edge_type[1]]
        _connect(
            data,
            edge_type,
            [(number[r.source], number[r.target]) for r in relations],
            is_inner=torch.tensor([r.is_inner for r in relations], dtype=torch.bool),
            confidence=torch.tensor([r.confidence for r in relations], dtype=torch.float),
        )
    return data


def graph_thread(data: HeteroData) -> Thread:
    """The annotated thread that one graph was built from."""
    node = data["comment"]
    columns: Mapping[str, Any] = {
        name: node[name].tolist() for name in ("depth", "title_length", *_FLAGS)
    } | {
        name: [None if math.isnan(v) else v for v in node[name].tolist()]
        for name in ("created_utc", "score")
    }
    parent = dict(data[REPLIES_TO].edge_index.T.tolist())
    comments = [
        Comment(
            id=name,
            parent_id=node.id[parent[i]] if i in parent else None,
            author=node.author[i] or None,
            text=node.text[i],
            extra=msgspec.json.decode(node.extra[i]),
            **{key: values[i] for key, values in columns.items()},
        )
        for i, name in enumerate(node.id)
    ]
    places, spans, kinds = {}, data["adu"].span.tolist(), data["adu"].kind.tolist()
    for adu, owner in sorted(data[PART_OF].edge_index.T.tolist()):
        places[adu] = owner, len(comments[owner].adus)
        comments[owner].adus.append(ADU(spans[adu][0], spans[adu][1], KINDS[kinds[adu]]))
    relations = [
        Relation(places[source], places[target], kind, round(confidence, 6))
        for kind in RELATION_TYPES
        for (source, target), confidence in zip(
            data[kind].edge_index.T.tolist(), data[kind].confidence.tolist(), strict=True
        )
    ]
    return Thread(data.thread_id, comments, relations)


def node_values(data: HeteroData, node_type: str, name: str) -> list[str]:
    """A text attribute for every node, of one graph or of a batch, which nests them."""
    values = data[node_type][name]
    return values if isinstance(data.thread_id, str) else [v for graph in values for v in graph]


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
