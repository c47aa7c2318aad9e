"""Where PyG's explainers put their edge masks."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from debategraph.nn.metapaths import Edges, EdgeType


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
