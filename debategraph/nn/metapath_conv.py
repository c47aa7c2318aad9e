"""The meta-path convolution."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, elu, leaky_relu, pad
from torch_geometric.nn.inits import glorot, reset
from torch_geometric.utils import scatter, softmax

from debategraph.nn.metapaths import Edges, EdgeType, Neighbours, Nodes, neighbours, resolve_path
from debategraph.nn.pooling import log_weight
from debategraph.nn.transfer import moved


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
    semantic attention within ``groups``, never over the batch. Its cost follows the pairs that the
    paths join: along a path on which a node has no neighbour, it gathers itself with no attention.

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
        self.heads, self.dropout, self.max_neighbours = heads, dropout, max_neighbours
        self.typed = typed
        head_channels = head_channels or out_channels
        width = heads * head_channels
        self.project = nn.ModuleList(nn.Linear(in_channels[t], width) for t in self.node_types)
        self.attend = nn.ModuleList(_Attention(heads, head_channels, typed) for _ in self.paths)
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
        projected = [p(x_dict[node]) for node, p in zip(self.node_types, self.project, strict=True)]
        if not self.paths:
            results = (output(elu(x)) for output, x in zip(self.output, projected, strict=True))
            return dict(zip(self.node_types, results, strict=True)), []
        h, sizes = torch.cat(projected), [len(x) for x in projected]
        ranks = dict(zip(self.node_types, h.detach().sum(1).split(sizes), strict=True))  # for ties
        edges = {step: edge_index_dict[step] for path in self.paths for step in path}
        weights = {e: weight for e, weight in (edge_weight_dict or {}).items() if e in edges}
        edges, weights, ranks, cpu_groups = moved(
            (edges, weights, ranks, {**(groups or {})}), "cpu"
        )
        found = moved(neighbours(self.paths, edges, weights, ranks, self.max_neighbours), h.device)

        gathered, attended = self._gather(h.unflatten(1, (self.heads, -1)), found)
        itself, gathered = elu(h), elu(gathered)
        scores = torch.cat([self.semantic(itself), self.semantic(gathered)])[:, 0]
        semantic, shares = {}, torch.zeros_like(scores)
        for node, rows in found.rows.items():
            own = scores[rows]
            if groups and node in groups:
                count = len(cpu_groups[node].bincount())
                own = scatter(own, groups[node], 0, count, "mean").index_select(0, groups[node])
            semantic[node] = own.softmax(dim=1)
            shares = shares.index_add(0, rows.flatten(), semantic[node].flatten().to(shares))
        own_share, share = shares[:, None].split([len(itself), len(gathered)])
        mixed = (own_share * itself).index_add_(0, found.node, share * gathered).split(sizes)
        out = {node: f(x) for node, f, x in zip(self.node_types, self.output, mixed, strict=True)}

        by_path, attention = attended.split([pairs.shape[1] for pairs in found.pairs]), []
        for node, table in semantic.items():
            ending = [i for i, path in enumerate(self.paths) if path[-1][2] == node]
            for i, column in zip(ending, table.unbind(1), strict=False):
                attention.append(PathAttention(self.paths[i], found.pairs[i], by_path[i], column))
        return out, attention

    def _gather(self, h: Tensor, found: Neighbours) -> tuple[Tensor, Tensor]:
        """Graph attention along all the paths, in which each node competes with its neighbours.

        Returns the views ``[views, width]`` of ``h [nodes, heads, channels]``, and the attention
        ``[pairs, heads]``. The gradient of ``index_select`` is far quicker than that of indexing.
        """
        pairs, views = len(found.source), len(found.node)
        as_source, as_target = (
            torch.einsum("nhc,phc->nph", h, self._stacked(name))
            for name in ("from_source", "from_target")
        )
        # The pairs come first, and then a self-loop for each view.
        sender = torch.cat([found.source, found.node])
        view = torch.cat([found.view, torch.arange(views, device=h.device)])
        scores = as_source[sender, found.path[view]] + as_target[found.node, found.path][view]
        scores = leaky_relu(scores, 0.2) + pad(log_weight(found.weight), (0, views))[:, None]
        weights = softmax(scores, view, num_nodes=views)
        kept = dropout(weights, self.dropout, self.training)[..., None]
        messages, itself = h.index_select(0, sender).split([pairs, views])
        if self.typed:
            path = found.path[found.view]
            scale, shift = (
                part.index_select(0, path) for part in self._stacked("affine").unbind(1)
            )
            messages = torch.addcmul(shift, scale, messages)
        gathered = kept[pairs:] * itself
        gathered.index_add_(0, found.view, (kept[:pairs] * messages).to(gathered))
        return gathered.flatten(1).to(h), weights[:pairs]

    def _stacked(self, name: str) -> Tensor:
        return torch.stack([getattr(path, name) for path in self.attend])


class _Attention(nn.Module):
    """The parameters of the graph attention along one path."""

    def __init__(self, heads: int, channels: int, typed: bool) -> None:
        super().__init__()
        self.from_source = nn.Parameter(torch.empty(heads, channels))
        self.from_target = nn.Parameter(torch.empty(heads, channels))
        self.affine = nn.Parameter(torch.empty(2, heads, channels)) if typed else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        glorot(self.from_source)
        glorot(self.from_target)
        if self.affine is not None:
            nn.init.normal_(self.affine)
