"""Compose edge types into meta-paths, with a bounded number of neighbours for each node."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from debategraph.errors import DebateGraphError, unknown

EdgeType = tuple[str, str, str]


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


def compose(path: Sequence[EdgeType], edges: Mapping[EdgeType, Tensor], limit: int) -> Tensor:
    """The (start, end) pairs ``[2, e]`` that the path joins, each once.

    At every step a node keeps its ``limit`` highest-numbered sources, so a hub costs
    ``limit`` edges for each neighbour and not the square. Only a node's own sources decide that.
    """
    reached = _capped(edges[path[0]], limit)
    for edge_type in path[1:]:
        middle, end = _capped(edges[edge_type], limit)
        arrivals = reached[1].contiguous()
        first = torch.searchsorted(arrivals, middle.contiguous())
        count = torch.searchsorted(arrivals, middle.contiguous(), right=True) - first
        step = torch.repeat_interleave(count)
        within = torch.arange(len(step), device=step.device) - (count.cumsum(0) - count)[step]
        reached = _capped(torch.stack([reached[0, first[step] + within], end[step]]), limit)
    return reached


def _capped(edge_index: Tensor, limit: int) -> Tensor:
    """Distinct edges in the order of their targets, with at most ``limit`` into each."""
    if not edge_index.numel():
        return edge_index
    size = int(edge_index[0].max()) + 1
    keys = (edge_index[1] * size + edge_index[0]).unique()
    source, target = keys % size, keys // size
    later = torch.searchsorted(target, target, right=True) - torch.arange(
        len(keys), device=keys.device
    )
    return torch.stack([source, target])[:, later <= limit]
