"""Compose edge types into meta-paths, with a bounded number of neighbours for each node."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch_geometric.utils import lexsort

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
    path: Sequence[EdgeType],
    edges: Edges,
    weights: Edges,
    ranks: Nodes,
    limit: int,
) -> tuple[Tensor, Tensor]:
    """The (start, end) pairs ``[2, e]`` that the path joins, each once, and their weights ``[e]``.

    A route weighs the product of its edges' ``weights``, and a pair as much as its best route.
    At every step a node keeps its ``limit`` heaviest sources, so a hub costs ``limit`` edges for
    each neighbour and not the square. Among equals those of higher ``ranks`` stay, so that the
    nodes' numbering decides nothing.
    """
    first, *others = (_capped(edges[e], weights[e], ranks[e[0]], limit) for e in path)
    reached, weight = first
    for (middle, end), further in others:
        arrivals = reached[1].contiguous()
        start = torch.searchsorted(arrivals, middle)
        count = torch.searchsorted(arrivals, middle, right=True) - start
        step = torch.repeat_interleave(count)
        before = start[step] + places_in_runs(count)
        reached, weight = _capped(
            torch.stack([reached[0, before], end[step]]),
            weight[before] * further[step],
            ranks[path[0][0]],
            limit,
        )
    return reached, weight


def places_in_runs(lengths: Tensor) -> Tensor:
    """``[2, 3]`` gives ``[0, 1, 0, 1, 2]``."""
    starts = (lengths.cumsum(0) - lengths).repeat_interleave(lengths)
    return torch.arange(len(starts), device=lengths.device) - starts


def _capped(edge_index: Tensor, weight: Tensor, rank: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """Distinct edges in the order of their targets, with at most ``limit`` into each."""
    size = max(len(rank), 1)
    keys, same = (edge_index[1] * size + edge_index[0]).unique(return_inverse=True)
    weight = weight.new_zeros(len(keys)).scatter_reduce(0, same, weight, "amax", include_self=False)
    edge_index = torch.stack([keys % size, keys // size])
    if not ((degree := edge_index[1].bincount()) > limit).any():
        return edge_index, weight
    order = lexsort([-rank[edge_index[0]], -weight, edge_index[1]])
    kept = order[places_in_runs(degree) < limit]
    return edge_index[:, kept], weight[kept]
