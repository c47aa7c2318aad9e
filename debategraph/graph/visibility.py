"""Which edges a message may travel along, so that no comment sees what came after it."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.graph.schema import EDGE_TYPES, PART_OF, REPLIES_TO
from debategraph.nn.metapaths import EdgeType
from debategraph.nn.trees import depths, is_at_or_above, parents_from_edges


@dataclass
class Visible:
    """The reply forest, and the edges left to the encoder.

    Attributes:
        parent, depth: of each comment; a root's parent is -1.
        owner: the comment of each ADU.
    """

    parent: Tensor
    depth: Tensor
    owner: Tensor
    edges: dict[EdgeType, Tensor]

    def is_inner(self, edge_type: EdgeType) -> Tensor:
        source, target = self.owner[self.edges[edge_type]]
        return source == target


def visible(data: HeteroData, causal: bool = True) -> Visible:
    """If ``causal``, keep only edges whose source lies in the target's comment or an ancestor.

    Being an ancestor is transitive, so no meta-path over these edges can look ahead either.
    """
    parent = parents_from_edges(data[REPLIES_TO].edge_index, data["comment"].num_nodes)
    owner = parents_from_edges(data[PART_OF].edge_index, data["adu"].num_nodes)
    depth, edges = depths(parent), {}
    comment_of = {"adu": owner, "comment": torch.arange(len(parent), device=parent.device)}
    for edge_type in EDGE_TYPES:
        edge_index = data[edge_type].edge_index
        if causal:
            source = comment_of[edge_type[0]][edge_index[0]]
            target = comment_of[edge_type[2]][edge_index[1]]
            edge_index = edge_index[:, is_at_or_above(parent, depth, source, target)]
        edges[edge_type] = edge_index
    return Visible(parent, depth, owner, edges)
