"""The three pools that sum up a comment's part of the argument graph."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from debategraph.data.causal import CausalGraph
from debategraph.data.schema import ATTACKED_BY, CONTAINS, SUPPORTED_BY
from debategraph.errors import DebateGraphError
from debategraph.nn.pooling import AttentionPool

# The reverse edges run from what is answered to what answers, and so are visible.
ANSWERED = (ATTACKED_BY, SUPPORTED_BY)


class ArgumentPools(nn.Module):
    """Pools of a comment's related ADUs, of its inner pairs, and of its pairs with what it answers.

    Args:
        typed: a pair is a map of its two ADUs, one for each type, and not ``[ADU, ADU, type]``.
        pool: ``pool(items, index, dim_size=)`` from and to ``adu_channels``, like PyG's
            aggregations, in place of attention. Each pool is a copy, and pairs are ``typed``.
    """

    def __init__(
        self, span_channels: int, adu_channels: int, typed: bool, pool: nn.Module | None = None
    ) -> None:
        super().__init__()
        typed = typed or pool is not None
        self.pairs = nn.ModuleList()
        if typed:
            self.pairs.extend(nn.Linear(2 * adu_channels, adu_channels) for _ in ANSWERED)
        for layer in self.pairs:  # so that the types differ before any training
            nn.init.normal_(layer.bias)  # type: ignore[arg-type]
        pair_channels = adu_channels if typed else 2 * adu_channels + 2
        sizes = [adu_channels, pair_channels, pair_channels]
        self.channels = sum(sizes)
        self.adus, self.inner, self.inter = (
            AttentionPool(span_channels, size) if pool is None else deepcopy(pool) for size in sizes
        )

    def forward(
        self, spans: Tensor, adus: Tensor, is_title: Tensor, graph: CausalGraph
    ) -> tuple[Tensor, Tensor]:
        """``[comments, channels]``, and the weight of each ADU in its comment's first pool."""
        # Only edges that arrive count: being attacked by a later reply must not show.
        strength = (is_title & (graph.owner >= 0)).to(graph.weights[CONTAINS])
        for e, (_, arrival) in graph.edges.items():
            if e[2] == "adu" and e != CONTAINS:
                strength = strength.scatter_reduce(0, arrival, graph.weights[e], "amax")
        related = strength > 0
        pooled, weights = _pooled(
            self.adus, spans, adus[related], graph.owner[related], strength[related]
        )
        items = torch.cat([self._pairs(k, adus, graph.edges[e]) for k, e in enumerate(ANSWERED)])
        target, source = graph.owner[torch.cat([graph.edges[e] for e in ANSWERED], dim=1)]
        strength = torch.cat([graph.weights[e] for e in ANSWERED])
        pairs = [
            _pooled(pool, spans, items[rows], source[rows], strength[rows])[0]
            for pool, rows in ((self.inner, source == target), (self.inter, source != target))
        ]
        shares = weights.new_zeros(len(adus)).masked_scatter(related, weights)
        return torch.cat([pooled, *pairs], dim=1), shares

    def _pairs(self, kind: int, adus: Tensor, edge_index: Tensor) -> Tensor:
        ends = torch.cat([adus[edge_index[1]], adus[edge_index[0]]], dim=1)
        if self.pairs:
            return elu(self.pairs[kind](ends))
        return torch.cat([ends, torch.eye(2).to(ends)[kind].expand(len(ends), 2)], dim=1)


def _pooled(
    pool: nn.Module, owners: Tensor, items: Tensor, index: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor]:
    if isinstance(pool, AttentionPool):
        return pool(owners, items, index, weight)
    order = index.argsort(stable=True)  # as some aggregations demand
    pooled = pool((weight[:, None] * items)[order], index[order], dim_size=len(owners))
    if pooled.shape[1] != items.shape[1]:
        raise DebateGraphError(f"pool gives {pooled.shape[1]} channels, not {items.shape[1]}")
    return pooled, weight
