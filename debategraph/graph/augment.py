"""Random views of a graph, for contrastive learning without labels."""

from copy import copy

import torch
from torch.nn.functional import dropout
from torch_geometric.data import HeteroData

from debategraph.graph.schema import ATTACK, REVERSE, SUPPORT


def augmented(data: HeteroData, edge_drop: float, feature_drop: float) -> HeteroData:
    """A copy without some relations and their reverses, and with some features zeroed."""
    view = copy(data)
    for edge_type in (ATTACK, SUPPORT):
        kept = torch.rand_like(data[edge_type].confidence) >= edge_drop
        for direction in (edge_type, REVERSE[edge_type]):
            view[direction].update(
                {key: value[..., kept] for key, value in data[direction].items()}
            )
    for node_type in data.node_types:
        view[node_type].x = dropout(data[node_type].x, feature_drop)
    if "tokens" in data:
        view.tokens = dropout(data.tokens, feature_drop)
    return view
