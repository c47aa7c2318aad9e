"""The meta-path convolution."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, elu, leaky_relu, pad
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.inits import glorot, reset
from torch_geometric.utils import scatter, softmax

from debategraph.nn.metapaths import Edges, EdgeType, Nodes, compose, resolve_path
from debategraph.nn.pooling import log_weight


@dataclass
class PathAttention:
    """What the nodes at the end of one meta-path attended to.

    Args:
        path: The edge types of the meta-path.
        edge_index: ``[2, pairs]``, the start and the end of each pair that the path joins.
        neighbour: ``[pairs, heads]``, the weight of each pair. The weights into a node add up to less
            than 1, and the rest is its attention to itself.
        semantic: ``[nodes]``, the weight of this path among those that end at each node.
    """

    path: list[EdgeType]
    edge_index: Tensor
    neighbour: Tensor
    semantic: Tensor


class MetaPathConv(nn.Module):
    """The meta-path attention layer of "Heterogeneous Graph Attention Network" (Wang et al. 2019).

    A meta-path is a sequence of edge types. Along each path P, node i gathers
    ``z(P, i) = elu(Σ a(P, i, j) W x(j))`` by graph attention over itself and the nodes j from which
    P leads to it. Its result is a linear map of ``Σ b(P) z(P, i)``, where the semantic attention b
    is a softmax over the paths. Unlike PyG's ``HANConv`` it composes the paths itself, and averages
    semantic attention within ``groups``, never over the batch.

    Args:
        in_channels: The size of the features, for all node types or for each.
        out_channels: The size of the result.
        metadata: The node and edge types, as ``HeteroData.metadata()`` gives them.
        metapaths: Sequences of edge names or edge types; by default each edge type alone.
        heads: The number of attention heads.
        head_channels: The size of each head; by default ``out_channels``.
        dropout: The share of the attention weights that training drops.
        max_neighbours: The most neighbours of a node along a path. The heaviest stay, and their
            features settle ties.
        typed: Whether each path scales and shifts its messages in its own way. Without that, as in
            HAN, a neighbour sends the same message along every path.

    Example:
        >>> cites = ("paper", "cites", "paper")
        >>> layer = dg.nn.MetaPathConv(4, 16, (["paper"], [cites]), [["cites"], ["cites", "cites"]])
        >>> layer({"paper": torch.randn(3, 4)}, {cites: torch.tensor([[0, 1], [1, 2]])})["paper"].shape
        torch.Size([3, 16])
    """

    def __init__(
        self,
        in_channels: int | Mapping[str, int],
        out_channels: int,
        metadata: tuple[Sequence[str], Sequence[EdgeType]],
        metapaths: Sequence[Sequence[str | EdgeType]] | None = None,
        heads: int = 1,
        head_channels: int | None = None,
        dropout: float = 0.0,
        max_neighbours: int = 32,
        typed: bool = False,
    ) -> None:
        super().__init__()
        self.node_types, edge_types = list(metadata[0]), list(metadata[1])
        if isinstance(in_channels, int):
            in_channels = dict.fromkeys(self.node_types, in_channels)
        if metapaths is None:
            metapaths = [[edge_type] for edge_type in edge_types]
        self.paths = [resolve_path(path, edge_types) for path in metapaths]
        self.heads, self.max_neighbours = heads, max_neighbours
        head_channels = head_channels or out_channels
        width = heads * head_channels
        self.project = nn.ModuleList(nn.Linear(in_channels[t], width) for t in self.node_types)
        self.attend = nn.ModuleList(
            _Attention(heads, head_channels, dropout, typed) for _ in self.paths
        )
        self.semantic = nn.Sequential(nn.Linear(width, 32), nn.Tanh(), nn.Linear(32, 1, bias=False))
        self.output = nn.ModuleList(nn.Linear(width, out_channels) for _ in self.node_types)

    def reset_parameters(self) -> None:
        """Draw new random weights."""
        for part in (self.project, self.attend, self.semantic, self.output):
            reset(part)

    def forward(
        self,
        x_dict: Nodes,
        edge_index_dict: Edges,
        groups: Nodes | None = None,
        edge_weight_dict: Edges | None = None,
    ) -> dict[str, Tensor]:
        """Compute a vector for each node.

        Args:
            x_dict: The features ``[nodes, in_channels]`` of each node type.
            edge_index_dict: The edges ``[2, edges]`` of each edge type.
            groups: For some node types, a group ``[nodes]`` for each node. Semantic attention is
                averaged within a group; without one, each node has its own.
            edge_weight_dict: The weights ``[edges]`` of some edge types. A weight multiplies its edge's
                odds in the attention, so 0 removes the edge.

        Returns:
            ``[nodes, out_channels]`` for each node type.
        """
        return self.with_attention(x_dict, edge_index_dict, groups, edge_weight_dict)[0]

    def with_attention(
        self,
        x_dict: Nodes,
        edge_index_dict: Edges,
        groups: Nodes | None = None,
        edge_weight_dict: Edges | None = None,
    ) -> tuple[dict[str, Tensor], list[PathAttention]]:
        """Compute what :meth:`forward` does, and keep the attention weights.

        Args:
            x_dict: As for :meth:`forward`.
            edge_index_dict: As for :meth:`forward`.
            groups: As for :meth:`forward`.
            edge_weight_dict: As for :meth:`forward`.

        Returns:
            The result of ``forward``, and a :class:`PathAttention` for each meta-path.
        """
        h = {
            node: project(x_dict[node]).unflatten(1, (self.heads, -1))
            for node, project in zip(self.node_types, self.project, strict=True)
        }
        ranks = {node: x.detach().sum((1, 2)) for node, x in h.items()}  # they settle ties
        steps = {step: edge_index_dict[step] for path in self.paths for step in path}
        strengths = {e: ranks[e[0]].new_ones(index.shape[1]) for e, index in steps.items()}
        strengths |= edge_weight_dict or {}
        out, attention = {}, []
        for node, output in zip(self.node_types, self.output, strict=True):
            ending = [i for i, path in enumerate(self.paths) if path[-1][2] == node]
            if not ending:
                out[node] = output(elu(h[node].flatten(1)))
                continue
            messages, attended = [], []
            for i in ending:
                path = self.paths[i]
                pairs, strength = compose(path, steps, strengths, ranks, self.max_neighbours)
                message, weights = self.attend[i](h[path[0][0]], h[node], pairs, strength)
                messages.append(message)
                attended.append((path, pairs, weights))
            views = elu(torch.stack(messages, dim=1))  # [n, paths, width]
            scores = self.semantic(views)
            if groups and node in groups:
                scores = scatter(scores, groups[node], reduce="mean")[groups[node]]
            semantic = scores.softmax(dim=1)
            out[node] = output((semantic * views).sum(1))
            for k, (path, pairs, weights) in enumerate(attended):
                attention.append(PathAttention(path, pairs, weights, semantic[:, k, 0]))
        return out, attention


class _Attention(MessagePassing):
    """Graph attention along one path, in which each node competes with its neighbours."""

    def __init__(self, heads: int, channels: int, dropout: float, typed: bool) -> None:
        super().__init__(aggr="add", node_dim=0)
        self.dropout = dropout
        self.from_source = nn.Parameter(torch.empty(heads, channels))
        self.from_target = nn.Parameter(torch.empty(heads, channels))
        self.affine = nn.Parameter(torch.empty(2, heads, channels)) if typed else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        glorot(self.from_source)
        glorot(self.from_target)
        if self.affine is not None:
            nn.init.normal_(self.affine)

    def forward(
        self, source: Tensor, target: Tensor, edge_index: Tensor, strength: Tensor
    ) -> tuple[Tensor, Tensor]:
        count = edge_index.shape[1]  # the edges come first, and then each target's self-loop
        receiver = torch.cat([edge_index[1], torch.arange(len(target), device=target.device)])
        sent = [
            (source * self.from_source).sum(2)[edge_index[0]],
            (target * self.from_source).sum(2),
        ]
        scores = leaky_relu(torch.cat(sent) + (target * self.from_target).sum(2)[receiver], 0.2)
        scores = scores + pad(log_weight(strength), (0, len(target)))[:, None]
        weights = softmax(scores, receiver, num_nodes=len(target))
        kept = dropout(weights, self.dropout, self.training)[..., None]
        gathered = self.propagate(edge_index, x=(source, target), weight=kept[:count])
        return (gathered + kept[count:] * target).flatten(1), weights[:count]

    def message(self, x_j: Tensor, weight: Tensor) -> Tensor:
        return weight * (x_j if self.affine is None else self.affine[0] * x_j + self.affine[1])
