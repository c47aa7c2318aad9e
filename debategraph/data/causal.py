"""Which edges a message may travel along, so that no comment sees what came after it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from debategraph.data.schema import EDGE_TYPES, PART_OF, REPLIES_TO
from debategraph.errors import DebateGraphError
from debategraph.nn.metapaths import Edges, EdgeType, Nodes
from debategraph.nn.transfer import moved
from debategraph.nn.trees import depths, is_at_or_above, parents_from_edges, parents_from_replies


@dataclass
class CausalGraph:
    """The reply forest, and the edges left to the encoder.

    Attributes:
        parent, depth: of each comment; a root's parent is -1.
        owner: the comment of each ADU; -1 where a subgraph has left that out.
        masks: how far each edge is there at all: 1, unless an explainer is at work.
        weights: those times the edges' confidence.
        cpu_parent: ``parent`` on the CPU, where the layers that walk the forest plan their walk.
        is_masked: whether an explainer is at work.
    """

    parent: Tensor
    depth: Tensor
    owner: Tensor
    edges: dict[EdgeType, Tensor]
    masks: dict[EdgeType, Tensor]
    weights: dict[EdgeType, Tensor]
    cpu_parent: Tensor
    is_masked: bool

    def is_inner(self, edge_type: EdgeType) -> Tensor:
        source, target = self.owner[self.edges[edge_type]]
        return source == target

    def only(self, kept: Mapping[EdgeType, Tensor | slice]) -> "CausalGraph":
        """With the edges that these indices select, and all those of the other types."""
        edges, masks, weights = (
            {e: values[..., kept[e]] if e in kept else values for e, values in part.items()}
            for part in (self.edges, self.masks, self.weights)
        )
        return replace(self, edges=edges, masks=masks, weights=weights)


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
    edges, like = {e: edges[e] for e in edge_types}, x["comment"]
    confidence = {e: values for e, values in (confidence or {}).items() if e in edges}
    if confidence and (torch.cat(list(confidence.values())) < 0).any():
        name = next(e[1] for e, values in confidence.items() if (values < 0).any())
        raise DebateGraphError(f"{name} has a negative confidence")
    found = _forest_and_kept(moved(edges, "cpu"), len(like), len(x["adu"]), causal)
    parent, depth, owner, kept = moved(found, like.device)
    graph = CausalGraph(parent, depth, owner, edges, {}, {}, found[0], bool(masks))
    for e, index in edges.items():
        mask = masks[e].to(like) if masks and e in masks else like.new_ones(index.shape[1])
        graph.masks[e] = graph.weights[e] = mask
        if e in confidence:
            graph.weights[e] = mask * _for_each_edge(confidence[e].to(mask), index, e[1])
    return graph.only(kept)


def _forest_and_kept(
    edges: Edges, comments: int, adus: int, causal: bool
) -> tuple[Tensor, Tensor, Tensor, dict[EdgeType, Tensor]]:
    """The parents, depths and owners, and the edges that stay of each type that loses any."""
    parent = parents_from_replies(edges[REPLIES_TO], comments)
    depth, owner = depths(parent), parents_from_edges(edges[PART_OF], adus)
    kept = {}
    comment_of = {"adu": owner, "comment": torch.arange(comments)}
    for e, (start, end) in edges.items():
        source = comment_of[e[0]][start] if e[0] in comment_of else torch.zeros_like(start)
        target = comment_of[e[2]][end] if e[2] in comment_of else torch.zeros_like(end)
        stays = (source >= 0) & (target >= 0) & ((start != end) | (e[0] != e[2]))
        if causal and e[2] not in comment_of:
            stays.fill_(False)
        elif causal and e[0] in comment_of and comments:
            stays &= is_at_or_above(parent, depth, source, target)
        if not stays.all():
            kept[e] = stays.nonzero()[:, 0]
    return parent, depth, owner, kept


def _for_each_edge(confidence: Tensor, edge_index: Tensor, name: str) -> Tensor:
    """``AddSelfLoops`` adds edges and gives them no confidence."""
    if len(confidence) == edge_index.shape[1]:
        return confidence
    proper = edge_index[0] != edge_index[1]
    if len(confidence) != proper.sum():
        raise DebateGraphError(f"{name} has {len(proper)} edges, but {len(confidence)} confidences")
    return confidence.new_ones(len(proper)).masked_scatter(proper, confidence)
