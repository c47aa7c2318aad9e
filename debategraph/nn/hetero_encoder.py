"""One encoder for any heterogeneous graph, on a choice of convolutions."""

import warnings
from collections.abc import Mapping, Sequence
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import elu
from torch_geometric.nn import HGTConv, MessagePassing, RGCNConv

from debategraph.errors import DebateGraphError, unknown
from debategraph.nn.metapath_conv import MetaPathConv, PathAttention
from debategraph.nn.metapaths import Edges, EdgeType, Nodes


class EdgeMasks(nn.Module):
    """Turns an explainer's masks into weights, for layers that compose or drop edges.

    PyG looks for a ``MessagePassing`` under each edge type's name in a ``ModuleDict``.
    """

    def __init__(self, edge_types: Sequence[EdgeType]) -> None:
        super().__init__()
        self.edge_types = list(edge_types)
        self.holders = nn.ModuleDict({"__".join(e): _Holder(node_dim=0) for e in edge_types})

    def forward(self, edges: Edges) -> dict[EdgeType, Tensor]:
        """A weight for each edge while an explainer is at work; otherwise nothing."""
        masks = {}
        for edge_type, holder in zip(self.edge_types, self.holders.values(), strict=True):
            if isinstance(holder, _Holder) and holder.explain:
                ones = torch.ones_like(edges[edge_type][0], dtype=torch.float)
                masks[edge_type] = holder.explain_message(ones, None)
        if not masks:
            return {}
        # Joined, so that a mask which nothing reads gets zeros for its gradient. PyG refuses None.
        joined = torch.cat(list(masks.values())).split([len(mask) for mask in masks.values()])
        return dict(zip(masks, joined, strict=True))


class _Holder(MessagePassing):
    pass


CONVOLUTIONS = ("metapath", "hgt", "rgcn")


class HeteroEncoder(nn.Module):
    """An encoder for any heterogeneous graph, on a choice of convolutions.

    Args:
        in_channels: The size of the features, for all node types or for each.
        out_channels: The size of the result.
        metadata: The node and edge types, as ``HeteroData.metadata()`` gives them.
        conv: ``metapath`` for :class:`MetaPathConv`; PyG's ``hgt`` or ``rgcn``, which take no groups or
            weights; or a module ``conv(x_dict, edge_index_dict)`` from and to ``out_channels``. That
            gets ``edge_weight_dict`` too, if its ``forward`` names it.
        heads: The number of attention heads of ``metapath`` and ``hgt``.
        layers: By default one, or two of HGT or R-GCN, which then reach as far as a path of two edges.
        **options: Further arguments of :class:`MetaPathConv`.

    Example:
        >>> cites = ("paper", "cites", "paper")
        >>> layer = dg.nn.HeteroEncoder(4, 16, (["paper"], [cites]), conv="hgt")
        >>> layer({"paper": torch.randn(3, 4)}, {cites: torch.tensor([[0, 1], [1, 2]])})["paper"].shape
        torch.Size([3, 16])
    """

    def __init__(
        self,
        in_channels: int | Mapping[str, int],
        out_channels: int,
        metadata: tuple[Sequence[str], Sequence[EdgeType]],
        conv: str | nn.Module = "metapath",
        heads: int = 2,
        layers: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        if isinstance(conv, str) and conv not in CONVOLUTIONS:
            raise unknown("convolution", conv, CONVOLUTIONS)
        if isinstance(conv, nn.Module) and "edge_index" in signature(conv.forward).parameters:
            raise DebateGraphError(
                f"conv={type(conv).__name__} reads one edge type; put one for each in a HeteroConv"
            )
        self.conv = conv if isinstance(conv, str) else type(conv).__name__
        self.node_types, self.edge_types = list(metadata[0]), list(metadata[1])
        if conv == "metapath":
            self.paths, *deeper = (
                MetaPathConv(size, out_channels, metadata, heads=heads, **options)
                for size in (in_channels, *[out_channels] * ((layers or 1) - 1))
            )
            self.layers = nn.ModuleList(deeper)
            return
        unused = list(options)
        if layers and not isinstance(conv, str):
            unused.append("layers")
        if unused:
            warnings.warn(f"the convolution {self.conv} ignores {', '.join(unused)}", stacklevel=2)
        sizes = [
            in_channels if isinstance(in_channels, int) else in_channels[t] for t in self.node_types
        ]
        self.inputs = nn.ModuleList(nn.Linear(size, out_channels) for size in sizes)
        if isinstance(conv, nn.Module):
            self.layers = nn.ModuleList([conv])
            return
        self.layers = nn.ModuleList(
            HGTConv(out_channels, out_channels, metadata, heads)
            if conv == "hgt"
            else RGCNConv(out_channels, out_channels, len(self.edge_types))
            for _ in range(layers or 2)
        )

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
            The result of ``forward``, and a :class:`PathAttention` for each meta-path of the first
            layer. Other convolutions give an empty list.
        """
        if self.conv == "metapath":
            x, attention = self.paths.with_attention(
                x_dict, edge_index_dict, groups, edge_weight_dict
            )
            for layer in self.layers:
                step = layer(x, edge_index_dict, groups, edge_weight_dict)
                x = {node: x[node] + step[node] for node in x}
            return x, attention
        x = {
            node: layer(x_dict[node])
            for node, layer in zip(self.node_types, self.inputs, strict=True)
        }
        edges = {edge_type: edge_index_dict[edge_type] for edge_type in self.edge_types}
        for layer in self.layers:
            x = {node: elu(value) for node, value in x.items()}
            if self.conv == "rgcn":
                out = self._relational(layer, x, edges)
            elif edge_weight_dict and "edge_weight_dict" in signature(layer.forward).parameters:
                out = layer(x, edges, edge_weight_dict=edge_weight_dict)
            else:
                out = layer(x, edges)
            x |= {node: value for node, value in out.items() if value is not None}
        return x, []

    @staticmethod
    def _relational(layer: nn.Module, x: dict[str, Tensor], edges: Edges) -> dict[str, Tensor]:
        """R-GCN wants one numbering for all the nodes."""
        sizes = [len(value) for value in x.values()]
        start = {node: sum(sizes[:i]) for i, node in enumerate(x)}
        shifted = [e + e.new_tensor([[start[a]], [start[b]]]) for (a, _, b), e in edges.items()]
        relation = torch.repeat_interleave(shifted[0].new_tensor([e.shape[1] for e in shifted]))
        out = layer(torch.cat(list(x.values())), torch.cat(shifted, dim=1), relation).to(
            x[next(iter(x))]
        )
        return dict(zip(x, out.split(sizes), strict=True))
