"""Views of a graph with some of it left out, for learning without labels."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import dropout
from torch_geometric.data import HeteroData

from debategraph.data.features import Features
from debategraph.data.schema import RELATIONS, REVERSE, adu_owners


def augmented(data: HeteroData, edge_drop: float, feature_drop: float) -> HeteroData:
    """A copy without some relations, and with some features zeroed."""
    dropped = [torch.rand_like(data[e].edge_index[0].float()) < edge_drop for e in RELATIONS]
    view = without_relations(data, dropped)
    for node_type, x in data.x_dict.items():
        view[node_type].x = dropout(x, feature_drop)
    if "tokens" in data:
        view.tokens = dropout(data.tokens, feature_drop)
    return view


def masked(data: HeteroData, hidden: Tensor) -> HeteroData:
    """A copy without the relations and the stances of the ``hidden`` comments."""
    arguing = hidden[adu_owners(data)]
    view = without_relations(data, [arguing[data[e].edge_index[0]] for e in RELATIONS])
    return without_stances(view, hidden)


def without_relations(data: HeteroData, dropped: Sequence[Tensor]) -> HeteroData:
    """``dropped`` marks Attack edges, then Support edges. Their reverses go with them."""
    view, count = copy(data), data["adu"].num_nodes
    for edge_type, gone in zip(RELATIONS, dropped, strict=True):
        source, target = data[edge_type].edge_index[:, gone]
        start, end = data[REVERSE[edge_type]].edge_index
        _keep(view, edge_type, ~gone)
        _keep(view, REVERSE[edge_type], ~torch.isin(end * count + start, source * count + target))
    return view


def without_stances(data: HeteroData, hidden: Tensor) -> HeteroData:
    """A copy without the ``hidden`` comments' stance scores, which tell their relations' type."""
    return _zeroed(data, hidden, "info.stance.")


def without_hidden_reading(data: HeteroData) -> HeteroData:
    """Zero the ``reading`` block of the comments that ``comment.reading_hidden`` marks, if any.

    That block nearly tells a reply's stance. The mark stays on the graph, so that the block can be
    hidden again after a fine-tuned backbone has computed it anew.
    """
    if "reading_hidden" not in data["comment"]:
        return data
    return _zeroed(data, data["comment"].reading_hidden, "reading.")


def without_proposition(data: HeteroData) -> HeteroData:
    """The graph as if it had been built with no proposition."""
    features = next(iter(Features.of(data)))
    if not features.proposition:
        return data
    x, end = data["comment"].x, sum(features.blocks("comment").values())
    view = copy(data)
    view["comment"].x = torch.cat([x[:, : end - features.proposition.width], x[:, end:]], dim=1)
    view.features = replace(features, proposition=None).to_json()
    return view


def _zeroed(data: HeteroData, comments: Tensor, prefix: str) -> HeteroData:
    x = data["comment"].x
    names = next(iter(Features.of(data))).columns("comment")
    columns = torch.zeros(x.shape[1], dtype=torch.bool, device=x.device)
    columns[[i for i, name in enumerate(names) if name.startswith(prefix)]] = True
    view = copy(data)
    view["comment"].x = x.masked_fill(comments[:, None] & columns, 0)
    return view


def _keep(view: HeteroData, edge_type: tuple[str, str, str], kept: Tensor) -> None:
    store = view[edge_type]
    # Added self-loops come last, and have no attributes.
    attributes = {key: store[key][kept[: len(store[key])]] for key in store if key != "edge_index"}
    store.update(attributes | {"edge_index": store.edge_index[:, kept]})
