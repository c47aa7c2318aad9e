"""Compose edge types into meta-paths, with a bounded number of neighbours for each node."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.utils import coalesce, lexsort

from debategraph.errors import DebateGraphError, unknown

EdgeType = tuple[str, str, str]
Nodes = Mapping[str, Tensor]
Edges = Mapping[EdgeType, Tensor]


def resolve_path(path: Sequence[str | EdgeType], edge_types: Sequence[EdgeType]) -> list[EdgeType]:
    """The edge types of a path given by edge names, or by triples where a name is ambiguous."""
    steps: list[EdgeType] = []
    for step in path:
        named = [e for e in edge_types if step == e[1] or tuple(step) == tuple(e)]
        if not named:
            raise unknown("edge", step, [edge[1] for edge in edge_types])
        fitting = [edge for edge in named if not steps or edge[0] == steps[-1][2]]
        if len(fitting) != 1:
            fault = "is ambiguous; give the triple" if fitting else "cannot follow the step before"
            raise DebateGraphError(f"meta-path {list(path)}: {step!r} {fault}")
        steps.append(fitting[0])
    if not steps:
        raise DebateGraphError("a meta-path needs at least one edge")
    return steps


def compose(
    paths: Sequence[Sequence[EdgeType]], edges: Edges, weights: Edges, ranks: Nodes, limit: int
) -> list[tuple[Tensor, Tensor]]:
    """For each path, the (start, end) pairs ``[2, e]`` that it joins, each once, and their weights.

    A route weighs the product of its edges' ``weights``, and a pair as much as its best route.
    At every step a node keeps its ``limit`` heaviest sources, so a hub costs ``limit`` edges for
    each neighbour and not the square. Among equals those of higher ``ranks`` stay, so that the
    nodes' numbering decides nothing.
    """
    steps = {
        e: _capped(index, weights.get(e, ranks[e[0]].new_ones(index.shape[1])), ranks[e[0]], limit)
        for e, index in edges.items()
    }
    joined = []
    for first, *others in paths:
        reached, weight = steps[first]
        for e in others:
            (middle, end), further = steps[e]
            degree = reached[1].bincount(minlength=len(ranks[e[0]]))
            count = degree[middle]
            step = torch.repeat_interleave(count)
            before = (degree.cumsum(0) - degree)[middle[step]] + places_in_runs(count)
            routes = torch.stack([reached[0, before], end[step]])
            reached, weight = _capped(
                routes, weight[before] * further[step], ranks[first[0]], limit
            )
        joined.append((reached, weight))
    return joined


class Neighbours(NamedTuple):
    """The pairs that some meta-paths join, over one numbering of the nodes of all types.

    A *view* is what a node gathers along a path. Along all the paths on which it has no neighbour
    that is the node itself, so only a node and a path with neighbours need a view of their own.

    Attributes:
        pairs: For each path, ``[2, pairs]`` in the numbering of its own node types.
        weight, source, view: ``[pairs]`` of all the paths; ``view`` is the one that a pair adds to.
        node, path: ``[views]``, whose each of those views is.
        rows: By node type, ``[nodes, paths that end there]``: the place of each view in a list of
            all the nodes and then those views. A type at which no path ends has one column.
    """

    pairs: list[Tensor]
    weight: Tensor
    source: Tensor
    view: Tensor
    node: Tensor
    path: Tensor
    rows: dict[str, Tensor]


def neighbours(
    paths: Sequence[Sequence[EdgeType]], edges: Edges, weights: Edges, ranks: Nodes, limit: int
) -> Neighbours:
    """What :func:`compose` gives, laid out for one pass of attention over all the paths."""
    pairs, strengths = zip(*compose(paths, edges, weights, ranks, limit), strict=True)
    sizes = [len(rank) for rank in ranks.values()]
    start = {node: sum(sizes[:i]) for i, node in enumerate(ranks)}
    total, sources, keys = sum(sizes), [], []
    for number, (path, (source, target)) in enumerate(zip(paths, pairs, strict=True)):
        sources.append(source + start[path[0][0]])
        keys.append(target + (start[path[-1][2]] + number * total))
    key, view = torch.cat(keys).unique_consecutive(return_inverse=True)
    node, number_of_path = key % total, key // total
    table = torch.arange(total, device=key.device)[:, None].repeat(1, len(paths))
    table[node, number_of_path] = total + torch.arange(len(key), device=key.device)
    rows = {
        name: part[:, [i for i, path in enumerate(paths) if path[-1][2] == name] or [0]]
        for name, part in zip(ranks, table.split(sizes), strict=True)
    }
    return Neighbours(
        list(pairs), torch.cat(strengths), torch.cat(sources), view, node, number_of_path, rows
    )


def places_in_runs(lengths: Tensor) -> Tensor:
    """``[2, 3]`` gives ``[0, 1, 0, 1, 2]``."""
    starts = (lengths.cumsum(0) - lengths).repeat_interleave(lengths)
    return torch.arange(len(starts), device=lengths.device) - starts


def _capped(edge_index: Tensor, weight: Tensor, rank: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """Distinct edges in the order of their targets, with at most ``limit`` into each."""
    edge_index, weight = coalesce(edge_index, weight, len(rank), "max", sort_by_row=False)
    if not ((degree := edge_index[1].bincount()) > limit).any():
        return edge_index, weight
    order = lexsort([-rank[edge_index[0]], -weight, edge_index[1]])
    kept = order[places_in_runs(degree) < limit]
    return edge_index[:, kept], weight[kept]
