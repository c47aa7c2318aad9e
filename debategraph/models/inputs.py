"""What an encoder reads of a graph, checked and sorted."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from debategraph.data.causal import CausalGraph
from debategraph.data.features import Features, Parts
from debategraph.data.schema import ATTACKED_BY, NODE_TYPES, SUPPORTED_BY
from debategraph.data.store import REBUILD
from debategraph.errors import DebateGraphError
from debategraph.models.settings import EncoderSettings
from debategraph.nn.metapaths import Nodes
from debategraph.text.counts import COUNT_NAMES

COUNTS = (
    *(*COUNT_NAMES, "claims", "premises"),
    *("inner_attacks", "inter_attacks", "inner_supports", "inter_supports"),
)


@dataclass
class Inputs:
    """Nothing here is learned by the encoder.

    Attributes:
        extra: the user's own columns, by node type.
        counts: of each comment, as ``COUNTS`` names them: ``log(1 + n)``, or a share.
    """

    parts: Parts
    extra: dict[str, Tensor]
    graph: CausalGraph
    counts: Tensor

    @classmethod
    def of(
        cls, x: Nodes, graph: CausalGraph, features: Features, settings: EncoderSettings
    ) -> "Inputs":
        built, extra = {}, {}
        for node, more in zip(NODE_TYPES, settings.extra_features, strict=True):
            width = sum(features.blocks(node).values())
            if x[node].shape[1] != width + more:
                raise DebateGraphError(
                    f"{node} nodes have {x[node].shape[1]} features, but {width + more} are needed; "
                    f"for columns of your own, set extra_features. {REBUILD}"
                )
            built[node], extra[node] = x[node].split([width, more], dim=1)
        for node, width in settings.extra_nodes:
            if x[node].shape[1] != width:
                raise DebateGraphError(
                    f"{node} nodes have {x[node].shape[1]} features, but {width} are needed"
                )
            extra[node] = x[node]
        parts = features.parts(built)
        mined = _mined_counts(parts, graph).log1p() * settings.adus
        return cls(parts, extra, graph, torch.cat([parts.counts, mined], dim=1))


def _mined_counts(parts: Parts, graph: CausalGraph) -> Tensor:
    kinds = torch.stack([~parts.is_premise, parts.is_premise], dim=1).to(parts.counts)
    tallies = [(kinds[graph.owner >= 0], graph.owner[graph.owner >= 0])]
    for edge_type in (ATTACKED_BY, SUPPORTED_BY):
        inner, there = graph.is_inner(edge_type), graph.masks[edge_type]
        sides = torch.stack([there * inner, there * ~inner], dim=1)
        tallies.append((sides, graph.owner[graph.edges[edge_type][1]]))
    return torch.cat([scatter(*tally, dim_size=len(graph.parent)) for tally in tallies], dim=1)
