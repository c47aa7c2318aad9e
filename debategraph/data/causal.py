"""Which edges a message may travel along, so that no comment sees what came after it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from debategraph.data.schema import EDGE_TYPES, PART_OF, REPLIES_TO
from debategraph.errors import DebateGraphError
from debategraph.nn.metapaths import Edges, EdgeType, Nodes
from debategraph.nn.trees import depths, is_at_or_above, parents_from_edges, parents_from_replies


@dataclass
class CausalGraph:
    """The reply forest, and the edges left to the encoder.

    Attributes:
        parent, depth: of each comment; a root's parent is -1.
        owner: the comment of each ADU; -1 where a subgraph has left that out.
        masks: how far each edge is there at all: 1, unless an explainer is at work.
        weights: those times the edges' confidence.
    """

    parent: Tensor
    depth: Tensor
    owner: Tensor
    edges: dict[EdgeType, Tensor]
    masks: dict[EdgeType, Tensor]
    weights: dict[EdgeType, Tensor]

    def is_inner(self, edge_type: EdgeType) -> Tensor:
        source, target = self.owner[self.edges[edge_type]]
        return source == target

    def only(self, kept: Edges) -> "CausalGraph":
        """With the edges that these masks mark, and all those of the other types."""
        edges, masks, weights = (
            {e: values[..., kept[e]] if e in kept else values for e, values in part.items()}
            for part in (self.edges, self.masks, self.weights)
        )
        return CausalGraph(self.parent, self.depth, self.owner, edges, masks, weights)


def causal_graph(
    x: Nodes,
    edges: Edges,
    causal: bool = True,
    confidence: Edges | None = None,
    masks: Edges | None = None,
    edge_types: Sequence[EdgeType] = EDGE_TYPES,
) -> CausalGraph:
    """If ``causal``, keep only edges whose source lies in the target's comment or an ancestor.

    Being an ancestor is transitive, so no meta-path over these edges can look ahead either.
    A node of the user's own type lies in no comment. If ``causal``, it sends but receives nothing,
    since it would pass what it heard from a later comment on to an earlier one.
    Self-loops go, since every layer keeps a node's own features anyway.
    """
    if missing := [edge_type[1] for edge_type in edge_types if edge_type not in edges]:
        raise DebateGraphError(
            f"the graph lacks the edge types {', '.join(missing)}; empty ones will do"
        )
    parent = parents_from_replies(edges[REPLIES_TO], len(x["comment"]))
    owner = parents_from_edges(edges[PART_OF], len(x["adu"]))
    graph = CausalGraph(parent, depths(parent), owner, edges={}, masks={}, weights={})
    kept = {}
    comment_of = {"adu": owner, "comment": torch.arange(len(parent), device=parent.device)}
    for e in edge_types:
        start, end = graph.edges[e] = edges[e]
        source = comment_of[e[0]][start] if e[0] in comment_of else torch.zeros_like(start)
        target = comment_of[e[2]][end] if e[2] in comment_of else torch.zeros_like(end)
        kept[e] = (source >= 0) & (target >= 0) & ((start != end) | (e[0] != e[2]))
        if causal and e[2] not in comment_of:
            kept[e].fill_(False)
        elif causal and e[0] in comment_of and len(parent):
            kept[e] &= is_at_or_above(parent, graph.depth, source, target)
        mask = (masks or {}).get(e, start.new_ones(len(start))).to(x["comment"])
        graph.masks[e] = graph.weights[e] = mask
        if confidence and e in confidence:
            graph.weights[e] = mask * _for_each_edge(confidence[e].to(mask), start != end, e[1])
    return graph.only(kept)


def _for_each_edge(confidence: Tensor, proper: Tensor, name: str) -> Tensor:
    """``AddSelfLoops`` adds edges and gives them no confidence."""
    if (confidence < 0).any():
        raise DebateGraphError(f"{name} has a negative confidence")
    if len(confidence) == len(proper):
        return confidence
    if len(confidence) != proper.sum():
        raise DebateGraphError(f"{name} has {len(proper)} edges, but {len(confidence)} confidences")
    return confidence.new_ones(len(proper)).masked_scatter(proper, confidence)
