"""Link prediction as a labelling of pairs of ADUs: Attack, none or Support."""

import zlib

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.data.augment import without_hidden_reading, without_relations, without_stances
from debategraph.data.schema import (
    ATTACK,
    PAIR,
    RELATIONS,
    adu_owners,
    comment_parents,
    relation_ends,
)
from debategraph.nn.metapaths import places_in_runs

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
    view["comment"].reading_hidden = everyone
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
