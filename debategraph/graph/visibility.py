"""Which edges a message may travel along, so that no comment sees what came after it."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from debategraph.errors import DebateGraphError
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


def visible(
    x: Mapping[str, Tensor], given: Mapping[EdgeType, Tensor], causal: bool = True
) -> Visible:
    """If ``causal``, keep only edges whose source lies in the target's comment or an ancestor.

    Being an ancestor is transitive, so no meta-path over these edges can look ahead either.
    """
    if missing := [edge_type[1] for edge_type in EDGE_TYPES if edge_type not in given]:
        raise DebateGraphError(
            f"the graph lacks the edge types {', '.join(missing)}; empty ones will do"
        )
    parent = parents_from_edges(given[REPLIES_TO], len(x["comment"]))
    owner = parents_from_edges(given[PART_OF], len(x["adu"]))
    depth, edges = depths(parent), {}
    comment_of = {"adu": owner, "comment": torch.arange(len(parent), device=parent.device)}
    for edge_type in EDGE_TYPES:
        edge_index = given[edge_type]
        if causal:
            source = comment_of[edge_type[0]][edge_index[0]]
            target = comment_of[edge_type[2]][edge_index[1]]
            edge_index = edge_index[:, is_at_or_above(parent, depth, source, target)]
        edges[edge_type] = edge_index
    return Visible(parent, depth, owner, edges)
