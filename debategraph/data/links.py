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
    count = owner.bincount(minlength=data["comment"].num_nodes)
    ends, number = count.cumsum(0), torch.arange(len(owner))
    pairs = []
    for comment, earliest in (
        (owner, number - REACH // 2),
        (comment_parents(data)[owner], 0 * number),
    ):
        first = (ends - count)[comment].maximum(earliest)
        lengths = (ends[comment] - first).clamp(max=REACH) * (comment >= 0)
        source = torch.repeat_interleave(lengths)
        pairs.append(torch.stack([source, first[source] + places_in_runs(lengths)]))
    (source, target), (start, end) = torch.cat(pairs, dim=1), relation_ends(data)
    linked = torch.isin(source * len(owner) + target, start * len(owner) + end)
    return torch.stack([source, target])[:, ~linked & (source != target)]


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
    of_pair = comments + ends.amin(0) * len(owner) + ends.amax(0)
    inner = owner[ends[0]] == owner[ends[1]]
    lots, lot = torch.where(inner, of_pair, owner[ends[0]]).unique(return_inverse=True)
    hidden = (torch.rand(len(lots), generator=random) < HELD_OUT)[lot]
    held = hidden.split([data[e].num_edges for e in RELATIONS])
    links, others = ends[:, hidden], unlinked_pairs(data)
    others = others[:, torch.randperm(others.shape[1], generator=random)]
    keys, wanted = (source * comments + owner[target] for source, target in (others, links))
    chosen = dict(zip(keys.tolist(), range(len(keys)), strict=True))
    others = others[:, [chosen[key] for key in wanted.unique().tolist() if key in chosen]]
    view = _unsided(without_relations(data, held))
    kinds = 2 * (hidden.nonzero()[:, 0] >= data[ATTACK].num_edges)
    view[PAIR].edge_index = torch.cat([links, others], dim=1)
    view[PAIR].y = torch.cat([kinds, torch.ones_like(others[0])])
    return view
