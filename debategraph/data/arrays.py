"""Read a graph's thread and features out of its arrays, without importing torch.

A ``Graph`` is a ``HeteroData``, or the nested dict of NumPy arrays that a ``GraphStore`` gives.
Both are indexed alike: ``graph["comment"]["depth"]``, ``graph["Attack"]["edge_index"]``.
"""

import math
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from debategraph.threads import ADU, KINDS, RELATION_TYPES, STANCES, Comment, Relation, Thread

if TYPE_CHECKING:
    from debategraph.data.features import Features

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
