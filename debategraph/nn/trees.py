"""Operations on a forest, given as the index of each node's parent (-1 for a root)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from debategraph.nn.transfer import moved


def parents_from_edges(child_to_parent: Tensor, num_nodes: int) -> Tensor:
    parent = child_to_parent.new_full((num_nodes,), -1)
    return parent.index_put((child_to_parent[0],), child_to_parent[1])


def parents_from_replies(replies: Tensor, count: int) -> Tensor:
    """Of two nodes that reply to each other, as after ``ToUndirected``, the first is the parent."""
    child, parent = replies
    mutual = torch.isin(child * count + parent, parent * count + child)
    # Dropped edges go to a spare node, since a GPU would wait for the number of those that stay.
    child = child.where(~mutual | (child > parent), count)
    return parents_from_edges(torch.stack([child, parent]), count + 1)[:count]


def of_parent(x: Tensor, parent: Tensor) -> Tensor:
    """Each node's parent's row of ``x``; zeros for a root."""
    return x[parent] * (parent >= 0)[:, None]


def depths(parent: Tensor) -> Tensor:
    """Each node's distance from its root, by pointer doubling."""
    above, depth = parent, (parent >= 0).long()
    for _ in range(len(parent).bit_length() + 1):
        if not (climbing := above >= 0).any():
            return depth
        depth = depth + depth[above] * climbing
        above = torch.where(climbing, above[above], -1)
    raise ValueError("the reply edges form a cycle")


def ancestor_at(parent: Tensor, node: Tensor, steps: Tensor) -> Tensor:
    """The node ``steps`` above each ``node``; -1 above a root."""
    above = parent
    while steps.any():
        node = torch.where((steps % 2 == 1) & (node >= 0), above[node], node)
        above, steps = torch.where(above >= 0, above[above], -1), steps // 2
    return node


def is_at_or_above(parent: Tensor, depth: Tensor, upper: Tensor, lower: Tensor) -> Tensor:
    """Whether each ``upper`` is its ``lower`` or an ancestor of it."""
    return ancestor_at(parent, lower, (depth[lower] - depth[upper]).clamp(min=0)) == upper


def carried_down(own: Tensor, share: Tensor, parent: Tensor) -> Tensor:
    """``y[i] = own[i] + share[i] * y[parent[i]]``, by pointer doubling."""
    for _ in range(max(depths(parent.cpu()).tolist(), default=0).bit_length()):
        climbing = parent >= 0
        share, above = share * climbing, parent.clamp(min=0)
        own, share = own + share[:, None] * own.index_select(0, above), share * share[above]
        parent = torch.where(climbing, parent[above], -1)
    return own


def signed_codes(own: Tensor, evidence: Tensor, parent: Tensor) -> Tensor:
    """``v[i] = r[i] v[parent[i]] + sqrt(1 - r[i]²) own[i]``, with ``r = tanh(evidence)``.

    ``evidence`` is negative for a node that opposes its parent. If the ``own`` vectors are nearly
    orthogonal, the cosine of two results is the product of ``r`` along the walk between them: the
    attacker of my attacker is on my side.
    """
    evidence = evidence.clamp(-5, 5)
    own = normalize(own) / evidence.cosh()[:, None]
    return normalize(carried_down(own, evidence.tanh(), parent))


class Levels(NamedTuple):
    """A forest's nodes by depth.

    Attributes:
        order: ``[n]``, the nodes, level by level.
        rank: ``[n]``, each node's place in that order.
        sizes: The number of nodes in each level.
        above: ``[n]``, in that order, the place of each node's parent within its own level.
    """

    order: Tensor
    rank: Tensor
    sizes: list[int]
    above: Tensor


def levels(parent: Tensor) -> Levels:
    """Sort a forest by depth, for a recurrence that takes a whole level at a time."""
    depth = depths(parent)
    order, sizes = depth.argsort(stable=True), depth.bincount(minlength=1)
    rank = order.argsort()
    place = rank - (sizes.cumsum(0) - sizes)[depth]
    return Levels(order, rank, sizes.tolist(), place[parent[order]])


class TreeLSTM(nn.Module):
    """An LSTM along every path from a root down: ``h(i), c(i) = LSTMCell(x(i), h(parent), c(parent))``.

    A node's result depends on itself and its ancestors alone. A whole forest takes one call of the
    cell for each depth.

    Args:
        in_channels: The size of the input.
        out_channels: The size of the state.

    Example:
        >>> dg.nn.TreeLSTM(4, 8)(torch.randn(3, 4), torch.tensor([-1, 0, 0])).shape
        torch.Size([3, 8])
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(in_channels, out_channels)

    def reset_parameters(self) -> None:
        """Draw new random weights."""
        self.cell.reset_parameters()

    def forward(self, x: Tensor, parent: Tensor, weight: Tensor | None = None) -> Tensor:
        """Run down the forest.

        Args:
            x: ``[n, in_channels]``.
            parent: ``[n]``, the index of each node's parent, or -1 for a root.
            weight: ``[n]``, the share of its parent's state that reaches each node.

        Returns:
            ``[n, out_channels]``, each node's hidden state.
        """
        order, rank, sizes, parents = moved(levels(parent.cpu()), x.device)
        shares = [None] * len(sizes) if weight is None else weight[order, None].split(sizes)
        state, outputs = tuple[Tensor, ...](), []
        for step, above, share in zip(
            x.index_select(0, order).split(sizes), parents.split(sizes), shares, strict=True
        ):
            inherited = tuple(part.index_select(0, above) for part in state)  # the parents' h and c
            if share is not None:
                inherited = tuple(share * part for part in inherited)
            state = self.cell(step, inherited or None)
            outputs.append(state[0])
        return torch.cat(outputs).index_select(0, rank)
