"""One encoder for any heterogeneous graph, on a choice of convolutions."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import elu
from torch_geometric.nn import HGTConv, RGCNConv

from debategraph.errors import unknown
from debategraph.nn.metapath_conv import MetaPathConv, PathAttention
from debategraph.nn.metapaths import EdgeType

CONVOLUTIONS = ("metapath", "hgt", "rgcn")
Nodes = Mapping[str, Tensor]
Edges = Mapping[EdgeType, Tensor]


class HeteroEncoder(nn.Module):
    """``x_dict`` and ``edge_index_dict`` to ``[n, out_channels]`` for each node type.

    ``metapath`` is one :class:`MetaPathConv`, which takes the further keyword arguments. ``hgt``
    and ``rgcn`` are two of PyG's layers, so that they reach as far as a path of two edges.
    """

    def __init__(
        self,
        in_channels: int | Mapping[str, int],
        out_channels: int,
        metadata: tuple[Sequence[str], Sequence[EdgeType]],
        conv: str = "metapath",
        heads: int = 2,
        **options: object,
    ) -> None:
        super().__init__()
        if conv not in CONVOLUTIONS:
            raise unknown("convolution", conv, CONVOLUTIONS)
        self.conv, self.node_types, self.edge_types = conv, list(metadata[0]), list(metadata[1])
        if conv == "metapath":
            self.paths = MetaPathConv(in_channels, out_channels, metadata, heads=heads, **options)  # type: ignore[arg-type]
            return
        sizes = [
            in_channels if isinstance(in_channels, int) else in_channels[t] for t in self.node_types
        ]
        self.inputs = nn.ModuleList(nn.Linear(size, out_channels) for size in sizes)
        self.layers = nn.ModuleList(
            HGTConv(out_channels, out_channels, metadata, heads)
            if conv == "hgt"
            else RGCNConv(out_channels, out_channels, len(self.edge_types))
            for _ in range(2)
        )

    def forward(
        self, x_dict: Nodes, edge_index_dict: Edges, groups: Nodes | None = None
    ) -> dict[str, Tensor]:
        return self.with_attention(x_dict, edge_index_dict, groups)[0]

    def with_attention(
        self, x_dict: Nodes, edge_index_dict: Edges, groups: Nodes | None = None
    ) -> tuple[dict[str, Tensor], list[PathAttention]]:
        """The result of ``forward`` and its attention weights, which only ``metapath`` has."""
        if self.conv == "metapath":
            return self.paths.with_attention(x_dict, edge_index_dict, groups)
        x = {
            node: layer(x_dict[node])
            for node, layer in zip(self.node_types, self.inputs, strict=True)
        }
        edges = {edge_type: edge_index_dict[edge_type] for edge_type in self.edge_types}
        for layer in self.layers:
            x = {node: elu(value) for node, value in x.items()}
            x |= layer(x, edges) if self.conv == "hgt" else self._relational(layer, x, edges)
        return x, []

    @staticmethod
    def _relational(layer: nn.Module, x: dict[str, Tensor], edges: Edges) -> dict[str, Tensor]:
        """R-GCN wants one numbering for all the nodes."""
        sizes = [len(value) for value in x.values()]
        start = {node: sum(sizes[:i]) for i, node in enumerate(x)}
        shifted = [e + e.new_tensor([[start[a]], [start[b]]]) for (a, _, b), e in edges.items()]
        relation = torch.repeat_interleave(shifted[0].new_tensor([e.shape[1] for e in shifted]))
        out = layer(torch.cat(list(x.values())), torch.cat(shifted, dim=1), relation)
        return dict(zip(x, out.split(sizes), strict=True))
