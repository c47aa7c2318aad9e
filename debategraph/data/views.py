"""Views of a graph with some of it hidden: for learning without labels, and for link prediction."""

import zlib
from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import dropout, pad
from torch_geometric.data import Batch, HeteroData

from debategraph.data.features import Features
from debategraph.data.schema import (
    ATTACK,
    PAIR,
    RELATIONS,
    REVERSE,
    adu_owners,
    check_confidences,
    comment_parents,
    relation_ends,
)
from debategraph.nn.metapaths import places_in_runs
from debategraph.nn.transfer import moved


def augmented(data: HeteroData, edge_drop: float, feature_drop: float) -> HeteroData:
    """A copy without some relations, and with some features zeroed."""
    view = without_random_relations(data, edge_drop)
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


def without_random_relations(data: HeteroData, p: float) -> HeteroData:
    dropped = [torch.rand_like(data[e].edge_index[0].float()) < p for e in RELATIONS]
    return without_relations(data, dropped)


def without_relations(data: HeteroData, dropped: Sequence[Tensor]) -> HeteroData:
    """``dropped`` marks Attack edges, then Support edges. Their reverses go with them."""
    check_confidences(data.edge_index_dict, data.collect("confidence", allow_empty=True))
    view, count = copy(data), data["adu"].num_nodes
    for edge_type, gone in zip(RELATIONS, dropped, strict=True):
        source, target = data[edge_type].edge_index
        start, end = data[REVERSE[edge_type]].edge_index
        _keep(view, edge_type, ~gone)
        lost = torch.where(gone, source * count + target, -1)
        _keep(view, REVERSE[edge_type], ~torch.isin(end * count + start, lost))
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
    store, marks = view[edge_type], kept.cpu()
    rows = moved(marks.nonzero()[:, 0], kept.device)
    for key, value in list(store.items()):
        if key == "edge_index":
            store[key] = value[:, rows]
        else:  # added self-loops come last, and have no attributes
            store[key] = value[rows if len(value) == len(kept) else kept[: len(value)]]
    if isinstance(view, Batch):  # so that it can still be cut into its graphs
        slices, before = view._slice_dict, pad(marks.cumsum(0), (1, 0))
        ends = {key: before[at.clamp(max=len(kept))] for key, at in slices[edge_type].items()}
        view._slice_dict = slices | {edge_type: ends}


LINK_CLASSES = ("Attack", "none", "Support")
HELD_OUT = 0.3
REACH = 64  # ADUs around a source in its own comment, and from the start of its parent


def unlinked_pairs(data: HeteroData) -> Tensor:
    """``[2, e]``: from each ADU to those of its comment and its parent that it has no relation to."""
    owner = adu_owners(data)
    sizes = owner.bincount(minlength=data["comment"].num_nodes)
    stops = sizes.cumsum(0)  # a comment's ADUs are those from its start up to its stop
    starts = stops - sizes
    adus, parent = torch.arange(len(owner)), comment_parents(data)[owner]
    in_comment = _pairs_in_reach(starts[owner].maximum(adus - REACH // 2), stops[owner])
    in_parent = _pairs_in_reach(starts[parent], stops[parent].where(parent >= 0, starts[parent]))
    pairs = torch.cat([in_comment, in_parent], dim=1)
    (source, target), (start, end) = pairs, relation_ends(data)
    linked = torch.isin(source * len(owner) + target, start * len(owner) + end)
    return pairs[:, ~linked & (source != target)]


def _pairs_in_reach(first: Tensor, stop: Tensor) -> Tensor:
    """``[2, e]``: from each ADU ``i`` to the first ``REACH`` of ``range(first[i], stop[i])``."""
    lengths = (stop - first).clamp(max=REACH)
    source = torch.repeat_interleave(lengths)
    return torch.stack([source, first[source] + places_in_runs(lengths)])


def with_candidates(data: HeteroData) -> HeteroData:
    data[PAIR].edge_index = unlinked_pairs(data)
    return _unsided(data)


def _unsided(data: HeteroData) -> HeteroData:
    """A copy without the features that tell whether a reply attacks or supports its parent."""
    everyone = torch.ones(data["comment"].num_nodes, dtype=torch.bool)
    view = without_stances(data, everyone)
    node = view["comment"]
    node.reading_hidden, node.stance = everyone, torch.full_like(node.stance, -1)
    node.stance_probabilities = torch.full_like(node.stance_probabilities, torch.nan)
    return without_hidden_reading(view)


def with_held_out_links(data: HeteroData) -> HeteroData:
    """Moves some relations, always the same, from the graph to its labelled pairs.

    A reply's relations to other comments go together, since they mostly have one type, and one
    that stayed would give it away. So do the relations between the same two ADUs.
    An ADU gets an unlinked pair too, into each comment that it lost a relation to, if there is one.
    """
    random = torch.Generator().manual_seed(zlib.crc32(data.thread_id.encode()))
    owner, comments, ends = adu_owners(data), data["comment"].num_nodes, relation_ends(data)
    source_comment, target_comment = owner[ends]
    pair_number = comments + ends.amin(0) * len(owner) + ends.amax(0)  # above any comment's number
    together = torch.where(source_comment == target_comment, pair_number, source_comment)
    groups, group_of_relation = together.unique(return_inverse=True)
    hidden = (torch.rand(len(groups), generator=random) < HELD_OUT)[group_of_relation]
    links = ends[:, hidden]
    is_support = hidden.nonzero()[:, 0] >= data[ATTACK].num_edges

    def source_and_target_comment(pairs: Tensor) -> Tensor:
        return pairs[0] * comments + owner[pairs[1]]

    unlinked = unlinked_pairs(data)
    unlinked = unlinked[:, torch.randperm(unlinked.shape[1], generator=random)]
    drawn = {key: i for i, key in enumerate(source_and_target_comment(unlinked).tolist())}
    wanted = source_and_target_comment(links).unique().tolist()
    unlinked = unlinked[:, [drawn[key] for key in wanted if key in drawn]]

    view = _unsided(without_relations(data, hidden.split([data[e].num_edges for e in RELATIONS])))
    view[PAIR].edge_index = torch.cat([links, unlinked], dim=1)
    view[PAIR].y = torch.cat([2 * is_support, torch.ones_like(unlinked[0])])  # as in LINK_CLASSES
    return view
